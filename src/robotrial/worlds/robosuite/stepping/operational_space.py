"""The torques of an operational space controller (Khatib, 1987), compiled by Numba, which robosuite depends on.

The matrices are so small that a call to LAPACK or BLAS would take longer than its arithmetic, so that is spelled out.
"""

from typing import Any

import numba
import numpy as np

POSTURE_STIFFNESS = 10.0
"""The gain with which robosuite pulls the joints to their rest positions, in the null space of the hand's pose."""
MAX_CONDITION = 1e7
"""Beyond this condition number an arm counts as singular: an inverse and a pseudo-inverse may then differ."""


def arm_type(num_joints: int) -> np.dtype:
    """The type of the record that describes an arm and its goal. One record passes faster than many arrays."""
    return np.dtype(
        [
            ("hand_site", np.int64),
            ("goal_site", np.int64),  # The site in whose frame the goal is given, or -1 for the world.
            ("goal_position", np.float64, 3),
            ("goal_orientation", np.float64, (3, 3)),
            ("stiffness", np.float64, 6),
            ("damping", np.float64, 6),
            ("is_uncoupled", np.int64),  # Whether force and torque are each scaled by an inertia of their own.
            ("rest_positions", np.float64, num_joints),
            ("qpos_addresses", np.int64, num_joints),
            ("dofs", np.int64, num_joints),
            ("actuators", np.int64, num_joints),
            ("torque_ranges", np.float64, (num_joints, 2)),
        ]
    )


@numba.njit(cache=True, error_model="numpy")
def set_torques(
    arms: np.ndarray,
    jacobians: np.ndarray,
    mass_matrix: np.ndarray,
    site_xpos: np.ndarray,
    site_xmat: np.ndarray,
    qpos: np.ndarray,
    qvel: np.ndarray,
    qfrc_bias: np.ndarray,
    ctrl: np.ndarray,
) -> bool:
    """Write an arm's torques into `ctrl`. Returns false, and writes nothing, if the arm is near a singularity.

    `arms` holds one record of `arm_type`. `jacobians` is (2, 6, nv): the hand's, and that of the base, relative to
    which the hand's velocity is damped. The other arrays are MuJoCo's, of the whole model.
    """
    arm = arms[0]
    dofs = arm.dofs
    jacobian = _columns(jacobians[0], dofs)
    mass = _columns(mass_matrix[dofs], dofs)

    mobility = _product(_product(jacobian, _inverse(mass)), jacobian.T)
    inertia = _inverse(mobility)
    condition = abs(np.trace(mobility) * np.trace(inertia))
    if not condition < MAX_CONDITION:
        return False

    velocity = _apply(jacobians[0], qvel) - _apply(jacobians[1], qvel)
    acceleration = arm.stiffness * _pose_error(arm, site_xpos, site_xmat) - arm.damping * velocity
    if arm.is_uncoupled:
        force = _apply(_inverse(mobility[:3, :3]), acceleration[:3])
        torque = _apply(_inverse(mobility[3:, 3:]), acceleration[3:])
        wrench = np.concatenate((force, torque))
    else:
        wrench = _apply(inertia, acceleration)

    critical_damping = 2 * np.sqrt(POSTURE_STIFFNESS)
    posture_error = arm.rest_positions - qpos[arm.qpos_addresses]
    posture_acceleration = POSTURE_STIFFNESS * posture_error - critical_damping * qvel[dofs]
    posture_wrench = _apply(inertia, _apply(jacobian, posture_acceleration))  # The hand is to feel none of it.

    torques = _apply(jacobian.T, wrench - posture_wrench) + _apply(mass, posture_acceleration) + qfrc_bias[dofs]
    for joint, actuator in enumerate(arm.actuators):
        low, high = arm.torque_ranges[joint]
        ctrl[actuator] = np.minimum(np.maximum(torques[joint], low), high)
    return True


@numba.njit(cache=True)
def _pose_error(arm: Any, site_xpos: np.ndarray, site_xmat: np.ndarray) -> np.ndarray:
    """(6,): the shift and the turn from the hand to its goal."""
    position = arm.goal_position.copy()
    orientation = arm.goal_orientation.copy()
    if arm.goal_site >= 0:
        frame = site_xmat[arm.goal_site].reshape(3, 3)
        position = site_xpos[arm.goal_site] + _apply(frame, position)
        orientation = _product(frame, orientation)
    turn = _product(orientation, site_xmat[arm.hand_site].reshape(3, 3).T)

    error = np.empty(6)
    for axis in range(3):
        following = (axis + 1) % 3
        preceding = (axis + 2) % 3
        error[axis] = position[axis] - site_xpos[arm.hand_site, axis]
        error[3 + axis] = (turn[preceding, following] - turn[following, preceding]) / 2
    return error


@numba.njit(cache=True)
def _columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    picked = np.empty((len(matrix), len(columns)))
    for row in range(len(matrix)):
        for place, column in enumerate(columns):
            picked[row, place] = matrix[row, column]
    return picked


@numba.njit(cache=True)
def _apply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    result = np.zeros(len(matrix))
    for row in range(len(matrix)):
        for column in range(len(vector)):
            result[row] += matrix[row, column] * vector[column]
    return result


@numba.njit(cache=True)
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    result = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        for inner in range(len(right)):
            for column in range(right.shape[1]):
                result[row, column] += left[row, inner] * right[inner, column]
    return result


@numba.njit(cache=True, error_model="numpy")
def _inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a positive definite matrix, by Gauss-Jordan elimination. Such a matrix needs no pivoting."""
    size = len(matrix)
    result = matrix.copy()
    for pivot in range(size):
        scale = 1 / result[pivot, pivot]
        result[pivot, pivot] = 1
        for column in range(size):
            result[pivot, column] *= scale

        for row in range(size):
            if row != pivot:
                factor = result[row, pivot]
                result[row, pivot] = 0
                for column in range(size):
                    result[row, column] -= factor * result[pivot, column]
    return result
