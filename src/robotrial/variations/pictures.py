"""Showing the axes of images in the videos that are drawn from a trial's record."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from robotrial.config.text import split_variations
from robotrial.core.task import Task
from robotrial.core.variation import SceneAxis, Setting
from robotrial.variations.axes import IMAGE_SIZES, ImageContext
from robotrial.variations.drawing import draw_changes
from robotrial.variations.layout import read_only
from robotrial.variations.observations import ObservationChanges
from robotrial.variations.registry import find_axis
from robotrial.variations.settings import read_settings


def visible_settings(text: str | None, task: Task) -> tuple[Setting, ...]:
    """The settings of a `--vary` that can show in a picture. The others are not read, so their files may be gone."""
    visible = []
    for name, level in split_variations(text or ""):
        axis = find_axis(name, task)
        if isinstance(axis, SceneAxis) or axis.affects == "images":
            visible.append(f"{name}={level}")
    return read_settings(",".join(visible), task)


class SeenImages:
    """Changes the pictures of a recorded trial as its policy's images were changed.

    Args:
        settings: How the trial was varied.
        record: The trial's record, which has what was drawn for it.
        task: Its task.
        cameras: The cameras that a policy would get, for a trial whose policy got none.
    """

    def __init__(
        self, settings: Sequence[Setting], record: Mapping[str, Any], task: Task, cameras: Sequence[str]
    ) -> None:
        changes = draw_changes(settings, record["episode_sha256"], task) if settings else ()
        self._sizes: Mapping[str, Sequence[int]] = {}
        for change in changes:
            change.drawn.update(deepcopy(record["variations"][change.axis.name]))
            self._sizes = change.drawn.get(IMAGE_SIZES, self._sizes)
        self._changes = ObservationChanges(changes)
        self._cameras = tuple(self._sizes or cameras)

    def by_camera(self, images: Iterator[dict[str, np.ndarray]]) -> Iterator[dict[str, np.ndarray]]:
        """Each step's images, varied."""
        for step, by_camera in enumerate(images):
            yield {camera: self._vary(image, camera, step) for camera, image in by_camera.items()}

    def side_by_side(self, frames: Iterator[np.ndarray], cameras: Sequence[str]) -> Iterator[np.ndarray]:
        """Each step's frame, varied. It has equally wide pictures of these cameras."""
        if not self._changes.varies_images:
            yield from frames
            return

        if len(cameras) == len(self._cameras) == 1:  # A world with one camera may call it otherwise in its videos.
            cameras = self._cameras
        for step, frame in enumerate(frames):
            parts = zip(cameras, np.array_split(frame, len(cameras), axis=1), strict=True)
            yield np.hstack([self._vary(image, camera, step) for camera, image in parts])

    def _vary(self, image: np.ndarray, camera: str, step: int) -> np.ndarray:
        height, width = image.shape[:2]
        any_size = next(iter(self._sizes.values()), (width, height))
        seen_width, seen_height = self._sizes.get(camera, any_size)
        context = ImageContext(camera, self._cameras, step, (width / seen_width, height / seen_height))
        varied, _ = self._changes.vary_image(read_only(image), context)
        return varied
