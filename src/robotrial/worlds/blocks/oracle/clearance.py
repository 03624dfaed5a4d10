"""How far the robot and a cube are from the table and the blocks. A negative gap is a collision.

The hand is modelled by boxes, each given by two opposite corners in the hand's frame, and the forearm by spheres.
"""

from functools import lru_cache

import numpy as np

from robotrial.worlds.blocks.oracle.poses import HAND_FRAME
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.physics import kinematics

_RIGID_BOXES = (
    ((-0.04, -0.032, 0.002), (0.04, 0.032, 0.084)),  # palm
    ((-0.058, 0.062, -0.012), (0.058, 0.098, 0.022)),  # camera case
    ((-0.048, -0.048, -0.155), (0.048, 0.048, 0.036)),  # last link
)

# The finger on the side of positive x. The other is its mirror image.
_OPEN_LINK_BOX = ((0.052, -0.012, 0.057), (0.075, 0.012, 0.116))
_HOLDING_LINK_BOX = ((0.035, -0.012, 0.057), (0.075, 0.012, 0.127))
_OPEN_PAD_INNER_X = 0.038
_OPEN_PAD_OUTER_X = 0.054
_PAD_BASE_Z = 0.12
_SHUT_GAP = 0.011
"""The distance between the pads of a shut hand, for the grippers that close least."""

_FOREARM_SPHERES = np.array([(0, 1), (0.25, 0.75), (0.5, 0.5), (1, 0)])
"""The centre of each sphere, as weights of the elbow's position and the wrist's."""
_FOREARM_RADIUS = 0.085

_CONTACT_GAP = 0.003
"""Two blocks that are nearer than this touch."""


def robot_gaps(
    scene: Snapshot, frames: np.ndarray, holding: bool, sweeping: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """How much room the hand and the forearm have, in each of n configurations of the arm.

    Args:
        scene: The obstacles.
        frames: (n, 8, 4, 4) The configurations, from `kinematics.frames`.
        holding: Whether the fingers are closed on a cube. If not, they are open, or shut if `scene.pushing`.
        sweeping: Whether the open pads also fill the space that they pass through when they close on a cube.

    Returns:
        The gap (n,) to the nearest block, and the gap (n,) to the table.
    """
    if scene.pushing:
        centres, half_sizes = _hand_boxes(_SHUT_GAP, holding=True, sweeping=False)
    else:
        centres, half_sizes = _hand_boxes(scene.edge, holding, sweeping)
    hand_to_blocks, hand_to_table = _box_gaps(scene, frames[:, HAND_FRAME], centres, half_sizes)

    spheres = _FOREARM_SPHERES @ frames[:, kinematics.ELBOW_AND_WRIST, :3, 3]
    distances = np.linalg.norm(spheres[:, :, None] - scene.positions, axis=-1)  # (n, spheres, blocks)
    forearm_to_blocks = distances.min(axis=1) - _FOREARM_RADIUS - scene.edge
    forearm_to_table = spheres[..., 2].min(axis=1) - _FOREARM_RADIUS - scene.table_height

    to_blocks = np.minimum(hand_to_blocks, forearm_to_blocks).min(axis=1, initial=np.inf)
    to_table = np.minimum(hand_to_table, forearm_to_table)
    return to_blocks, to_table


def cube_gaps(scene: Snapshot, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a cube at each of the poses (n, 4, 4): the gap (n, blocks) to each block, and the gap (n,) to the table."""
    return _box_gaps(scene, poses, centres=np.zeros((1, 3)), half_sizes=np.full((1, 3), scene.edge / 2))


def resting_on(scene: Snapshot) -> np.ndarray:
    """(upper, lower): whether one block lies or leans on another. A held block rests on nothing."""
    heights = scene.positions[:, 2]
    contact_gap = _CONTACT_GAP * scene.shrink
    gaps, _ = cube_gaps(scene, scene.poses)
    touching = gaps < contact_gap
    higher = heights[:, None] > heights + contact_gap

    # Two level blocks that touch stand side by side, unless one is a whole level higher.
    level = np.array([scene.is_level(block) for block in scene.blocks])
    both_level = level[:, None] & level
    a_level_higher = heights[:, None] > heights + scene.edge / 2

    rests = touching & higher & (a_level_higher | ~both_level)
    if scene.held is not None:
        rests[scene.held] = False
    return rests


@lru_cache(maxsize=1024)
def _hand_boxes(edge: float, holding: bool, sweeping: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centres and the half sizes (boxes, 3) of the hand's boxes."""
    if holding:
        inner_x = edge / 2
        outer_x = edge / 2 + kinematics.PAD_THICKNESS
        link = _HOLDING_LINK_BOX
    else:
        inner_x = edge / 2 if sweeping else _OPEN_PAD_INNER_X
        outer_x = _OPEN_PAD_OUTER_X
        link = _OPEN_LINK_BOX

    # The open pads reach as far down as they will when they close.
    tip_z = float(kinematics.pad_depth(kinematics.finger_angle(edge))) + kinematics.PAD_HALF_LENGTH
    pad = ((inner_x, -kinematics.PAD_HALF_WIDTH, _PAD_BASE_Z), (outer_x, kinematics.PAD_HALF_WIDTH, tip_z))
    finger = np.array([pad, link])
    mirrored_finger = finger * (-1, 1, 1)

    corners = np.concatenate([_RIGID_BOXES, finger, mirrored_finger])
    return corners.mean(axis=1), np.abs(corners[:, 1] - corners[:, 0]) / 2


def _box_gaps(
    scene: Snapshot, poses: np.ndarray, centres: np.ndarray, half_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How much room a rigid body made of boxes has, at each of n poses.

    Gaps are measured along the face normals of a box and of a block, which never overstates them.

    Args:
        scene: The obstacles.
        poses: (n, 4, 4) The poses of the body.
        centres: (boxes, 3) The centres of its boxes, in its own frame.
        half_sizes: (boxes, 3) Their half sizes, along its own axes.

    Returns:
        The gap (n, blocks) to each block, and the gap (n,) to the table.
    """
    axes = poses[:, :3, :3]
    origins = poses[:, :3, 3]
    half_edge = scene.edge / 2

    # The blocks in the body's frame.
    block_axes = axes.swapaxes(1, 2)[:, None] @ scene.poses[:, :3, :3]  # (n, blocks, 3, 3)
    block_positions = (scene.positions - origins[:, None]) @ axes
    offsets = block_positions[:, :, None] - centres  # (n, blocks, boxes, 3)

    alignment = np.abs(block_axes)
    gaps_along_body = np.abs(offsets) - half_sizes - half_edge * alignment.sum(axis=-1)[:, :, None]
    gaps_along_block = np.abs(offsets @ block_axes) - half_edge - half_sizes @ alignment
    gaps_by_box = np.maximum(gaps_along_body, gaps_along_block).max(axis=-1)

    up = axes[:, 2]  # The vertical, in the body's frame.
    box_bottoms = up @ centres.T - np.abs(up) @ half_sizes.T
    lowest_point = origins[:, 2] + box_bottoms.min(axis=1)
    return gaps_by_box.min(axis=-1), lowest_point - scene.table_height
