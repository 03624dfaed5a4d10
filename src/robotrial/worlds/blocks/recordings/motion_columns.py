"""The robot's state in ToyBlocks' columns, and its actions as motions of the joints and of the hand.

The hand is the gripper's base. A change of its orientation is a turn about the axes of the robot's base.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.columns import Column
from robotrial.core.features import STATE
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.trials import Trials
from robotrial.worlds.blocks.workcell import CONTROL_HZ, HOME

_NO_TURN = np.array([1.0, 0, 0, 0])


def state_columns(trials: Trials) -> dict[str, Column]:
    """Build the columns of the joints and of the hand's pose. An acceleration is that of the step before its row."""
    states = trials.robot_states
    velocities = states[:, state_layout.ARM_VELOCITIES]
    positions, axes = trials.hand_pose
    return {
        STATE: states[:, state_layout.ARM_AND_FINGER_ANGLES],
        column_names.JOINT_POSITION: trials.joints,
        column_names.JOINT_VELOCITY: velocities,
        column_names.JOINT_ACCELERATION: (velocities - velocities[trials.previous_rows]) * CONTROL_HZ,
        column_names.GRIPPER_POSITION: states[:, state_layout.FINGER_ANGLE],
        column_names.GRIPPER_LINKAGE: states[:, state_layout.LINKAGE_ANGLES],
        column_names.HAND_POSE: _side_by_side(positions, _euler_angles(axes)),
    }


def motion_columns(trials: Trials, joint_targets: np.ndarray) -> dict[str, Column]:
    """Build the columns that say where each row's action sends the hand, and how far the arm then moves.

    Args:
        trials: The trials.
        joint_targets: (rows, 7): the absolute targets of each row's action.
    """
    positions, axes = trials.hand_pose
    target_positions, target_axes = kinematics.hand_pose(joint_targets)
    _, home_axes = kinematics.hand_pose(np.array(HOME))
    at_home = Rotation.from_matrix(home_axes).as_quat(scalar_first=True)
    turns_to_target = _quaternions(target_axes @ axes.swapaxes(1, 2), near=_NO_TURN)

    before, after = trials.step_rows
    turns = axes[after] @ axes[before].swapaxes(1, 2)
    return {
        column_names.HAND_TARGET: _side_by_side(target_positions, _quaternions(target_axes, near=at_home)),
        column_names.RELATIVE_HAND_TARGET: _side_by_side(target_positions - positions, turns_to_target),
        column_names.JOINT_CHANGE: trials.joints[after] - trials.joints[before],
        column_names.HAND_CHANGE: _side_by_side(positions[after] - positions[before], _euler_angles(turns)),
    }


def _euler_angles(axes: np.ndarray) -> np.ndarray:
    """The roll, pitch and yaw (rows, 3) of rotation matrices."""
    roll = np.arctan2(axes[:, 2, 1], axes[:, 2, 2])
    pitch = -np.arcsin(axes[:, 2, 0].clip(-1, 1))
    yaw = np.arctan2(axes[:, 1, 0], axes[:, 0, 0])
    return np.column_stack([roll, pitch, yaw])


def _quaternions(axes: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The quaternions (rows, 4) of rotation matrices. Of the two for each, it is the one nearer to `near`."""
    quaternions = Rotation.from_matrix(axes, assume_valid=True).as_quat(scalar_first=True)
    return np.where((quaternions @ near)[:, None] < 0, -quaternions, quaternions)


def _side_by_side(*parts: np.ndarray) -> np.ndarray:
    return np.hstack(parts, dtype=np.float32)
