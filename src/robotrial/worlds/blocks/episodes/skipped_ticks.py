"""Finding the control steps that a recording has left out. ToyBlocks' data generation skips some between its skills."""

import numpy as np

from robotrial.worlds.blocks.workcell import CONTROL_HZ

# ToyBlocks' thresholds.
_SAME_TARGET_RAD = 1e-5
_LEAST_TRAVEL_RAD = 1e-3
"""If the velocities account for less motion than this, the ratio is too noisy to go by."""
_LEAST_RATIO = 1.6
_MOST_TICKS = 2


def find_skipped_ticks(
    joints: np.ndarray, velocities: np.ndarray, targets: np.ndarray, modes: np.ndarray
) -> np.ndarray:
    """For how many unrecorded steps each action went on before the next row was written.

    A row came late if the arm has moved much further than its velocities allow in one step. That is only trusted
    while the target stands still, from the row before the action to the row after it, and the gains do not switch.

    Args:
        joints: (steps, 7): the arm's angles before each action.
        velocities: (steps, 7): its velocities then. Where they are NaN, no tick is found.
        targets: (steps, 7): the actions' joint targets.
        modes: (steps,): the gains that they ask for.

    Returns:
        (steps,): the number of ticks.
    """
    travel = np.linalg.norm(np.diff(joints, axis=0), axis=1)
    mean_velocities = (velocities[:-1] + velocities[1:]) / 2
    travel_of_one_step = np.linalg.norm(mean_velocities, axis=1) / CONTROL_HZ

    keeps_target = np.abs(np.diff(targets, axis=0)).max(axis=1) <= _SAME_TARGET_RAD
    is_steady = keeps_target & (np.diff(modes) == 0)
    is_steady[1:] &= keeps_target[:-1]
    is_steady[:1] = False  # No earlier row shows the first target.

    is_trusted = is_steady & (travel_of_one_step >= _LEAST_TRAVEL_RAD) & np.isfinite(travel)
    (late,) = np.nonzero(is_trusted & (travel >= _LEAST_RATIO * travel_of_one_step))
    steps_taken = np.round(travel[late] / travel_of_one_step[late])

    ticks = np.zeros(len(targets), dtype=int)
    ticks[late] = np.minimum(steps_taken - 1, _MOST_TICKS)
    return ticks
