"""Places on the table where a block can be put down."""

from itertools import product

import numpy as np

from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.workcell import TABLE_HALF_SIZE

ROOM = 0.13
"""Between the centres of blocks: enough for the open gripper at any yaw."""

_GRID = np.array(list(product(np.linspace(-0.13, 0.17, 16), np.linspace(-0.3, 0.3, 31), [0])))
"""From the table's centre: within reach, and in the front camera's view."""
_TURNING_ROOM = 0.17
_TURNING_RADIUS = 0.5
"""From the robot's base. Here the hand can tilt both towards the robot and away from it."""
_EASY_RADIUS = 0.62


def free_spots(
    scene: Snapshot,
    block: int,
    for_turning: bool = False,
    reserved: np.ndarray | None = None,
    footprint: np.ndarray | None = None,
) -> np.ndarray:
    """Centres for a block: the roomiest first, and of those the nearest.

    Args:
        reserved: Further positions to keep away from.
        footprint: The offsets of the blocks that are to stand beside it, which need room too.
    """
    spots = _GRID + np.append(scene.episode.table_top[:2], scene.standing_height)
    taken = np.vstack([scene.without(block).positions, *([] if reserved is None else [reserved])])
    places = spots[:, None] + np.vstack([np.zeros(3), *([] if footprint is None else [footprint])])
    distances = np.linalg.norm(places[:, :, None, :2] - taken[:, :2], axis=-1)
    score = distances.min(axis=(1, 2), initial=_TURNING_ROOM if for_turning else ROOM)
    radius = np.linalg.norm(places[..., :2], axis=-1)
    score -= 0.02 * np.linalg.norm(spots - scene.positions[block], axis=1)
    score -= 0.3 * np.maximum(0, radius - _EASY_RADIUS).max(axis=1) + ~is_over_table(scene, places).all(axis=1)
    if for_turning:
        score -= 0.5 * np.abs(radius[:, 0] - _TURNING_RADIUS)
    return spots[np.argsort(-score, kind="stable")]


def is_over_table(scene: Snapshot, positions: np.ndarray) -> np.ndarray:
    """Whether a block there has the table under all of it."""
    offsets = np.abs(positions - scene.episode.table_top)[..., :2]
    return (offsets <= np.subtract(TABLE_HALF_SIZE, scene.edge / 2)).all(axis=-1)
