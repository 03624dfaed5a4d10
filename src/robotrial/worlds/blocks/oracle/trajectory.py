"""Smooth joint trajectories for a gripper that points down."""

import numpy as np

from robotrial.episodes.blocks.setup import CONTROL_HZ, Gains
from robotrial.worlds.blocks import kinematics

_SPEED_SHARE = 0.75
"""Of the velocity limits, at the fastest moment of a move."""
_MAX_ACCELERATION = 12.0
_OVERLAP = 3
"""Steps by which each move begins before the last has ended."""
_TIP_CLEARANCE = 0.004


class UnreachableError(Exception):
    """The arm cannot point down at a place within its joint limits."""


def grasp_height(edge: float) -> float:
    """Of the gripper's base over the centre of a cube that it holds, with its tips clear of what is under it."""
    depth = kinematics.pad_depth(kinematics.finger_angle(edge))
    return float(depth) + max(0.0, kinematics.PAD_HALF_LENGTH + _TIP_CLEARANCE - edge / 2)


def solve(position: np.ndarray, yaw: float) -> np.ndarray:
    joints = kinematics.point_down(position, yaw)
    if not kinematics.within_limits(joints).all():
        raise UnreachableError
    return joints


def swing(start: np.ndarray, end: np.ndarray, gains: Gains) -> np.ndarray:
    """A straight line in joint space, as the change of the joints after each step."""
    return _profile(end - start, gains)[:, None] * (end - start)


def vertical(position: np.ndarray, yaw: float, rise: float, gains: Gains) -> np.ndarray:
    """A straight line up or down from `position`, as the change of the joints after each step."""
    start, up = solve(position, yaw), np.array([0, 0, rise])
    return solve(position + _profile(solve(position + up, yaw) - start, gains)[:, None] * up, yaw) - start


def lift(joints: np.ndarray, height: float, gains: Gains) -> np.ndarray:
    """Straight up, if the gripper's base is below `height`."""
    position = kinematics.hand_pose(joints)[0]
    return (
        vertical(position, joints[0], height - position[2], gains) if position[2] < height - 0.005 else np.zeros((0, 7))
    )


def traverse(joints: np.ndarray, position: np.ndarray, yaw: float, gains: Gains) -> np.ndarray:
    """Up to the height of `position`, then across to it. Returns the joint targets of each step."""
    up = lift(joints, position[2], gains)
    return follow(joints, [up, swing(joints + (up[-1] if len(up) else 0), solve(position, yaw), gains)], gains)


def descend(position: np.ndarray, yaw: float, height: float, gains: Gains) -> np.ndarray:
    """From `position` straight down to `height`. Returns the joint targets of each step."""
    return follow(solve(position, yaw), [vertical(position, yaw, height - position[2], gains)], gains)


def follow(joints: np.ndarray, moves: list[np.ndarray], gains: Gains) -> np.ndarray:
    """The targets that take a PD-controlled arm through the moves. It lags by damping / stiffness, so they lead."""
    moves = [move for move in moves if len(move)]
    path = np.tile(joints, (sum(len(move) - _OVERLAP for move in moves) + _OVERLAP + 1, 1))
    start = 1
    for move in moves:
        path[start : start + len(move)] += move
        path[start + len(move) :] += move[-1]
        start += len(move) - _OVERLAP
    lead = np.divide(gains.damping, gains.stiffness) * CONTROL_HZ
    return np.vstack([(path[1:] + path[:-1]) / 2 + lead * np.diff(path, axis=0), path[-1]])


def _profile(change: np.ndarray, gains: Gains) -> np.ndarray:
    """From 0 to 1, starting and ending at rest, as fast as the limits allow for this change of the joints."""
    by_speed = 1.5 * (np.abs(change) / gains.velocity_limit).max() / _SPEED_SHARE
    by_acceleration = np.sqrt(6 * np.abs(change).max() / _MAX_ACCELERATION)
    steps = max(2 * _OVERLAP, int(np.ceil(max(by_speed, by_acceleration) * CONTROL_HZ)))
    time = np.arange(1, steps + 1) / steps
    return time**2 * (3 - 2 * time)
