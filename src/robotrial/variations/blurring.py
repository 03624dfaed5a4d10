"""A blur that is close to a Gaussian one, and over ten times as fast as Pillow's.

An image is added to itself at an offset, again and again. An offset of d pixels adds d * d / 4 to the variance of the
blur. A wide blur first merges lines, and spreads them again at the end. All arithmetic is in whole numbers, so every
machine gives the same pixels.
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
_MAX_MERGED_BITS = 4
_MERGING_VARIANCE = 0.25
"""What merging lines and spreading them again adds to the variance, in merged lines."""
_BAND_VALUES = 100_000
"""An image is blurred in bands of about this size, which stay in a core's own cache."""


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

    def __init__(self, values: np.ndarray, bits: int) -> None:
        self._values = values
        self._spare = np.empty_like(values)
        self._length = len(values)
        self._bits = bits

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
    merged_bits = min(_MAX_MERGED_BITS, int(math.log2(max(1, sigma_y))))
    merged = 2**merged_bits
    across = _kernel(sigma_x**2)
    down = _kernel(sigma_y**2 if merged == 1 else (sigma_y / merged) ** 2 - _MERGING_VARIANCE)

    blurred = np.empty((math.ceil(height / merged) * merged, width, channels), dtype=np.uint8)
    band_height = merged * max(4 * down.radius, _BAND_VALUES // (width * channels), 1)
    for top in range(0, height, band_height):
        band = blurred[top : top + band_height]
        # To be spread again, merged lines begin half of one above the band, and end half of one below it.
        margin = down.radius * merged + merged // 2
        lines = image.take(np.arange(top - margin, top + len(band) + margin), axis=0, mode="clip")
        padded = _merged_and_padded(lines, merged, across.radius)
        means = _filtered(padded, merged_bits, across, down)[: len(padded) - 2 * down.radius]
        if merged == 1:
            band[:] = means[:, :width]
        else:
            _spread(means, band, merged_bits)
    return blurred[:height]


@lru_cache(maxsize=256)
def _kernel(variance: float) -> _Kernel:
    missing = 2 * math.floor(2 * variance)  # The sum of the offsets' squares. If it is even, the image stays in place.
    rest = variance - missing / 4

    offsets = []
    while missing > 0:
        offsets.append(max(1, round(math.sqrt(_LARGEST_SHARE * missing))))
        missing -= offsets[-1] ** 2

    if rest < _NEGLIGIBLE_SHARE * variance:
        return _Kernel(tuple(offsets), 0)
    return _Kernel(tuple(offsets), round(rest / 2 * 2**_SPARE_BITS))


def _merged_and_padded(lines: np.ndarray, merged: int, left: int) -> np.ndarray:
    """The 16-bit sums of each `merged` lines, with their ends repeated this far on both sides."""
    height, width, channels = lines.shape
    padded = np.empty((height // merged, width + 2 * left, channels), dtype=np.uint16)
    sums = padded[:, left : left + width]
    sums[:] = lines[::merged]
    for line in range(1, merged):
        sums += lines[line::merged].astype(np.uint16)
    padded[:, :left] = sums[:, :1].repeat(left, axis=1)
    padded[:, left + width :] = sums[:, -1:].repeat(left, axis=1)
    return padded


def _filtered(padded: np.ndarray, bits: int, across: _Kernel, down: _Kernel) -> np.ndarray:
    """The blurred means of sums of `2**bits` pixels. They move up and to the left by the kernels' radii."""
    kernels_by_stride = [(padded[0].size, down), (padded.shape[2], across)]
    sums = _Sums(padded.ravel(), bits)
    for stride, kernel in kernels_by_stride:
        for offset in kernel.offsets:
            sums.add_shifted(offset * stride)
    for stride, kernel in kernels_by_stride:
        if kernel.side_weight:
            sums.add_neighbours(stride, kernel.side_weight)
    return sums.divided().reshape(padded.shape)


def _spread(means: np.ndarray, band: np.ndarray, merged_bits: int) -> None:
    """Fill a band with the lines that lie between each two merged ones, by linear interpolation."""
    merged = 2**merged_bits
    half_steps = means[1:] - means[:-1]  # A negative one wraps around, and so does the sum that it is added to.
    sums = means[:-1] * (2 * merged)
    sums += half_steps
    sums += merged
    steps = half_steps * 2
    for line in range(merged):
        band[line::merged] = (sums >> (merged_bits + 1))[:, : band.shape[1]]
        sums += steps
