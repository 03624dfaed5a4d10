"""Reading the columns that scene verification and `--replay` need."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robotrial.datasets.clips import Clip
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.goals.domain import TABLES
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import support
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.recorded import FirstFrames, RecordedMotion, RecordedStart
from robotrial.worlds.blocks.episodes.row import CAMERA_ALIASES, PD_MODE, Row
from robotrial.worlds.blocks.workcell import Vector

_STATE = "observation.state."
_POSE, _JOINTS, _VELOCITY, _HAND = (
    _STATE + name for name in ("object_pose.", "joint_position", "joint_velocity", "ee_position")
)
_LINK, _CAMERA_POSE, _INTRINSICS = "robot.poses.", "observation.camera_pose.", "observation.camera_intrinsics."
_TARGET, _GRIPPER, _RAW, _VALID = (
    f"action.{name}" for name in ("joint_target", "gripper_position", "gripper_raw", "is_valid")
)
ROBOT_COLUMNS = frozenset({_HAND, _LINK + workcell.HAND_LINK, *(f"{_LINK}panda_link{number}" for number in range(8))})
"""No episode is built from these. They tell whether it was recorded with our robot."""

_CLOSED_ABOVE, _RAW_CLOSED_ABOVE = 0.01, 0.3
_STILL = 3e-4
"""In metres. A block that is let go falls 25 times as far in one row."""


def read_start(
    dataset: LeRobotDataset, index: int, start: int, row: Row, episode: BlocksEpisode, clips: Mapping[str, Clip]
) -> RecordedStart:
    """`row` is row `start` of the dataset's episode `index`."""
    columns = _block_columns(row, episode)
    tables = (column for table in TABLES for column in sorted(row.columns) if column.startswith(_POSE + table))
    videos = {CAMERA_ALIASES.get(name, name): clip for name, clip in clips.items()}
    recorded = RecordedStart(
        joints=row.numbers(_JOINTS, 7),
        finger=row.numbers(_STATE + "gripper_position", 1),
        edge=row.numbers(_STATE + "cube_scale", 1),
        table_delta=row.numbers(_STATE + "table_height_delta", 1),
        table_position=next(filter(None, (row.numbers(column, 3) for column in tables)), None),
        hand=_known(row, _HAND, 6),
        links={
            column.removeprefix(_LINK): pose
            for column in sorted(ROBOT_COLUMNS - {_HAND})
            if (pose := _known(row, column, 7))
        },
        blocks={name: pose for name, column in columns.items() if (pose := row.numbers(column, 7))},
        camera_poses={
            camera: pose for camera, column in _cameras(row, _CAMERA_POSE) if (pose := _known(row, column, 7))
        },
        intrinsics={camera: k for camera, column in _cameras(row, _INTRINSICS) if (k := _intrinsics(row, column))},
        frames=FirstFrames({camera.name: videos[camera.name] for camera in workcell.CAMERAS if camera.name in videos}),
    )
    poses = np.array(list(recorded.blocks.values()))
    if not support.misfits(poses, episode.edge, episode.table_top):  # Spares reading more rows.
        return recorded
    rows = dataset.rows(index, list(columns.values())).slice(start, 3)
    moving = tuple(name for name, column in columns.items() if np.ptp(_array(rows, column, 7)[:, 2]) > _STILL)
    return replace(recorded, moving=moving if len(rows) > 1 else None)


def read_motion(dataset: LeRobotDataset, index: int, row: Row, episode: BlocksEpisode) -> RecordedMotion:
    if abs(dataset.fps - workcell.CONTROL_HZ) > 1e-3:
        raise InputError(
            f"It was recorded at {dataset.fps:g} frames a second, and --replay plays one row in each of "
            f"{workcell.CONTROL_HZ} steps a second. Resample the dataset to {workcell.CONTROL_HZ}."
        )
    poses = [column for column in row.columns if column.startswith(_POSE)]
    rows = dataset.rows(index, [_TARGET, _GRIPPER, _RAW, _VALID, PD_MODE, _JOINTS, _VELOCITY, *poses])
    actions, notes = _actions(rows, episode)
    return RecordedMotion(
        actions=actions,
        joints=_array(rows, _JOINTS, 7),
        blocks=np.stack([_array(rows, column, 7) for column in _block_columns(row, episode).values()], axis=1),
        start_velocity=tuple(np.nan_to_num(_array(rows.slice(0, 1), _VELOCITY, 7)[0], posinf=0, neginf=0).tolist()),
        notes=notes,
    )


def _actions(rows: pa.Table, episode: BlocksEpisode) -> tuple[np.ndarray, tuple[str, ...]]:
    for column in (_TARGET, _GRIPPER):
        if column not in rows.column_names:
            raise InputError(
                f"--replay needs the column {column}. Export the dataset with it: the column action is relative, "
                "and cannot stand in."
            )
    flags = _array(rows, _VALID, 1)[:, 0]
    valid = np.where(np.isnan(flags), np.arange(len(rows)) < len(rows) - 1, flags > 0)
    if not valid.any():
        raise InputError("It has no valid action for --replay to play. Leave it out with --episode-indices.")
    targets, gripper = _array(rows, _TARGET, 7), _array(rows, _GRIPPER, 1)[:, 0]
    if (broken := valid & ~np.isfinite(targets.sum(axis=1) + gripper)).any():
        raise InputError(f"{_TARGET} or {_GRIPPER} is empty or not finite in row {broken.argmax()}. Export it again.")
    closed, raw, notes = gripper > _CLOSED_ABOVE, _array(rows, _RAW, 1)[:, 0], tuple[str, ...]()
    if np.where(closed, raw <= _RAW_CLOSED_ABOVE, raw > _RAW_CLOSED_ABOVE)[valid].mean() > 0.9:
        closed, notes = gripper < 0.5, (f"{_RAW} shows that {_GRIPPER} has 1 for open. It is played that way.",)
    modes = _array(rows, PD_MODE, 1)[:, 0]
    actions = np.column_stack([targets, np.where(closed, -1, 1), np.where(np.isnan(modes), 0.5, modes >= 0.5)])
    # A row without a valid action repeats the one before it. A mode of 0.5 changes no gains.
    still = (*episode.joints, -1 if episode.finger > _RAW_CLOSED_ABOVE else 1, 0.5)
    latest = np.maximum.accumulate(np.where(valid, np.arange(len(rows)), -1))
    return np.vstack([actions, still])[latest[: latest[-1] + 1]], notes


def _array(rows: pa.Table, column: str, width: int) -> np.ndarray:
    """(rows, width), with NaN for a column or a cell that is missing or empty."""
    if column not in rows.column_names:
        return np.full((len(rows), width), np.nan)
    cells = (cell if isinstance(cell, list) else [cell] for cell in rows[column].to_pylist())
    try:
        return np.array([(cell + [None] * width)[:width] for cell in cells], dtype=float).reshape(-1, width)
    except (TypeError, ValueError) as error:
        raise InputError(f"{column} must hold numbers ({error}). Export it as float32.") from error


def _block_columns(row: Row, episode: BlocksEpisode) -> dict[str, str]:
    columns = {column.removeprefix(_POSE).lower(): column for column in row.columns if column.startswith(_POSE)}
    return {block.name: columns[block.name] for block in episode.blocks}


def _known(row: Row, column: str, count: int) -> Vector | None:
    """All zeros also stand for unknown."""
    values = row.numbers(column, count)
    return values if any(values or ()) else None


def _cameras(row: Row, prefix: str) -> list[tuple[str, str]]:
    """Those of our cameras that have such a column, each with its column."""
    names = {column: re.split("[.:]", column)[-1] for column in row.columns if column.startswith(prefix)}
    ours = {camera.name for camera in workcell.CAMERAS}
    return [(camera, column) for column, name in names.items() if (camera := CAMERA_ALIASES.get(name, name)) in ours]


def _intrinsics(row: Row, column: str) -> Vector | None:
    k = row.numbers(column, 9)
    if k is None or min(k[0], k[4]) <= 0:
        return None
    x, y = row.image_scale(column.removeprefix(_INTRINSICS))
    return (k[0] * x, k[4] * y, k[2] * x, k[5] * y)
