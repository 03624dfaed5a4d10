"""Reading what scene verification compares an episode's start with."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from robotrial.datasets.clips import Clip
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names, support
from robotrial.worlds.blocks.episodes.cells import column_array
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import FirstFrames, RecordedStart
from robotrial.worlds.blocks.episodes.row import Row
from robotrial.worlds.blocks.workcell import ARM_JOINTS, POSE_SIZE, Vector

_ARM_LINKS = [f"panda_link{number}" for number in range(ARM_JOINTS + 1)]
_LINK_COLUMNS = {link: column_names.LINK_POSE_PREFIX + link for link in [*_ARM_LINKS, workcell.HAND_LINK]}
ROBOT_COLUMNS = frozenset({column_names.HAND_POSE, *_LINK_COLUMNS.values()})
"""The columns that tell whether an episode was recorded with our robot. No episode is built from them."""

_CAMERA_NAMES = [camera.name for camera in workcell.CAMERAS]
_WATCHED_ROWS = 3
"""How many rows, from the start on, show whether a block rises or falls."""
_STILL_M = 3e-4
"""The most that a block at rest changes in height. One that is let go falls 25 times as far in one row."""


def read_start(
    dataset: LeRobotDataset, index: int, start: int, row: Row, episode: BlocksEpisode, clips: Mapping[str, Clip]
) -> RecordedStart:
    """Read all that a dataset says about the start of an episode.

    Args:
        dataset: The dataset that holds the episode.
        index: The episode's index in that dataset.
        start: The number of the row that the episode starts from.
        row: That row.
        episode: The episode that was built from the row.
        clips: The episode's videos from that row on, by their recorded camera names.
    """
    block_names = [block.name for block in episode.blocks]
    pose_columns = column_names.pose_columns_of(block_names, row.columns)
    recorded = RecordedStart(
        joints=row.numbers(column_names.JOINT_POSITION, ARM_JOINTS),
        finger=row.numbers(column_names.GRIPPER_POSITION, 1),
        edge=row.numbers(column_names.CUBE_EDGE, 1),
        table_delta=row.numbers(column_names.TABLE_HEIGHT_DELTA, 1),
        table_position=row.table_position(),
        hand=row.nonzero_numbers(column_names.HAND_POSE, 6),
        links=_known_poses(row, _LINK_COLUMNS.items()),
        blocks=_known_poses(row, pose_columns.items()),
        camera_poses=_known_poses(row, _camera_columns(row, column_names.CAMERA_POSE_PREFIX)),
        intrinsics=_known_intrinsics(row),
        frames=_first_frames(clips),
        preset=row.recorded_preset(),
    )

    poses = np.array(list(recorded.blocks.values()))
    if not support.misfits(poses, episode.edge, episode.table_top):  # Spares reading more rows.
        return recorded
    return replace(recorded, moving=_moving_blocks(dataset, index, start, pose_columns))


def _known_poses(row: Row, named_columns: Iterable[tuple[str, str]]) -> dict[str, Vector]:
    """The pose for each pair of a name and a column, unless the row has none there."""
    poses = {}
    for name, column in named_columns:
        pose = row.nonzero_numbers(column, POSE_SIZE)
        if pose:
            poses[name] = pose
    return poses


def _known_intrinsics(row: Row) -> dict[str, Vector]:
    by_camera = {}
    for camera, column in _camera_columns(row, column_names.INTRINSICS_PREFIX):
        intrinsics = row.intrinsics(column)
        if intrinsics:
            by_camera[camera] = intrinsics
    return by_camera


def _camera_columns(row: Row, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield each of our cameras that has a column with this prefix, together with that column."""
    for column in column_names.with_prefix(prefix, row.columns):
        camera = column_names.camera_of(column)
        if camera in _CAMERA_NAMES:
            yield camera, column


def _first_frames(clips: Mapping[str, Clip]) -> FirstFrames:
    """The first frames of those videos that belong to one of our cameras."""
    by_our_name = {column_names.CAMERA_ALIASES.get(camera, camera): clip for camera, clip in clips.items()}
    return FirstFrames({camera: by_our_name[camera] for camera in _CAMERA_NAMES if camera in by_our_name})


def _moving_blocks(
    dataset: LeRobotDataset, index: int, start: int, pose_columns: Mapping[str, str]
) -> tuple[str, ...] | None:
    """The blocks that rise or fall right after row `start`, or `None` if no row follows it."""
    rows = dataset.rows(index, list(pose_columns.values())).slice(start, _WATCHED_ROWS)

    moving = []
    for name, column in pose_columns.items():
        heights = column_array(rows, column, POSE_SIZE)[:, 2]
        if np.ptp(heights) > _STILL_M:
            moving.append(name)

    if len(rows) <= 1:
        return None
    return tuple(moving)
