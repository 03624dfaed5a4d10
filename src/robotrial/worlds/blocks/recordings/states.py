"""The states of a dataset's episodes, as `BlocksWorld.record` has them."""

from pathlib import Path

import numpy as np

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

_STATE = "observation.state."
_JOINTS, _FINGER, _LINKAGE = (_STATE + name for name in ("joint_position", "gripper_position", "gripper_linkage"))


class RecordedStates:
    """For drawing, which needs no velocities."""

    def __init__(self, root: Path) -> None:
        self._source, self._dataset = DatasetSource(root), LeRobotDataset(root, lambda name: name.startswith(_STATE))
        self.indices = list(self._dataset.episodes)
        self._source.check_recognised(self.indices[0])
        names = self._dataset.info.get("features") or self._dataset.first_row(self.indices[0])
        self._columns = [name for name in names if name.startswith(_STATE + "object_pose.")]

    def load(self, index: int) -> tuple[BlocksEpisode, np.ndarray]:
        episode = self._source.load(index)
        table = self._dataset.rows(index, [_JOINTS, _FINGER, _LINKAGE, *self._columns])
        table = table.rename_columns([name.lower() for name in table.column_names])
        try:
            joints = _numbers(table, _JOINTS)[:, :7]
            finger = _numbers(table, _FINGER)[:, :1] if _FINGER in table.column_names else 0 * joints[:, :1]
            linkage = _numbers(table, _LINKAGE) if _LINKAGE in table.column_names else finger.repeat(3, axis=1)
            poses = [_numbers(table, f"{_STATE}object_pose.{block.name}")[:, :7] for block in episode.blocks]
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(
                f"Episode {index} of {self._dataset.root} lacks joints or poses in some rows ({error}). "
                "Leave it out with --episode-indices."
            ) from error
        return episode, np.hstack([np.zeros_like(joints), joints, finger, linkage, *poses])


def _numbers(table: pa.Table, column: str) -> np.ndarray:
    return np.array(table[column].to_pylist(), dtype=np.float32).reshape(len(table), -1)
