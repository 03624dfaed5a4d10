"""How tall a tower can be, how many blocks the table holds, and what a tall tower keeps the arm from.

Lengths are in metres, in the robot's base frame. `benchmarks/blocksworld.py --limits` checks the limits.
"""

import math

import numpy as np

from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import HOME

MAX_HEIGHT = 0.61
"""The highest that the top of a tower can be, on the best spots of the table."""

STABLE_BLOCKS = {0.04: 14, 0.03: 12, 0.025: 11, 0.02: 10, 0.015: 9, 0.0: 7}
"""The most cubes that stand on each other reliably, by the shortest edge for which that holds.

The simulator's contacts give a little under load, so a taller tower leans more and more.
"""

_TABLE_AREA = 0.2
"""The part of the table that the arm reaches and the front camera sees, in square metres."""
_FINGER_ROOM = 0.039
"""The distance between the faces of neighbours that lets the fingers in."""

_HAND_ABOVE_BLOCK = 0.156
"""From the centre of a block to the base of the gripper that holds it."""
_HEADROOM = 0.03
"""How far the hand must be able to rise after it has let go of a block, besides an edge."""
_STRAIGHTEST_ELBOW = -0.6

_ALONG_FOREARM = np.linspace((1, 0), (0, 1), 5)
"""Points on the forearm, as weights of the elbow's position and the wrist's."""
_ARM_ROOM = 0.105
"""How far the forearm's axis stays from a tower, besides an edge."""
_HOME_FINGERTIPS = kinematics.hand_pose(np.array(HOME))[0] - (0, 0, 0.19)


def most_stable_blocks(edge: float) -> int:
    """How many cubes of this size stand on each other reliably."""
    return next(count for shortest_edge, count in STABLE_BLOCKS.items() if edge >= shortest_edge)


def most_blocks_on_table(edge: float) -> int:
    """How many cubes of this size the arm can put on the table, each by itself."""
    return math.floor(_TABLE_AREA / (edge + _FINGER_ROOM) ** 2)


def longest_edge_for(count: int) -> float:
    """The longest edge of which this many cubes fit on the table."""
    return math.sqrt(_TABLE_AREA / count) - _FINGER_ROOM


def most_blocks_in_reach(edge: float, table_height: float) -> int:
    """How many cubes of this size a tower can have, with its top in the arm's reach."""
    return max(0, math.floor(round((MAX_HEIGHT - table_height) / edge, 6)))


def can_reach(centres: np.ndarray, edge: float) -> np.ndarray:
    """Whether the hand can come straight down onto a block at each of the centres (n, 3), and rise again."""
    joints = kinematics.point_down(centres + np.array([0, 0, _HAND_ABOVE_BLOCK + edge + _HEADROOM]), yaw=0.0)
    return kinematics.within_limits(joints) & (joints[:, kinematics.ELBOW_JOINT] < _STRAIGHTEST_ELBOW)


def is_clear_of_home(tops: np.ndarray, edge: float) -> np.ndarray:
    """Whether the hand at its home pose has room beside each tower, given the centres (n, 3) of their top blocks."""
    offsets = tops - _HOME_FINGERTIPS
    is_lower = offsets[:, 2] < -edge
    return is_lower | (np.hypot(offsets[:, 0], offsets[:, 1]) > _ARM_ROOM + edge)


def obstructs(tops: np.ndarray, centres: np.ndarray, edge: float) -> np.ndarray:
    """(towers, blocks): whether a tower is in the way of the forearm, when the hand comes down onto a block.

    Args:
        tops: (towers, 3) The centre of each tower's top block.
        centres: (blocks, 3) The centres of the blocks.
        edge: The edge length of the cubes.
    """
    joints = kinematics.point_down(centres + np.array([0, 0, _HAND_ABOVE_BLOCK]), yaw=0.0)
    forearm = _ALONG_FOREARM @ kinematics.frames(joints)[:, kinematics.ELBOW_AND_WRIST, :3, 3]  # (blocks, points, 3)

    offsets = forearm - tops[:, None, None]
    offsets[..., 2] = np.maximum(offsets[..., 2], 0)  # Below its top, a tower is a vertical line.
    return (np.linalg.norm(offsets, axis=-1) < _ARM_ROOM + edge).any(axis=-1)
