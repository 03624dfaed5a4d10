"""Conversions of rotations that SciPy makes in another way than the checkpoints expect."""

import numpy as np


def axis_angle(quaternions: np.ndarray) -> np.ndarray:
    """Turn (B, 4) xyzw quaternions into (B, 3) rotation vectors, with angles up to 2 pi.

    The hand is near half a turn, where SciPy's shortest rotation would flip its sign.
    """
    vectors, half_cosines = np.split(quaternions.astype(np.float64), [3], axis=1)
    half_sines = np.linalg.norm(vectors, axis=1, keepdims=True)
    half_angles = np.arctan2(half_sines, half_cosines)
    nonzero_half_sines = np.where(half_sines > 0, half_sines, 1)
    return vectors * 2 * half_angles / nonzero_half_sines
