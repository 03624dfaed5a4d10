"""Telling from a dataset's columns when the gripper was told to close. Most have 1 for closed, but not all."""

import numpy as np

ANGLE_CLOSED_ABOVE_RAD = 0.3
_ANGLE_OPEN_UP_TO_RAD = 0.1
"""An angle between the two says nothing, as a run can close its gripper to it."""
_TARGET_CLOSED_ABOVE = 0.01
_INVERTED_SHARE = 0.9
"""If the finger's raw angle contradicts the gripper's target in more than this share of rows, 1 stands for open."""


def closed_rows(targets: np.ndarray, raw_angles: np.ndarray, is_valid: np.ndarray) -> tuple[np.ndarray, bool]:
    """Whether each row of an episode closes the gripper, and whether its dataset has 1 for open.

    Args:
        targets: The column `action.gripper_position`.
        raw_angles: The column `action.gripper_raw`. NaN says nothing.
        is_valid: Whether each row has an action.
    """
    is_closed = targets > _TARGET_CLOSED_ABOVE
    looks_open = raw_angles <= _ANGLE_OPEN_UP_TO_RAD
    looks_closed = raw_angles > ANGLE_CLOSED_ABOVE_RAD
    is_contradicted = np.where(is_closed, looks_open, looks_closed)

    if np.count_nonzero(is_contradicted & is_valid) > _INVERTED_SHARE * np.count_nonzero(is_valid):
        return targets < 0.5, True
    return is_closed, False
