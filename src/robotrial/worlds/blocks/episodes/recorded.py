"""What a dataset says about an episode's start, kept apart from the episode so that the two can be compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.datasets.clips import Clip
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize
from robotrial.worlds.blocks.workcell import DEFAULT_PRESET, Vector

THUMBNAIL_SIZE = (160, 90)
"""The width and height, in pixels, at which a first frame is compared with our rendering."""
KEEP_MODE = 0.5
"""The mode of an action that changes no gains."""


class FirstFrames:
    """Small copies of the frames at which an episode starts. They are decoded when it is sent to a worker."""

    def __init__(self, clips: Mapping[str, Clip]) -> None:
        self._clips = clips

    @cached_property
    def by_camera(self) -> dict[str, np.ndarray | str]:
        """Each camera's picture as (height, width, 3) uint8, or the reason why it has none."""
        return {camera: _thumbnail(clip) for camera, clip in self._clips.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {"by_camera": self.by_camera}  # The worker's machine may lack the files.


def _thumbnail(clip: Clip) -> np.ndarray | str:
    try:
        frame = clip.frame()
        return resize(frame[None], *THUMBNAIL_SIZE)[0]
    except InputError as error:
        return str(error)


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedStart:
    """The start of an episode as its dataset has it, for scene verification.

    A pose is x, y, z, w, x, y, z. What the dataset lacks is `None`, or is left out of its dict.
    """

    joints: Vector | None
    """The arm's 7 angles."""
    finger: Vector | None
    """The finger's angle, as a tuple of one."""
    edge: Vector | None
    """The edge length of the cubes, as a tuple of one."""
    table_delta: Vector | None
    """How far the table is above its usual height, as a tuple of one."""
    table_position: Vector | None
    """The table's origin, which is a little below its top."""
    hand: Vector | None
    """The hand's x, y, z, roll, pitch and yaw."""
    links: dict[str, Vector]
    """The poses of the robot's links, by name."""
    blocks: dict[str, Vector]
    """The poses of the blocks, by name."""
    camera_poses: dict[str, Vector]
    """The poses of the cameras, with x forward, y left and z up."""
    intrinsics: dict[str, Vector]
    """Each camera's fx, fy, cx and cy, scaled to our images."""
    frames: FirstFrames
    preset: str = DEFAULT_PRESET
    """The preset that the frames are compared in, whichever the trial is played in."""
    moving: tuple[str, ...] | None = None
    """The blocks that rise or fall in the next rows. Unset: all blocks rest on something, or no row follows."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedMotion:
    """What `--replay` plays, and what it compares the outcome with."""

    actions: np.ndarray
    """(steps, 9): absolute joint targets, the gripper (negative closes) and the mode."""
    joints: np.ndarray
    """(rows, 7): the arm's angles. Row 0 is the start."""
    blocks: np.ndarray
    """(rows, blocks, 7): the poses of the blocks, in the episode's order."""
    start_velocity: Vector
    """The arm's joint velocities in row 0."""
    skipped_ticks: np.ndarray | None = None
    """(steps,): for how many unrecorded steps each action goes on. Unset: the recording has skipped none."""
    switch_frame: int | None = None
    """The first action under other gains than the one before it."""
    clipped_by: np.ndarray | None = None
    """(steps,): how far `--replay-clip-stats` has moved each action's most clipped target. Unset: it is not given."""
    notes: tuple[str, ...] = ()
    """What the trial's record says about how the actions were read."""


def changes_of(values: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """The rows in which a known value differs from the last known one before it."""
    known = np.flatnonzero(is_known)
    differs = np.diff(values[known]) != 0
    return known[1:][differs]
