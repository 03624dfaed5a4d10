"""A blur that is close to a Gaussian one, and about ten times as fast as Pillow's.

An image is added to itself at an offset, again and again. An offset of d pixels adds d * d / 4 to the variance of the
blur. All arithmetic is in whole numbers, so every machine gives the same pixels.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_SPARE_BITS = 8
"""How often a byte can be doubled within 16 bits."""
_LARGEST_SHARE = 0.37
"""No sum adds more than this share of the variance that is still missing. That makes the kernel a smooth bell."""
_NEGLIGIBLE_SHARE = 0.02
"""A rest of the variance that is below this share of it is left out."""


class _Kernel(NamedTuple):
    """The blur along one axis."""

    offsets: tuple[int, ...]
    side_weight: int
    """For the variance that whole offsets cannot make up: the weight of a pixel's two neighbours, in 256ths."""

    @property
    def radius(self) -> int:
        return sum(self.offsets) // 2 + (self.side_weight > 0)


class _Sums:
    """Sums of pixels in one flat array. Each step shortens it, as the last values have nothing to be added to."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values
        self._spare = np.empty_like(values)
        self._length = len(values)
        self._bits = 0

    def add_shifted(self, shift: int) -> None:
        if self._bits == _SPARE_BITS:
            self.divided()
        self._length -= shift
        np.add(self._window(0), self._window(shift), out=self._spare[: self._length])
        self._values, self._spare = self._spare, self._values
        self._bits += 1

    def add_neighbours(self, shift: int, weight: int) -> None:
        self.divided()
        self._length -= 2 * shift
        sums = np.add(self._window(0), self._window(2 * shift), out=self._spare[: self._length])
        sums *= weight
        centres = self._window(shift)
        centres *= 2**_SPARE_BITS - 2 * weight
        sums += centres
        self._values, self._spare = self._spare, self._values
        self._bits = _SPARE_BITS

    def divided(self) -> np.ndarray:
        """Turn the sums into rounded means. Returns the whole array, of which the end is no longer valid."""
        if self._bits > 0:
            sums = self._window(0)
            sums += 2 ** (self._bits - 1)
            sums >>= self._bits
            self._bits = 0
        return self._values

    def _window(self, start: int) -> np.ndarray:
        return self._values[start : start + self._length]


def blur(image: np.ndarray, sigma_x: float, sigma_y: float) -> np.ndarray:
    """A (height, width, channels) uint8 image, blurred with these standard deviations in pixels."""
    height, width, channels = image.shape
    across = _kernel(sigma_x)
    down = _kernel(sigma_y)
    padded = _padded(image, across.radius, down.radius)
    kernels_by_stride = [(padded[0].size, down), (channels, across)]

    sums = _Sums(padded.ravel())
    for stride, kernel in kernels_by_stride:
        if kernel.side_weight:
            sums.add_neighbours(stride, kernel.side_weight)
    for stride, kernel in kernels_by_stride:
        for offset in kernel.offsets:
            sums.add_shifted(offset * stride)
    return sums.divided().reshape(padded.shape)[:height, :width].astype(np.uint8)


@lru_cache(maxsize=256)
def _kernel(sigma: float) -> _Kernel:
    variance = sigma**2
    missing = 2 * math.floor(2 * variance)  # The sum of the offsets' squares. If it is even, the image stays in place.
    rest = variance - missing / 4

    offsets = []
    while missing > 0:
        offsets.append(max(1, round(math.sqrt(_LARGEST_SHARE * missing))))
        missing -= offsets[-1] ** 2

    if rest < _NEGLIGIBLE_SHARE * variance:
        return _Kernel(tuple(offsets), 0)
    return _Kernel(tuple(offsets), round(rest / 2 * 2**_SPARE_BITS))


def _padded(image: np.ndarray, left: int, top: int) -> np.ndarray:
    """The image in 16 bits, with its edges repeated this far on both sides."""
    height, width, channels = image.shape
    padded = np.empty((height + 2 * top, width + 2 * left, channels), dtype=np.uint16)
    lines = padded[top : top + height]
    lines[:, left : left + width] = image
    lines[:, :left] = image[:, :1].repeat(left, axis=1)
    lines[:, left + width :] = image[:, -1:].repeat(left, axis=1)
    padded[:top] = lines[0]
    padded[top + height :] = lines[-1]
    return padded
