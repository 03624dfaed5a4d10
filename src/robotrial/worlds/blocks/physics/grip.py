"""Whether the fingers hold on to something. Their angle cannot tell: around a wide cube they hardly close."""

import numpy as np

from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import rotation

_CONTACT_DISTANCE = 0.0015
"""A block within this many metres of the inner face of a pad touches it."""
_FACE_HALF_SIZE = np.array([_CONTACT_DISTANCE, kinematics.PAD_HALF_WIDTH, kinematics.PAD_HALF_LENGTH])
"""The inner face of a pad as a thin box, along the hand's axes."""
_FACE_RADIUS = np.linalg.norm(_FACE_HALF_SIZE)
_PAD_SIDES = np.array([-1, 1])


def is_gripping(
    hand_pose: tuple[np.ndarray, np.ndarray],
    finger: np.ndarray,
    block_pos: np.ndarray,
    block_quat: np.ndarray,
    edge: np.ndarray,
) -> np.ndarray:
    """For each slot, whether the inner faces of both pads touch a block.

    That covers a cube that is held by its edges or corners, and two that are held side by side.

    Args:
        hand_pose: The position (slots, 3) and the rotation matrix (slots, 3, 3) of the gripper's base.
        finger: (slots,) The angle of the finger joint.
        block_pos: (slots, blocks, 3)
        block_quat: (slots, blocks, 4)
        edge: (slots,) The edge length of the cubes.
    """
    hand_position, hand_axes = hand_pose
    between_pads = hand_position + kinematics.pad_depth(finger)[:, None] * hand_axes[:, :, 2]
    to_face = kinematics.finger_gap(finger)[:, None] / 2 * hand_axes[:, :, 0]
    face_centres = between_pads[:, None] + _PAD_SIDES[:, None] * to_face[:, None]
    offsets = block_pos[:, None] - face_centres[:, :, None]  # (slots, pads, blocks, 3)

    # Bounding spheres rule out most pairs cheaply, and with them every slot in which one pad is near nothing.
    cube_radius = np.sqrt(3) / 2 * edge
    reach = _FACE_RADIUS + cube_radius
    near = np.square(offsets).sum(axis=-1) < np.square(reach)[:, None, None]
    near &= _at_both_pads(near)[:, None, None]

    touching = np.zeros(near.shape, dtype=bool)
    if near.any():
        slots, _, blocks = np.nonzero(near)
        block_axes = rotation(block_quat[slots, blocks]).as_matrix()
        touching[near] = _overlaps_face(offsets[near], hand_axes[slots], block_axes, edge[slots])
    return _at_both_pads(touching)


def _at_both_pads(flags: np.ndarray) -> np.ndarray:
    """For flags of shape (slots, pads, blocks): whether each pad of a slot has a block that is flagged."""
    pad_has_block = np.any(flags, axis=2)
    return np.all(pad_has_block, axis=1)


def _overlaps_face(offsets: np.ndarray, hand_axes: np.ndarray, block_axes: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """For pairs of a pad's face and a cube, whether no face normal of either separates the two."""
    half_edge = edge[:, None] / 2
    alignment = np.abs(hand_axes.swapaxes(1, 2) @ block_axes)

    distances_along_pad = np.abs(offsets[:, None] @ hand_axes)[:, 0]
    gaps_along_pad = distances_along_pad - _FACE_HALF_SIZE - half_edge * alignment.sum(axis=2)
    distances_along_cube = np.abs(offsets[:, None] @ block_axes)[:, 0]
    gaps_along_cube = distances_along_cube - half_edge - _FACE_HALF_SIZE @ alignment
    return np.maximum(gaps_along_pad, gaps_along_cube).max(axis=1) <= 0
