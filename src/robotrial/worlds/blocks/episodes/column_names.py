"""The names and conventions of ToyBlocks' dataset columns, for the code that reads them and that writes them."""

import re
from collections.abc import Iterable

from robotrial.goals import domain
from robotrial.worlds.blocks import workcell

# The robot.
OWN_ROBOT_TYPE = "franka_robotiq"
"""The `robot_type` of the datasets that robotrial writes."""
STATE_PREFIX = "observation.state."
JOINT_POSITION = STATE_PREFIX + "joint_position"
JOINT_VELOCITY = STATE_PREFIX + "joint_velocity"
JOINT_ACCELERATION = STATE_PREFIX + "joint_acceleration"
JOINT_EFFORT = STATE_PREFIX + "joint_effort"
TORQUE = STATE_PREFIX + "current_torque"
WRENCH = STATE_PREFIX + "wrench"
GRIPPER_POSITION = STATE_PREFIX + "gripper_position"
GRIPPER_LINKAGE = STATE_PREFIX + "gripper_linkage"
HAND_POSE = STATE_PREFIX + "ee_position"
LINK_POSE_PREFIX = "robot.poses."
GAINS = {field: f"{STATE_PREFIX}current_{field}" for field in workcell.PER_JOINT_GAINS}
"""The column for each field of `Gains` that has one."""

# The scene.
OBJECT_POSE_PREFIX = STATE_PREFIX + "object_pose."
TABLE_POSE = OBJECT_POSE_PREFIX + "workspace_table"
TABLE_HEIGHT_DELTA = STATE_PREFIX + "table_height_delta"
TABLE_FRICTION = STATE_PREFIX + "table_friction"
BLOCK_FRICTION = STATE_PREFIX + "friction_properties"
CUBE_EDGE = STATE_PREFIX + "cube_scale"
BLOCK_SCALE = STATE_PREFIX + "scale_properties"
PROFILE_ID = STATE_PREFIX + "profile_id"
GLYPH_MAP = "glyph_map"
BLOCK_VARIABLE_MAP = "block_variable_map"
SCENE_ID = "scene_id"
ROBOT_ID = "robot_id"
OWN_SCENE = "robotrial_scene"
"""What ToyBlocks' columns leave out, as JSON: the blocks' order and types, a start in mid-trial, two sets of gains."""
RECORDED_BY = "recorded_by"
"""The key of `OWN_SCENE` that a merge gives to the episodes which robotrial did not record."""

# The task.
GOAL = "pddl_goal"
PROMPT = "goal.hl_prompt"
SOURCE_PROBLEM = "source_problem"
INSTANCE_ID = "instance_id"
SYMBOLIC_STATE = "high_level_state"
"""ToyBlocks has it under `STATE_PREFIX`, where lerobot's trainer takes it for numbers and fails."""

# The commands.
COMMAND = "goal.action"
SECONDARY_COMMAND = "goal.action_secondary"
POINT = "goal.position"
TARGET_POINT = "goal.position_target"
WRIST_POINT = "goal.position_gripper"
WRIST_TARGET_POINT = "goal.position_target_gripper"
NO_POINT = float("inf")
"""What stands for a missing point, except in `POINT` of a run's dataset, which has ToyBlocks' NaN.

lerobot's merge turns NaN into an empty cell, and its loader then fails on that row.
"""

# The actions.
JOINT_TARGET = "action.joint_target"
RELATIVE_JOINT_TARGET = "action.relative_joint_target"
JOINT_CHANGE = "action.joint_position"
HAND_TARGET = "action.ee_target"
RELATIVE_HAND_TARGET = "action.relative_ee_target"
HAND_CHANGE = "action.ee_position"
POLICY_ACTION = "action.policy"
GRIPPER_TARGET = "action.gripper_position"
GRIPPER_RAW = "action.gripper_raw"
PD_MODE = "action.pd_mode"
IS_VALID = "action.is_valid"
HIGH_LEVEL_ACTION = "action.high_level_action"
HIGH_LEVEL_ARGUMENTS = "action.high_level_args"
LOW_LEVEL_ACTION = "action.low_level_action"
LOW_LEVEL_ARGUMENTS = "action.low_level_args"

# The cameras.
IMAGES_PREFIX = "observation.images."
CAMERA_POSE_PREFIX = "observation.camera_pose."
INTRINSICS_PREFIX = "observation.camera_intrinsics."
CAMERA_ALIASES = {"external_camera": "front_camera", "wrist_camera": "gripper_camera"}
"""Our name for each camera that some datasets call otherwise."""
OPTICAL_AXES = workcell.rotation((0.5, -0.5, 0.5, -0.5))
"""Optical axes (x right, y down, z forward) in the recorded ones (x forward, y left, z up)."""

GAIN_COLUMNS = (PD_MODE, *GAINS.values())
"""The columns that say which gains the arm has in a row."""

_CHANGING_PREFIXES = (OBJECT_POSE_PREFIX, CAMERA_POSE_PREFIX, JOINT_POSITION, GRIPPER_POSITION)
_NEEDED_PREFIXES = (OBJECT_POSE_PREFIX, CAMERA_POSE_PREFIX, INTRINSICS_PREFIX)
_NEEDED = {
    JOINT_POSITION,
    GRIPPER_POSITION,
    GRIPPER_LINKAGE,
    TABLE_HEIGHT_DELTA,
    TABLE_FRICTION,
    BLOCK_FRICTION,
    CUBE_EDGE,
    GLYPH_MAP,
    BLOCK_VARIABLE_MAP,
    SCENE_ID,
    ROBOT_ID,
    OWN_SCENE,
    GOAL,
    PROMPT,
    SOURCE_PROBLEM,
    *GAIN_COLUMNS,
}
_FURNITURE = (*domain.TABLES, "robot_table")


def is_needed(column: str) -> bool:
    """Whether a column is read to build an episode."""
    return column in _NEEDED or column.startswith(_NEEDED_PREFIXES)


def is_changing(column: str) -> bool:
    """Whether a needed column can differ between the rows of an episode."""
    return column in GAIN_COLUMNS or column.startswith(_CHANGING_PREFIXES)


def with_prefix(prefix: str, columns: Iterable[str]) -> list[str]:
    """The columns whose names start with `prefix`, in their given order."""
    return [column for column in columns if column.startswith(prefix)]


def object_of(pose_column: str) -> str:
    """The name of the object whose pose a column holds, in lower case."""
    return pose_column.removeprefix(OBJECT_POSE_PREFIX).lower()


def block_pose_columns(columns: Iterable[str]) -> list[str]:
    """The columns that hold the pose of an object other than a table."""
    pose_columns = with_prefix(OBJECT_POSE_PREFIX, columns)
    return [column for column in pose_columns if not object_of(column).startswith(_FURNITURE)]


def object_names(columns: Iterable[str]) -> list[str]:
    """The objects that have a pose among these columns, without the tables."""
    return [object_of(column) for column in block_pose_columns(columns)]


def pose_columns_of(block_names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """The column with the pose of each of these blocks. A column may spell the name in capitals."""
    column_of = {object_of(column): column for column in with_prefix(OBJECT_POSE_PREFIX, columns)}
    return {name: column_of[name] for name in block_names}


def table_pose_columns(columns: Iterable[str]) -> list[str]:
    """The columns that may hold the pose of the table with the blocks, in the order in which to try them."""
    ordered = sorted(columns)
    candidates = []
    for table in domain.TABLES:
        candidates += with_prefix(OBJECT_POSE_PREFIX + table, ordered)
    return candidates


def camera_of(column: str) -> str:
    """Our name for the camera that a column ends in, as in `observation.camera_pose.camera:front_camera`."""
    recorded_name = re.split("[.:]", column)[-1]
    return CAMERA_ALIASES.get(recorded_name, recorded_name)
