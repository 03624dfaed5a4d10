"""How far the robot and a cube are from the table and the blocks. A negative gap is a collision."""

from functools import lru_cache

import numpy as np

from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.physics import kinematics

_RIGID_PARTS = (
    ((-0.04, -0.032, 0.002), (0.04, 0.032, 0.084)),  # palm
    ((-0.058, 0.062, -0.012), (0.058, 0.098, 0.022)),  # camera case
    ((-0.048, -0.048, -0.155), (0.048, 0.048, 0.036)),  # last link
)
"""Boxes in the hand's frame, by two corners."""
_ARM_SPHERES = np.array([(0, 1), (0.25, 0.75), (0.5, 0.5), (1, 0)])
"""Along the forearm, as shares of the elbow's position and the wrist's."""
_ARM_RADIUS = 0.085
_CONTACT = 0.003


def robot_gaps(
    scene: Snapshot, frames: np.ndarray, holding: bool, sweeping: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """For each arm in `frames`, the gap to the blocks and the gap to the table.

    With `sweeping`, the open pads also fill the space that they pass through when they close on a cube.
    """
    to_blocks, to_table = _box_gaps(scene, frames[:, 7], *_hand_boxes(scene.edge, holding, sweeping))
    spheres = _ARM_SPHERES @ frames[:, 3:5, :3, 3]
    from_arm = np.linalg.norm(spheres[:, :, None] - scene.positions, axis=-1).min(axis=1) - _ARM_RADIUS - scene.edge
    over_table = spheres[..., 2].min(axis=1) - _ARM_RADIUS - scene.episode.table_top[2]
    return np.minimum(to_blocks, from_arm).min(axis=1, initial=np.inf), np.minimum(to_table, over_table)


def cube_gaps(scene: Snapshot, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a cube at each pose, the gap (n, blocks) to each block and the gap to the table."""
    return _box_gaps(scene, poses, np.zeros((1, 3)), np.full((1, 3), scene.edge / 2))


def resting_on(scene: Snapshot) -> np.ndarray:
    """(upper, lower): whether one block lies or leans on another."""
    heights = scene.positions[:, 2]
    contact = _CONTACT * scene.shrink
    rests = (cube_gaps(scene, scene.poses)[0] < contact) & (heights[:, None] > heights + contact)
    level = np.array([scene.is_level(block) for block in range(len(heights))])
    rests &= ~(level[:, None] & level) | (heights[:, None] > heights + scene.edge / 2)
    if scene.held is not None:
        rests[scene.held] = False
    return rests


@lru_cache(maxsize=1024)
def _hand_boxes(edge: float, holding: bool, sweeping: bool) -> tuple[np.ndarray, np.ndarray]:
    """Centres and half sizes. The open pads reach as far down as they will when they close."""
    tip = float(kinematics.pad_depth(kinematics.finger_angle(edge))) + kinematics.PAD_HALF_LENGTH
    inner = edge / 2 if holding or sweeping else 0.038
    outer = edge / 2 + 0.011 if holding else 0.054
    pad = ((inner, -kinematics.PAD_HALF_WIDTH, 0.12), (outer, kinematics.PAD_HALF_WIDTH, tip))
    link = (
        ((0.035, -0.012, 0.057), (0.075, 0.012, 0.127)) if holding else ((0.052, -0.012, 0.057), (0.075, 0.012, 0.116))
    )
    finger = np.array([pad, link])
    corners = np.concatenate([_RIGID_PARTS, finger, finger * (-1, 1, 1)])
    return corners.mean(axis=1), np.abs(corners[:, 1] - corners[:, 0]) / 2


def _box_gaps(
    scene: Snapshot, poses: np.ndarray, centres: np.ndarray, halves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Along the face normals of both boxes, which never overstates a gap."""
    axes, origins, half = poses[:, :3, :3], poses[:, :3, 3], scene.edge / 2
    relative = axes.swapaxes(1, 2)[:, None] @ scene.poses[:, :3, :3]
    offsets, spread = ((scene.positions - origins[:, None]) @ axes)[:, :, None] - centres, np.abs(relative)
    along_own = np.abs(offsets) - halves - half * spread.sum(axis=-1)[:, :, None]
    along_theirs = np.abs(offsets @ relative) - half - halves @ spread
    lowest = origins[:, 2] + (axes[:, 2] @ centres.T - np.abs(axes[:, 2]) @ halves.T).min(axis=1)
    return np.maximum(along_own, along_theirs).max(axis=-1).min(axis=-1), lowest - scene.episode.table_top[2]
