"""The torques of an operational space controller (Khatib, 1987), compiled by Numba, which robosuite depends on."""

import numba
import numpy as np

POSTURE_STIFFNESS = 10.0
"""The gain with which robosuite pulls the joints to their rest positions, in the null space of the hand's pose."""
MAX_CONDITION = 1e7
"""Beyond this condition number an arm counts as singular: an inverse and a pseudo-inverse may then differ."""


@numba.njit(cache=True)
def hand_acceleration(
    target_position: np.ndarray,
    target_orientation: np.ndarray,
    stiffness: np.ndarray,
    damping: np.ndarray,
    base_position: np.ndarray,
    base_orientation: np.ndarray,
    base_jacobian: np.ndarray,
    hand_position: np.ndarray,
    hand_orientation: np.ndarray,
    hand_jacobian: np.ndarray,
    qvel: np.ndarray,
) -> np.ndarray:
    """(6,): the linear and angular acceleration with which a damped spring pulls the hand to its target.

    The target is given in the base's frame, and the hand's velocity counts relative to the base's.
    Orientations are (3, 3), and Jacobians (6, nv).
    """
    position = base_position + base_orientation @ target_position
    turn = base_orientation @ target_orientation @ hand_orientation.T

    error = np.empty(6)
    for axis in range(3):
        following = (axis + 1) % 3
        preceding = (axis + 2) % 3
        error[axis] = position[axis] - hand_position[axis]
        error[3 + axis] = (turn[preceding, following] - turn[following, preceding]) / 2

    velocity = hand_jacobian @ qvel - base_jacobian @ qvel
    return stiffness * error - damping * velocity


@numba.njit(cache=True)
def joint_torques(
    acceleration: np.ndarray,
    is_uncoupled: bool,
    rest_positions: np.ndarray,
    hand_jacobian: np.ndarray,
    mass_matrix: np.ndarray,
    qpos: np.ndarray,
    qvel: np.ndarray,
    qfrc_bias: np.ndarray,
    qpos_addresses: np.ndarray,
    dofs: np.ndarray,
) -> np.ndarray:
    """The torques of an arm's joints that give its hand this `acceleration`, and hold the arm against gravity.

    With `is_uncoupled`, the force and the torque on the hand are each scaled by an inertia of their own. The arrays
    from the Jacobian on are the whole model's, and the last two pick the arm's joints from them.

    Raises:
        LinAlgError: If the arm is at or near a singularity.
    """
    jacobian = _columns(hand_jacobian, dofs)
    mass = _columns(mass_matrix[dofs], dofs)

    mobility = jacobian @ np.linalg.inv(mass) @ jacobian.T
    inertia = np.linalg.inv(mobility)
    condition = abs(np.trace(mobility) * np.trace(inertia))
    if not condition < MAX_CONDITION:
        raise np.linalg.LinAlgError("The arm is near a singularity.")

    if is_uncoupled:
        force = np.linalg.inv(mobility[:3, :3]) @ acceleration[:3]
        torque = np.linalg.inv(mobility[3:, 3:]) @ acceleration[3:]
        wrench = np.concatenate((force, torque))
    else:
        wrench = inertia @ acceleration

    critical_damping = 2 * np.sqrt(POSTURE_STIFFNESS)
    posture_error = rest_positions - qpos[qpos_addresses]
    posture_acceleration = POSTURE_STIFFNESS * posture_error - critical_damping * qvel[dofs]
    posture_wrench = inertia @ (jacobian @ posture_acceleration)  # It is taken away, so that the hand is not moved.
    return jacobian.T @ (wrench - posture_wrench) + mass @ posture_acceleration + qfrc_bias[dofs]


@numba.njit(cache=True)
def set_within(values: np.ndarray, places: np.ndarray, wanted: np.ndarray, ranges: np.ndarray) -> None:
    """Put the `wanted` numbers into these `places` of `values`, each clipped to its row of `ranges`."""
    for index, place in enumerate(places):
        values[place] = np.minimum(np.maximum(wanted[index], ranges[index, 0]), ranges[index, 1])


@numba.njit(cache=True)
def _columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    picked = np.empty((len(matrix), len(columns)))
    for row in range(len(matrix)):
        for place, column in enumerate(columns):
            picked[row, place] = matrix[row, column]
    return picked
