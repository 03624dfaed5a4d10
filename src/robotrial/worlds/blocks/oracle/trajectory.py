"""Smooth paths of the arm, and the targets that make its controller follow them.

A path is an array (steps, 7) of joint angles, with one row per control step. A move is a path from rest to rest.
"""

from functools import cache

import mujoco
import numpy as np

from robotrial.worlds.blocks.oracle.poses import hand_poses
from robotrial.worlds.blocks.physics import kinematics, scene
from robotrial.worlds.blocks.workcell import ARM_JOINTS, CONTROL_HZ, Gains

UP = np.array([0.0, 0.0, 1.0])
OVERLAP = 3
"""The steps by which each move of a blended path begins before the last has ended."""

_SPEED_SHARE = 0.75
"""The share of its velocity limit that a joint may reach at the fastest moment of a move."""
_MAX_ACCELERATION = 10.0  # rad/s^2
_NEGLIGIBLE_CHANGE = 1e-3  # rad
_GRAVITY = 9.81  # m/s^2

# The peaks of the profile 3 t^2 - 2 t^3, for t from 0 to 1.
_PROFILE_PEAK_SPEED = 1.5
_PROFILE_PEAK_ACCELERATION = 6


def shifted(joints: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The joints (7,) that move the hand by `offset` without turning it, or as nearly as the arm can."""
    hands = hand_poses(joints[None])
    hands[0, :3, 3] += offset
    solutions, _ = kinematics.solve(hands, near=joints[None])
    return solutions[0]


def swing(start: np.ndarray, end: np.ndarray, gains: Gains) -> np.ndarray:
    """A move between two configurations (7,) along a straight line in joint space."""
    change = end - start
    return start + _profile(change, gains) * change


def line(start: np.ndarray, end: np.ndarray, gains: Gains) -> np.ndarray:
    """A short move in which the hand follows a straight line. If the arm cannot do that, the move is a `swing`."""
    change = end - start
    progress = _profile(change, gains)
    swing_path = start + progress * change
    if len(swing_path) == 1:
        return swing_path

    hands = hand_poses(swing_path)
    first_position = hands[0, :3, 3]
    last_position = hands[-1, :3, 3]
    hands[:, :3, 3] = first_position + progress * (last_position - first_position)

    between, reached = kinematics.solve(hands[1:-1], near=swing_path[1:-1])
    if not reached.all():
        return swing_path
    return np.vstack([start, between, end])


def blend(moves: list[np.ndarray]) -> np.ndarray:
    """One path through moves of which each starts where the last ends. The overlaps round off its corners."""
    real_moves = [move for move in moves if len(move) > 1]
    if not real_moves:
        real_moves = moves[:1]

    steps_until_next = [len(move) - 1 - OVERLAP for move in real_moves]
    length = sum(steps_until_next) + OVERLAP + 1
    path = np.tile(real_moves[0][0], (length, 1))

    begin = 0
    for move, steps in zip(real_moves, steps_until_next, strict=True):
        end = begin + len(move)
        path[begin:end] += move - move[0]
        path[end:] += move[-1] - move[0]
        begin += steps
    return path


def targets(path: np.ndarray, gains: Gains, load: float = 0.0) -> np.ndarray:
    """The joint targets that make the arm follow a path.

    A PD controller pushes only when it is off its target, so each target leads by the torque that the path needs.

    Args:
        path: (steps, 7) The joint angles to follow.
        gains: The controller's gains.
        load: The mass in the hand, in kilograms.

    Returns:
        (steps + 2, 7) The targets, within the limits of the joints.
    """
    padded = np.pad(path, ((2, 3), (0, 0)), mode="edge")
    smoothed = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4

    # The motion in the middle of each control step.
    joints = (smoothed[1:] + smoothed[:-1]) / 2
    speeds = np.diff(smoothed, axis=0) * CONTROL_HZ
    accelerations = np.gradient(speeds, axis=0) * CONTROL_HZ
    accelerations[-1] = 0

    torques = _inertial_torques(joints, speeds, accelerations) + speeds * gains.damping
    if load:
        lift_per_radian = kinematics.jacobian(kinematics.frames(joints))[..., 2]
        torques += load * _GRAVITY * lift_per_radian

    leading = joints + torques / gains.stiffness
    return leading.clip(kinematics.JOINT_LOW, kinematics.JOINT_HIGH)


def with_gripper(joint_targets: np.ndarray, gripper: float) -> np.ndarray:
    """The actions (steps, 8) for joint targets (steps, 7) and one command to the gripper."""
    return np.column_stack([joint_targets, np.full(len(joint_targets), gripper)])


def _inertial_torques(joints: np.ndarray, speeds: np.ndarray, accelerations: np.ndarray) -> np.ndarray:
    """The torques (steps, 7) that give the arm this motion without gravity, by inverse dynamics."""
    model, data = _weightless_arm()
    with_accelerations = 1
    torques = np.empty((len(joints), model.nv))
    for step in range(len(joints)):
        data.qpos[:ARM_JOINTS] = joints[step]
        data.qvel[:ARM_JOINTS] = speeds[step]
        data.qacc[:ARM_JOINTS] = accelerations[step]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, with_accelerations, torques[step])

    rotor_torques = model.dof_armature[:ARM_JOINTS] * accelerations
    return torques[:, :ARM_JOINTS] + rotor_torques


@cache
def _weightless_arm() -> tuple[mujoco.MjModel, mujoco.MjData]:
    """A model of the robot with no blocks and no gravity, and its data."""
    model = scene.physics_model(0)
    model.opt.gravity[:] = 0
    return model, mujoco.MjData(model)


def _profile(change: np.ndarray, gains: Gains) -> np.ndarray:
    """The progress (steps, 1) of a move, from 0 to 1, as fast as the limits allow for this change of the joints."""
    angles = np.abs(change)
    if angles.max() < _NEGLIGIBLE_CHANGE:
        return np.ones((1, 1))

    seconds_for_speed = _PROFILE_PEAK_SPEED * (angles / gains.velocity_limit).max() / _SPEED_SHARE
    seconds_for_acceleration = np.sqrt(_PROFILE_PEAK_ACCELERATION * angles.max() / _MAX_ACCELERATION)
    seconds = max(seconds_for_speed, seconds_for_acceleration)
    steps = max(2 * OVERLAP, int(np.ceil(seconds * CONTROL_HZ)))

    time = np.linspace(0, 1, steps + 1)[:, None]
    return time**2 * (3 - 2 * time)
