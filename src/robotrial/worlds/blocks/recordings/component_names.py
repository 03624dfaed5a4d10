"""What a dataset of the blocks world says of its columns under `meta/`, above all what their components are called."""

from collections.abc import Iterable

from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.physics.kinematics import JOINT_NAMES
from robotrial.worlds.blocks.recordings.gain_columns import FOLLOWING_JOINTS

INFO = {"toyblocks_row_layout": {"layout": "state_then_action", "version": 2}}
"""The keys of `meta/info.json` that ToyBlocks adds."""
LEAST_DEVIATIONS = {STATE: 0.1, "action": 0.1}
"""In radians. The oracle holds joints 3 and 5 within a milliradian. On that scale, any error of a policy is huge."""

_ARM = list(JOINT_NAMES[: workcell.ARM_JOINTS])
ACTION_NAMES = [*_ARM, "gripper"]
"""The components of `action`. The mode may follow them."""

_ALL_JOINTS = [*JOINT_NAMES, *FOLLOWING_JOINTS]
_PIXEL = ["x", "y"]
_EULER_POSE = ["x", "y", "z", "roll", "pitch", "yaw"]
_POSE = ["x", "y", "z", "qw", "qx", "qy", "qz"]
_ARM_COLUMNS = (
    column_names.JOINT_POSITION,
    column_names.JOINT_VELOCITY,
    column_names.JOINT_ACCELERATION,
    column_names.JOINT_EFFORT,
    column_names.JOINT_TARGET,
    column_names.RELATIVE_JOINT_TARGET,
    column_names.JOINT_CHANGE,
)
_POINT_COLUMNS = (
    column_names.POINT,
    column_names.TARGET_POINT,
    column_names.WRIST_POINT,
    column_names.WRIST_TARGET_POINT,
)
_FIXED_NAMES = {
    STATE: list(JOINT_NAMES),
    column_names.GRIPPER_POSITION: ["finger_joint"],
    column_names.GRIPPER_LINKAGE: ["left_finger_joint", "right_knuckle_joint", "right_finger_joint"],
    column_names.GRIPPER_TARGET: ["gripper"],
    column_names.GRIPPER_RAW: ["finger_joint"],
    column_names.WRENCH: ["fx", "fy", "fz", "tx", "ty", "tz"],
    column_names.BLOCK_FRICTION: ["static_friction", "dynamic_friction", "restitution"],
    column_names.BLOCK_SCALE: ["sx", "sy", "sz"],
    **dict.fromkeys(_ARM_COLUMNS, _ARM),
    column_names.TORQUE: _ALL_JOINTS,
    **dict.fromkeys((column_names.HAND_POSE, column_names.HAND_CHANGE), _EULER_POSE),
    **dict.fromkeys((column_names.TABLE_POSE, column_names.HAND_TARGET, column_names.RELATIVE_HAND_TARGET), _POSE),
    **dict.fromkeys(_POINT_COLUMNS, _PIXEL),
}
_CAMERA_MATRIX = ["fx", "s", "cx", "zero1", "fy", "cy", "zero2", "zero3", "one"]


def component_names(
    block_names: Iterable[str], most_blocks: int, with_mode: bool, policy_width: int, with_gripper_gains: bool
) -> dict[str, list[str]]:
    """The names of the components of each column that has several.

    Args:
        block_names: All blocks of the dataset.
        most_blocks: The number of blocks in its largest scene.
        with_mode: Whether `action` has the ninth column.
        policy_width: The width of the policy's own actions.
        with_gripper_gains: Whether the gains are those of all joints.
    """
    action = list(ACTION_NAMES)
    if with_mode:
        action.append("pd_mode")

    scene = []
    for block in range(most_blocks):
        scene += [f"block{block}_{component}" for component in _POSE]

    names = {"action": action, column_names.POLICY_ACTION: ACTION_NAMES[:policy_width], ENVIRONMENT_STATE: scene}
    names |= dict.fromkeys(column_names.GAINS.values(), _ALL_JOINTS if with_gripper_gains else _ARM)
    for name in block_names:
        names[column_names.OBJECT_POSE_PREFIX + name] = _POSE
    for camera in workcell.CAMERAS:
        names[f"{column_names.CAMERA_POSE_PREFIX}camera:{camera.name}"] = _POSE
        names[f"{column_names.INTRINSICS_PREFIX}camera:{camera.name}"] = _CAMERA_MATRIX
    return _FIXED_NAMES | names
