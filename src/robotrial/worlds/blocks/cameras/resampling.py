"""Resizing the ray tracer's pictures on its own device, with an antialiased bilinear filter in whole numbers."""

from typing import Any

import numpy as np
import warp as wp

_BITS = wp.constant(22)
_HALF = wp.constant(1 << 21)


class Resampler:
    """From packed pixels of (worlds, cameras x height x width) to `rgb` of (worlds, cameras, *new_size, 3)."""

    def __init__(self, worlds: int, cameras: int, size: tuple[int, int], new_size: tuple[int, int]) -> None:
        self._size = size
        self._filters = [array for old, new in zip(size, new_size, strict=True) for array in _filter(old, new)]
        self.rgb = wp.empty((worlds, cameras, new_size[1], new_size[0]), dtype=wp.vec3ub)

    def launch(self, packed: Any) -> None:
        wp.launch(_resample, dim=self.rgb.shape, inputs=[packed, *self._size, *self._filters], outputs=[self.rgb])


def _filter(old: int, new: int) -> tuple[Any, Any]:
    """For each new pixel, the old ones that it covers and their weights in fixed point."""
    centres, reach = (np.arange(new)[:, None] + 0.5) * (old / new), max(1.0, old / new)
    taps = (centres - reach + 0.5).astype(int).clip(0) + np.arange(1 if old == new else int(2 * reach) + 1)
    weights = (1 - np.abs(taps + 0.5 - centres) / reach).clip(0) * (taps < old)
    fixed = 0.5 + weights / weights.sum(axis=1, keepdims=True) * 2**_BITS
    return wp.array(taps.clip(max=old - 1).astype(np.int32)), wp.array(fixed.astype(np.int32))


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
    world, camera, y, x = wp.tid()
    total = wp.vec3i(_HALF)
    for i in range(rows.shape[1]):
        line, start = wp.vec3i(_HALF), (camera * height + rows[y, i]) * width
        for j in range(columns.shape[1]):
            pixel = wp.int32(packed[world, start + columns[x, j]])
            line += column_weights[x, j] * wp.vec3i((pixel >> 16) & 255, (pixel >> 8) & 255, pixel & 255)
        total += row_weights[y, i] * wp.vec3i(line[0] >> _BITS, line[1] >> _BITS, line[2] >> _BITS)
    rgb[world, camera, y, x] = wp.vec3ub(
        wp.uint8(total[0] >> _BITS), wp.uint8(total[1] >> _BITS), wp.uint8(total[2] >> _BITS)
    )
