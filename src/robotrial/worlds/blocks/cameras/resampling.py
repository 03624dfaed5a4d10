"""Resizing the ray tracer's pictures on its own device, with an antialiased bilinear filter in whole numbers."""

from typing import Any

import numpy as np
import warp as wp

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
        self._size = size
        self._column_filter = _filter(width, new_width)
        self._row_filter = _filter(height, new_height)
        self.rgb = wp.empty((worlds, cameras, new_height, new_width), dtype=wp.vec3ub)

    def launch(self, packed: Any) -> None:
        """Fill `rgb` from the ray tracer's array of (worlds, cameras x height x width), with one uint32 a pixel."""
        inputs = [packed, *self._size, *self._column_filter, *self._row_filter]
        wp.launch(_resample, dim=self.rgb.shape, inputs=inputs, outputs=[self.rgb])


def _filter(old_length: int, new_length: int) -> tuple[Any, Any]:
    """The triangle filter along one axis of a picture.

    Returns:
        Two device arrays of (new_length, taps): the old pixels that each new one covers, and their weights
        in fixed point.
    """
    ratio = old_length / new_length
    centres = (np.arange(new_length)[:, None] + 0.5) * ratio
    radius = max(1.0, ratio)

    num_taps = 1 if old_length == new_length else int(2 * radius) + 1
    first_taps = (centres - radius + 0.5).astype(int).clip(0)
    taps = first_taps + np.arange(num_taps)

    weights = (1 - np.abs(taps + 0.5 - centres) / radius).clip(0)
    weights[taps >= old_length] = 0
    fixed_point_weights = 0.5 + weights / weights.sum(axis=1, keepdims=True) * 2**_BITS

    taps = taps.clip(max=old_length - 1)
    return wp.array(taps.astype(np.int32)), wp.array(fixed_point_weights.astype(np.int32))


@wp.kernel(enable_backward=False)
def _resample(
    packed: wp.array2d[wp.uint32],
    width: int,
    height: int,
    columns: wp.array2d[wp.int32],
    column_weights: wp.array2d[wp.int32],
    rows: wp.array2d[wp.int32],
    row_weights: wp.array2d[wp.int32],
    rgb: wp.array4d[wp.vec3ub],
) -> None:
    """Compute one new pixel: filter each old row that it covers, round those, and filter them in turn."""
    world, camera, y, x = wp.tid()
    total = wp.vec3i(_HALF)
    for row_tap in range(rows.shape[1]):
        row_total = wp.vec3i(_HALF)
        row_start = (camera * height + rows[y, row_tap]) * width
        for column_tap in range(columns.shape[1]):
            pixel = wp.int32(packed[world, row_start + columns[x, column_tap]])
            colour = wp.vec3i((pixel >> 16) & 255, (pixel >> 8) & 255, pixel & 255)
            row_total += column_weights[x, column_tap] * colour
        row_colour = wp.vec3i(row_total[0] >> _BITS, row_total[1] >> _BITS, row_total[2] >> _BITS)
        total += row_weights[y, row_tap] * row_colour

    rgb[world, camera, y, x] = wp.vec3ub(
        wp.uint8(total[0] >> _BITS), wp.uint8(total[1] >> _BITS), wp.uint8(total[2] >> _BITS)
    )
