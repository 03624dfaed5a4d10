"""MuJoCo Warp's pictures with a ray for each pixel, one camera at a time."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from robotrial.worlds.blocks.libraries import wp


class DenseRender:
    """Fills a render context's pictures as `SparseRender` does, so that the light can change between cameras.

    Args:
        camera_ids: The model's ids of the context's cameras, which have one resolution.
        trace: Traces the rays of a render context.
        context: The render context of all cameras.
    """

    def __init__(self, camera_ids: Sequence[int], trace: Callable[[Any], None], context: Any) -> None:
        self._trace = trace
        self._whole = context
        self._camera_ids = wp.array(camera_ids, dtype=int)
        self._context = dataclasses.replace(context, nrender=1, total_rays=context.total_rays // len(camera_ids))

    def render(self, index: int) -> None:
        """Fill the context's `rgb_data`, and any `depth_data`, for the camera in this place."""
        context = self._context
        pixels = slice(index * context.total_rays, (index + 1) * context.total_rays)
        context.cam_id_map = self._camera_ids[index : index + 1]
        context.rgb_data = self._whole.rgb_data[:, pixels]
        if context.any_depth:
            context.depth_data = self._whole.depth_data[:, pixels]
        self._trace(context)
