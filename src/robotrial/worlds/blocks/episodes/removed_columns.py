"""Noticing that a column was removed from a dataset that robotrial wrote, as lerobot's tools can do.

The reader has a default for most columns, since ToyBlocks' datasets may lack them. In one of ours, that default would
give another episode in silence.
"""

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.cells import Cells, reading_own_scene

_CAMERA_COLUMNS = [
    f"{prefix}camera:{camera.name}"
    for camera in workcell.CAMERAS
    for prefix in (column_names.CAMERA_POSE_PREFIX, column_names.INTRINSICS_PREFIX)
]
_ALWAYS_WRITTEN = (
    column_names.OWN_SCENE,
    column_names.PROMPT,
    column_names.BLOCK_VARIABLE_MAP,
    column_names.GRIPPER_POSITION,
    column_names.CUBE_EDGE,
    column_names.BLOCK_FRICTION,
    column_names.TABLE_FRICTION,
    column_names.TABLE_POSE,
    *column_names.GAINS.values(),
    *_CAMERA_COLUMNS,
)
"""The columns that every release has written, and that have a default."""


def refuse_removed_columns(first_row: Cells) -> None:
    """Raise `InputError` if robotrial recorded the episode that begins with this row, and it now lacks a column."""
    if column_names.GRIPPER_LINKAGE not in first_row.columns:  # Only our datasets have it.
        return

    with reading_own_scene():
        own_scene = first_row.json_object(column_names.OWN_SCENE)
        expected = [column_names.OBJECT_POSE_PREFIX + name for name in own_scene.get("blocks", {})]
    if column_names.RECORDED_BY not in own_scene:
        expected += _ALWAYS_WRITTEN

    for column in expected:
        if column not in first_row.columns:
            raise InputError(
                f"The column {column} has been removed, and without it the episode would be another. "
                "Name the dataset that still has it."
            )
