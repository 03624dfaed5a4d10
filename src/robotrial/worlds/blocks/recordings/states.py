"""The states of a dataset's episodes, as `BlocksWorld.record` has them."""

from pathlib import Path

import numpy as np

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.column_names import (
    GRIPPER_LINKAGE,
    GRIPPER_POSITION,
    JOINT_POSITION,
    OBJECT_POSE_PREFIX,
    STATE_PREFIX,
    with_prefix,
)
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.recordings.state_layout import LINKAGE_JOINTS
from robotrial.worlds.blocks.workcell import ARM_JOINTS, POSE_SIZE


class RecordedStates:
    """Reads the states of a dataset's episodes for drawing. That needs no velocities, so they are zeros.

    Args:
        root: The dataset's folder.

    Attributes:
        indices: The indices of the dataset's episodes.

    Raises:
        InputError: If the dataset was not recorded in a blocks world.
    """

    def __init__(self, root: Path) -> None:
        self._source = DatasetSource(root)
        self._dataset = LeRobotDataset(root, wanted=lambda column: column.startswith(STATE_PREFIX))
        self.indices = list(self._dataset.episodes)

        first_index = self.indices[0]
        self._source.check_recognised(first_index)

        columns = self._dataset.info.get("features")
        if not columns:
            columns = self._dataset.first_row(first_index)
        self._pose_columns = with_prefix(OBJECT_POSE_PREFIX, columns)

    def load(self, index: int) -> tuple[BlocksEpisode, np.ndarray]:
        """Read one episode, and its states with shape (rows, width).

        Raises:
            InputError: If the episode cannot be built, or if some of its rows lack joints or poses.
        """
        episode = self._source.load(index)
        rows = self._dataset.rows(index, [JOINT_POSITION, GRIPPER_POSITION, GRIPPER_LINKAGE, *self._pose_columns])
        rows = rows.rename_columns([column.lower() for column in rows.column_names])

        try:
            robot = _robot_states(rows)
            poses = [_read_numbers(rows, OBJECT_POSE_PREFIX + block.name)[:, :POSE_SIZE] for block in episode.blocks]
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(
                f"Episode {index} of {self._dataset.root} lacks joints or poses in some rows ({error}). "
                "Leave it out with --episode-indices."
            ) from error
        return episode, np.hstack([robot, *poses])


def _robot_states(rows: pa.Table) -> np.ndarray:
    """The robot's part of each state. Without their columns, the gripper is open and its linkage follows the finger."""
    joints = _read_numbers(rows, JOINT_POSITION)[:, :ARM_JOINTS]
    velocities = np.zeros_like(joints)

    if GRIPPER_POSITION in rows.column_names:
        finger = _read_numbers(rows, GRIPPER_POSITION)[:, :1]
    else:
        finger = 0 * joints[:, :1]

    if GRIPPER_LINKAGE in rows.column_names:
        linkage = _read_numbers(rows, GRIPPER_LINKAGE)
    else:
        linkage = finger.repeat(LINKAGE_JOINTS, axis=1)

    return np.hstack([velocities, joints, finger, linkage])


def _read_numbers(rows: pa.Table, column: str) -> np.ndarray:
    """A column as float32, with shape (rows, width)."""
    return np.array(rows[column].to_pylist(), dtype=np.float32).reshape(len(rows), -1)
