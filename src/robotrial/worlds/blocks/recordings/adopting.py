"""Giving the rows that ToyBlocks recorded the columns and conventions of robotrial's datasets, for a merge.

Some of what defines such an episode is not in its rows: the gains of its other mode are those of its dataset's first
file, and its intrinsics count in the pixels of its dataset's videos. That is written into the rows here, so that the
episode stays the same in any company.
"""

import numpy as np

from robotrial.core.columns import Repeated
from robotrial.datasets.merge_source import MergeSource, Part
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.column_names import RECORDED_BY
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.polarity import closed_rows
from robotrial.worlds.blocks.episodes.row import Row
from robotrial.worlds.blocks.recordings.scene_columns import constant_columns
from robotrial.worlds.blocks.recordings.state_layout import LINKAGE_JOINTS

RENAMED = {column_names.STATE_PREFIX + column_names.SYMBOLIC_STATE: column_names.SYMBOLIC_STATE}
"""Our name for each column that ToyBlocks calls otherwise."""

_REPLACED = (column_names.OWN_SCENE, column_names.PROMPT)
_NEVER_ADDED = (column_names.BLOCK_VARIABLE_MAP, column_names.GLYPH_MAP)
"""The recorded goal and looks belong together, so neither is taken from the episode that was built from them."""


class Adopter:
    """Converts the parts of one dataset of ToyBlocks'."""

    def __init__(self, source: MergeSource) -> None:
        self._episodes = DatasetSource(source.root)
        self._info = source.info

    def episodes(self, part: Part) -> list[BlocksEpisode]:
        """The episodes of a part, as a run on its dataset has them. Raises `InputError` if one cannot be built."""
        try:
            return [self._episodes.load(index) for index in part.episodes["episode_index"].to_pylist()]
        except InputError as error:
            raise InputError(
                "A merge takes only episodes that `robotrial run --dataset-path` builds without further flags. Delete "
                f"others with lerobot-edit-dataset. Such a run would say: {error}"
            ) from error

    def adopt(self, part: Part) -> None:
        """Change a part in place. A column that it lacks gets the value which a run on its dataset assumes."""
        episodes = self.episodes(part)
        part.tasks = Repeated([episode.prompt for episode in episodes], part.lengths)

        records = [{**episode.provenance, RECORDED_BY: "ToyBlocks"} for episode in episodes]
        for name, column in constant_columns(records, episodes, part.lengths).items():
            if name in _REPLACED or name not in (*part.columns, *_NEVER_ADDED):
                part.columns[name] = column

        part.columns = {RENAMED.get(name, name): column for name, column in part.columns.items()}
        if column_names.GRIPPER_POSITION in part.columns:
            finger = part.numbers(column_names.GRIPPER_POSITION)
            part.columns[column_names.GRIPPER_LINKAGE] = finger.repeat(LINKAGE_JOINTS, axis=1)

        self._scale_intrinsics(part)
        _settle_gripper_polarity(part)

    def _scale_intrinsics(self, part: Part) -> None:
        """State the intrinsics for 640 by 360 pixels, whatever the size of the videos."""
        for column in column_names.with_prefix(column_names.INTRINSICS_PREFIX, part.columns):
            camera = column.removeprefix(column_names.INTRINSICS_PREFIX)
            scale_x, scale_y = Row({}, self._info).image_scale(camera)
            part.columns[column] = part.numbers(column) * np.repeat([scale_x, scale_y, 1], 3)


def _settle_gripper_polarity(part: Part) -> None:
    """Write 1 for a closed gripper, deciding for each episode as `--replay` does."""
    targets = part.numbers(column_names.GRIPPER_TARGET)[:, 0]
    is_valid = part.numbers(column_names.IS_VALID)[:, 0] != 0
    raw_angles = np.full(len(targets), np.nan)
    if column_names.GRIPPER_RAW in part.columns:
        raw_angles = part.numbers(column_names.GRIPPER_RAW)[:, 0]

    is_closed = np.empty((len(targets), 1), dtype=np.float32)
    for first_row, length in zip(part.first_rows, part.lengths, strict=True):
        rows = slice(first_row, first_row + length)
        is_closed[rows, 0], _ = closed_rows(targets[rows], raw_angles[rows], is_valid[rows])
    part.columns[column_names.GRIPPER_TARGET] = is_closed
