"""The ways on which the arm is moved between two skills of a learned low level, at ToyBlocks' speeds.

Each way is an array of absolute actions, (steps, 8), that leads on from the action which held the arm still.
"""

import math

import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import OPEN
from robotrial.worlds.blocks.physics.indices import ARM, GRIPPER

_HOME_SPEED_RAD_S = 0.5
"""The speed of the joint that is furthest from home."""
_LIFT_SPEED_M_S = 0.08
_DAMPING = 0.01**2 * np.eye(6)
"""It keeps the joints' steps small where the arm is nearly stretched."""
_ARRIVED_RAD = 0.02


def way_home(action: np.ndarray) -> np.ndarray:
    """A straight line in joint space to the home pose, with the gripper open."""
    start = _targets_of(action)
    offset = np.subtract(workcell.HOME, start)
    distance = np.abs(offset).max()
    if distance == 0:
        return _with_open_gripper(start[None])

    covered = _distances_by_step(distance, _HOME_SPEED_RAD_S)
    return _with_open_gripper(start + offset * covered[:, None] / distance)


def way_up(action: np.ndarray, height_m: float) -> np.ndarray:
    """A way on which the hand rises straight up without turning. It has no steps if the gripper is closed."""
    if action[GRIPPER] < 0:
        return np.empty((0, len(action)))

    joints = _targets_of(action)
    way = []
    for rise in np.diff(_distances_by_step(height_m, _LIFT_SPEED_M_S), prepend=0):
        (effects,) = kinematics.jacobian(kinematics.frames(joints[None]))
        twist = np.array([0, 0, rise, 0, 0, 0])
        joints = joints + effects @ np.linalg.solve(effects.T @ effects + _DAMPING, twist)
        way.append(joints)
    return _with_open_gripper(np.array(way))


def has_arrived(joint_pos: np.ndarray, action: np.ndarray) -> bool:
    """Whether an arm with these joint angles is where an action sends it."""
    return bool(np.abs(joint_pos[ARM] - action[ARM]).max() < _ARRIVED_RAD)


def _targets_of(action: np.ndarray) -> np.ndarray:
    """The arm's targets, within the limits as the controller takes them."""
    return action[ARM].astype(float).clip(kinematics.JOINT_LOW, kinematics.JOINT_HIGH)


def _distances_by_step(distance: float, speed: float) -> np.ndarray:
    """How much of a distance is covered after each control step, up to the one that completes it."""
    per_step = speed / workcell.CONTROL_HZ
    steps = np.arange(1, math.ceil(distance / per_step) + 1)
    return np.minimum(steps * per_step, distance)


def _with_open_gripper(joints: np.ndarray) -> np.ndarray:
    return np.column_stack([joints, np.full(len(joints), OPEN)])
