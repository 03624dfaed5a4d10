"""Smooth paths of the joints, with one row per control step, and the targets that make the arm follow them."""

from functools import cache

import mujoco
import numpy as np

from robotrial.worlds.blocks.physics import kinematics, scene
from robotrial.worlds.blocks.workcell import CONTROL_HZ, Gains

UP = np.array([0.0, 0.0, 1.0])
OVERLAP = 3
"""Steps by which each move begins before the last has ended."""

_SPEED_SHARE = 0.75
"""Of the velocity limits, at the fastest moment of a move."""
_MAX_ACCELERATION = 10.0
_GRAVITY = 9.81


def shifted(joints: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The joints that move the hand by `offset` without turning it, or as nearly as the arm can."""
    hand = kinematics.frames(joints[None])[:, 7]
    hand[0, :3, 3] += offset
    return kinematics.solve(hand, joints[None])[0][0]


def swing(start: np.ndarray, end: np.ndarray, gains: Gains) -> np.ndarray:
    """A straight line in joint space."""
    return start + _profile(end - start, gains) * (end - start)


def line(start: np.ndarray, end: np.ndarray, gains: Gains) -> np.ndarray:
    """A short, straight line of the hand."""
    shares = _profile(end - start, gains)
    path = start + shares * (end - start)
    if len(path) == 1:
        return path
    hands = kinematics.frames(path)[:, 7]
    hands[:, :3, 3] = hands[0, :3, 3] + shares * (hands[-1, :3, 3] - hands[0, :3, 3])
    straight, reached = kinematics.solve(hands[1:-1], path[1:-1])
    return np.vstack([start, straight, end]) if reached.all() else path


def blend(moves: list[np.ndarray]) -> np.ndarray:
    """One path through moves of which each starts where the last ends."""
    moves = [move for move in moves if len(move) > 1] or moves[:1]
    path = np.tile(moves[0][0], (sum(len(move) - 1 - OVERLAP for move in moves) + OVERLAP + 1, 1))
    start = 0
    for move in moves:
        path[start : start + len(move)] += move - move[0]
        path[start + len(move) :] += move[-1] - move[0]
        start += len(move) - 1 - OVERLAP
    return path


def targets(path: np.ndarray, gains: Gains, load: float = 0.0) -> np.ndarray:
    """A PD controller pushes only when it is off its target, so each leads by the torque that the path needs.

    Args:
        load: The mass in the hand.
    """
    padded = np.vstack([path[[0] * 2], path, path[[-1] * 3]])
    smooth = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4
    joints, speeds = (smooth[1:] + smooth[:-1]) / 2, np.diff(smooth, axis=0) * CONTROL_HZ
    accelerations = np.gradient(speeds, axis=0) * CONTROL_HZ
    accelerations[-1] = 0
    torques = _torques(joints, speeds, accelerations) + speeds * gains.damping
    if load:
        torques += load * _GRAVITY * kinematics.jacobian(kinematics.frames(joints))[..., 2]
    return (joints + torques / gains.stiffness).clip(kinematics.JOINT_LOW, kinematics.JOINT_HIGH)


def _torques(joints: np.ndarray, speeds: np.ndarray, accelerations: np.ndarray) -> np.ndarray:
    model, data = _weightless_arm()
    torques = np.empty((len(joints), model.nv))
    for row, torque in enumerate(torques):
        data.qpos[:7], data.qvel[:7], data.qacc[:7] = joints[row], speeds[row], accelerations[row]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, torque)
    return torques[:, :7] + model.dof_armature[:7] * accelerations


@cache
def _weightless_arm() -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = scene.physics_model(0)
    model.opt.gravity[:] = 0
    return model, mujoco.MjData(model)


def _profile(change: np.ndarray, gains: Gains) -> np.ndarray:
    """(steps, 1) from 0 to 1, from rest to rest, as fast as the limits allow for this change of the joints."""
    if np.abs(change).max() < 1e-3:
        return np.ones((1, 1))
    by_speed = 1.5 * (np.abs(change) / gains.velocity_limit).max() / _SPEED_SHARE
    by_acceleration = np.sqrt(6 * np.abs(change).max() / _MAX_ACCELERATION)
    steps = max(2 * OVERLAP, int(np.ceil(max(by_speed, by_acceleration) * CONTROL_HZ)))
    time = np.linspace(0, 1, steps + 1)[:, None]
    return time**2 * (3 - 2 * time)
