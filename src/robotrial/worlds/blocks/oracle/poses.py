"""Poses as 4 x 4 matrices. `pose[:3, :3]` has the axes as its columns, and `pose[:3, 3]` is the position."""

import numpy as np

from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import ARM_JOINTS

HAND_FRAME = ARM_JOINTS
"""The index of the gripper's base among the poses of `kinematics.frames`."""


def poses_of(positions: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The poses (..., 4, 4) for positions (..., 3) and rotation matrices (..., 3, 3), which are broadcast."""
    batch_shape = np.broadcast_shapes(positions.shape[:-1], axes.shape[:-2])
    poses = np.zeros((*batch_shape, 4, 4))
    poses[..., :3, :3] = axes
    poses[..., :3, 3] = positions
    poses[..., 3, 3] = 1
    return poses


def hand_poses(joints: np.ndarray) -> np.ndarray:
    """The poses (n, 4, 4) of the gripper's base for joints (n, 7). The fingers point along z and open along x."""
    return kinematics.frames(joints)[:, HAND_FRAME]
