"""Resizing the ray tracer's pictures on its own device, with an antialiased bilinear filter in whole numbers."""

from typing import Any

import numpy as np

from robotrial.worlds.blocks.libraries import wp

wp.set_module_options({"enable_backward": False})

_BITS = wp.constant(22)
"""The binary digits after the point of a fixed-point weight."""
_HALF = wp.constant(1 << 21)
"""One half in fixed point. A sum starts from it, so that dropping the sum's fraction rounds it."""


class Resampler:
    """Resizes the pictures of all worlds and cameras at once, and unpacks their colours.

    Both `size` and `new_size` are a width and a height.

    Attributes:
        rgb: (worlds, cameras, new height, new width): the result of the last launch, on the device.
    """

    def __init__(self, worlds: int, cameras: int, size: tuple[int, int], new_size: tuple[int, int]) -> None:
        width, height = size
        new_width, new_height = new_size
        self._width = width
        self._horizontal_filter = _filter(width, new_width)
        self._vertical_filter = _filter(height, new_height)
        self._resized_rows = wp.empty((worlds * cameras * height, new_width), dtype=wp.int32)
        self.rgb = wp.empty((worlds, cameras, new_height, new_width), dtype=wp.vec3ub)

    def launch(self, packed: Any) -> None:
        """Fill `rgb` from the ray tracer's array of (worlds, cameras x height x width), with one uint32 a pixel.

        The array may hold only the first worlds.
        """
        rows = packed.view(wp.int32).reshape((-1, self._width))
        resized_rows = self._resized_rows[: len(rows)]
        wp.launch(_resize_rows, dim=resized_rows.shape, inputs=[rows, *self._horizontal_filter], outputs=[resized_rows])

        _, _, new_height, new_width = self.rgb.shape
        rgb = self.rgb[: len(packed)].reshape((-1, new_height, new_width))
        pictures = resized_rows.reshape((len(rgb), -1))
        wp.launch(_resize_columns, dim=rgb.shape, inputs=[pictures, *self._vertical_filter], outputs=[rgb])


def _filter(old_length: int, new_length: int) -> tuple[Any, Any]:
    """The triangle filter along one axis of a picture.

    Returns:
        Two device arrays. (new_length,): the first of the old pixels that each new one covers. (new_length, taps): the
        weights of these pixels in fixed point.
    """
    ratio = old_length / new_length
    centres = (np.arange(new_length)[:, None] + 0.5) * ratio
    radius = max(1.0, ratio)

    num_taps = 1 if old_length == new_length else min(int(2 * radius) + 1, old_length)
    first_taps = (centres - radius + 0.5).astype(int).clip(0, old_length - num_taps)
    taps = first_taps + np.arange(num_taps)

    weights = (1 - np.abs(taps + 0.5 - centres) / radius).clip(0)
    fixed_point_weights = 0.5 + weights / weights.sum(axis=1, keepdims=True) * 2**_BITS
    return wp.array(first_taps.ravel().astype(np.int32)), wp.array(fixed_point_weights.astype(np.int32))


@wp.func
def _channels(pixel: int) -> wp.vec3i:
    return wp.vec3i((pixel >> 16) & 255, (pixel >> 8) & 255, pixel & 255)


@wp.func
def _blend(pixels: wp.array[int], first: int, stride: int, weights: wp.array[int]) -> int:
    """The rounded, weighted sum of evenly spaced pixels, packed as they are."""
    differing_bits = wp.int32(0)
    for tap in range(1, weights.shape[0]):
        differing_bits |= pixels[first] ^ pixels[wp.uint32(first + tap * stride)]  # Unsigned indices are faster.
    if differing_bits == 0:
        return pixels[first]

    total = wp.vec3i(_HALF)
    for tap in range(weights.shape[0]):
        total += weights[tap] * _channels(pixels[first + tap * stride])
    red = total[0] >> _BITS
    green = total[1] >> _BITS
    blue = total[2] >> _BITS
    return (red << 16) | (green << 8) | blue


@wp.kernel
def _resize_rows(
    rows: wp.array2d[int], first_taps: wp.array[int], weights: wp.array2d[int], resized_rows: wp.array2d[int]
) -> None:
    row, column = wp.tid()
    resized_rows[row, column] = _blend(rows[row], first_taps[column], 1, weights[column])


@wp.kernel
def _resize_columns(
    pictures: wp.array2d[int], first_taps: wp.array[int], weights: wp.array2d[int], rgb: wp.array3d[wp.vec3ub]
) -> None:
    picture, row, column = wp.tid()
    width = rgb.shape[2]
    pixel = _blend(pictures[picture], first_taps[row] * width + column, width, weights[row])
    rgb[picture, row, column] = wp.vec3ub(_channels(pixel))
