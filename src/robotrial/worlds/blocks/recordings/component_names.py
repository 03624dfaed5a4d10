"""What the components of the blocks world's columns are called, for `names` in a dataset's `meta/info.json`."""

from collections.abc import Iterable

from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names

_ARM = [f"panda_joint{number}" for number in range(1, workcell.ARM_JOINTS + 1)]
ACTION_NAMES = [*_ARM, "gripper"]
"""The components of `action`. The mode may follow them."""
_POSE = ["x", "y", "z", "qw", "qx", "qy", "qz"]
_ARM_COLUMNS = (
    column_names.JOINT_POSITION,
    column_names.JOINT_VELOCITY,
    column_names.JOINT_TARGET,
    column_names.RELATIVE_JOINT_TARGET,
    *column_names.GAINS.values(),
)


def component_names(block_names: Iterable[str], most_blocks: int, with_mode: bool) -> dict[str, list[str]]:
    """The names of the components of each column of joints or poses.

    Args:
        block_names: All blocks of the dataset.
        most_blocks: The number of blocks in its largest scene.
        with_mode: Whether `action` has the ninth column.
    """
    action = list(ACTION_NAMES)
    if with_mode:
        action.append("pd_mode")

    scene = []
    for block in range(most_blocks):
        scene += [f"block{block}_{component}" for component in _POSE]

    pose_columns = [column_names.TABLE_POSE]
    pose_columns += [column_names.OBJECT_POSE_PREFIX + name for name in block_names]
    pose_columns += [f"{column_names.CAMERA_POSE_PREFIX}camera:{camera.name}" for camera in workcell.CAMERAS]
    return {
        "action": action,
        STATE: [*_ARM, "finger_joint"],
        ENVIRONMENT_STATE: scene,
        column_names.HAND_POSE: ["x", "y", "z", "roll", "pitch", "yaw"],
        "goal.position": ["x", "y"],
        "goal.position_target": ["x", "y"],
        **dict.fromkeys(_ARM_COLUMNS, _ARM),
        **dict.fromkeys(pose_columns, _POSE),
    }
