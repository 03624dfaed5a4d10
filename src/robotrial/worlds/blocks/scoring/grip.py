"""Whether the fingers hold on to something. Their angle cannot tell: around a wide cube they hardly close."""

import numpy as np

from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import rotation

_CONTACT = 0.0015
"""A block this near to the inner face of a pad touches it."""
_FACE_HALF_SIZE = np.array([_CONTACT, kinematics.PAD_HALF_WIDTH, kinematics.PAD_HALF_LENGTH])
_FACE_RADIUS = np.linalg.norm(_FACE_HALF_SIZE)
_SIDES = np.array([-1, 1])


def is_gripping(
    hand_pose: tuple[np.ndarray, np.ndarray],
    finger: np.ndarray,
    block_pos: np.ndarray,
    block_quat: np.ndarray,
    edge: np.ndarray,
) -> np.ndarray:
    """For each slot, whether the inner faces of both pads touch a block. The arrays are those of `BlocksState`.

    That covers a cube that is held by its edges or corners, and two that are held side by side.
    """
    position, axes = hand_pose
    middle = position + kinematics.pad_depth(finger)[:, None] * axes[:, :, 2]
    to_face = kinematics.finger_gap(finger)[:, None] / 2 * axes[:, :, 0]
    faces = middle[:, None] + _SIDES[:, None] * to_face[:, None]
    offsets = block_pos[:, None] - faces[:, :, None]
    reach = _FACE_RADIUS + np.sqrt(3) / 2 * edge
    near = np.square(offsets).sum(axis=-1) < np.square(reach)[:, None, None]
    near &= near.any(axis=2).all(axis=1)[:, None, None]

    touching = np.zeros(near.shape, dtype=bool)
    if near.any():
        slot, _, block = np.nonzero(near)
        block_axes = rotation(block_quat[slot, block]).as_matrix()
        touching[near] = _overlaps_face(offsets[near], axes[slot], block_axes, edge[slot])
    return np.all(np.any(touching, axis=2), axis=1)


def _overlaps_face(offsets: np.ndarray, hand_axes: np.ndarray, block_axes: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """Whether no face normal of the pad or of the cube separates the two."""
    half_edge = edge[:, None] / 2
    spread = np.abs(hand_axes.swapaxes(1, 2) @ block_axes)
    along_pad = np.abs(offsets[:, None] @ hand_axes)[:, 0] - _FACE_HALF_SIZE - half_edge * spread.sum(axis=2)
    along_cube = np.abs(offsets[:, None] @ block_axes)[:, 0] - half_edge - _FACE_HALF_SIZE @ spread
    return np.maximum(along_pad, along_cube).max(axis=1) <= 0
