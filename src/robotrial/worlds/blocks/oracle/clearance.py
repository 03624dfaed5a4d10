"""How much room the open gripper has when it comes straight down between blocks."""

import numpy as np

from robotrial.episodes.blocks.setup import rotation

_PARTS = np.array(
    [
        (0.0, 0.0, 0.054, 0.011, 0.175),  # pads
        (0.0, 0.0, 0.077, 0.012, 0.125),  # linkage
        (0.0, 0.0, 0.043, 0.043, 0.084),  # palm
        (0.0, 0.08, 0.058, 0.018, 0.023),  # camera
    ]
)
"""Boxes in the hand's frame: centre x and y, half sizes in x and y, and how far each reaches along z."""
_SIDE = np.linspace(-0.5, 0.5, 5)
_OUTLINE = np.array([(a, b) for a in _SIDE for b in _SIDE])


def yaw_of(quaternions: np.ndarray) -> np.ndarray:
    """The turn of cubes about the vertical, within a quarter turn: from -pi/4 to pi/4."""
    axes = rotation(quaternions).as_matrix()
    level = np.take_along_axis(axes, np.abs(axes[:, 2:]).argmin(axis=2, keepdims=True), axis=2)[..., 0]
    return (np.arctan2(level[:, 1], level[:, 0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4


def turn(points: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """(..., 2) points turned about the vertical."""
    x, y, cos, sin = points[..., 0], points[..., 1], np.cos(yaw), np.sin(yaw)
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def clearance(hand: np.ndarray, yaw: float, positions: np.ndarray, yaws: np.ndarray, edge: float) -> float:
    """The least horizontal distance to the cubes at `positions`. It is negative if the gripper would hit one."""
    points = turn(positions[:, None, :2] + turn(edge * _OUTLINE, yaws[:, None]) - hand[:2], -yaw)
    local = -points[..., ::-1]  # At a yaw of 0 the hand's x is the base's -y, and its y the base's -x.
    gaps = (np.abs(local[:, :, None] - _PARTS[:, :2]) - _PARTS[:, 2:4]).max(axis=-1).min(axis=1)
    in_reach = positions[:, 2:] + edge / 2 > hand[2] - _PARTS[:, 4] + 0.004
    return float(gaps[in_reach].min(initial=np.inf))
