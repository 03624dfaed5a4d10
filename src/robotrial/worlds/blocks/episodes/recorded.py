"""What a dataset says about an episode's start, kept apart from the episode so that the two can be compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.datasets.clips import Clip
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize
from robotrial.worlds.blocks.workcell import Vector

THUMBNAIL_SIZE = (160, 90)


class FirstFrames:
    """Small copies of the frames at which an episode starts. They are decoded when it is sent to a worker."""

    def __init__(self, clips: Mapping[str, Clip]) -> None:
        self._clips = clips

    @cached_property
    def by_camera(self) -> dict[str, np.ndarray | str]:
        """The picture, or the reason why there is none."""
        return {camera: _thumbnail(clip) for camera, clip in self._clips.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {"by_camera": self.by_camera}  # The worker's machine may lack the files.


def _thumbnail(clip: Clip) -> np.ndarray | str:
    try:
        return resize(clip.frame()[None], *THUMBNAIL_SIZE)[0]
    except InputError as error:
        return str(error)


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedStart:
    """A pose is x, y, z, w, x, y, z. What the dataset lacks is `None`, or is left out of its dict."""

    joints: Vector | None
    finger: Vector | None
    edge: Vector | None
    table_delta: Vector | None
    table_position: Vector | None
    hand: Vector | None
    """x, y, z, roll, pitch, yaw."""
    links: dict[str, Vector]
    blocks: dict[str, Vector]
    camera_poses: dict[str, Vector]
    """With x forward, y left and z up."""
    intrinsics: dict[str, Vector]
    """fx, fy, cx, cy, scaled to our images."""
    frames: FirstFrames
    moving: tuple[str, ...] | None = None
    """The blocks that rise or fall in the next rows. Unset: all blocks rest on something, or no row follows."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedMotion:
    """What `--replay` plays, and what it compares the outcome with."""

    actions: np.ndarray
    """(steps, 9): absolute joint targets, the gripper (negative closes) and the mode."""
    joints: np.ndarray
    """(rows, 7). Row 0 is the start."""
    blocks: np.ndarray
    """(rows, blocks, 7), in the episode's order."""
    start_velocity: Vector
    notes: tuple[str, ...] = ()
