"""Places on the table where a block can be put down."""

from itertools import product

import numpy as np

from robotrial.worlds.blocks import reach
from robotrial.worlds.blocks.episodes.in_view import is_in_view
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.workcell import FRONT_CAMERA, TABLE_HALF_SIZE

ROOM = 0.13
"""The distance between the centres of blocks that is enough for the open gripper at any yaw."""
_TURNING_ROOM = 0.17
"""The distance that is enough for the tilted hand of a flip."""

_GRID = np.array(list(product(np.linspace(-0.13, 0.17, 16), np.linspace(-0.3, 0.3, 31), [0])))
"""(n, 3) The spots, as offsets from the table's centre. All are within reach, and in the front camera's view."""
_WIDE_GRID = np.array(list(product(np.linspace(-0.21, 0.25, 24), np.linspace(-0.36, 0.36, 37), [0])))
"""(n, 3) The spots for a crowded table. Not all are within reach or in view."""

_EASY_RADIUS = 0.62
"""The arm reaches this far from its base without stretching."""
_TURNING_RADIUS = 0.5
"""At this distance from the base, the hand can tilt both towards the robot and away from it."""

# A spot's score is its room in metres, less these costs.
_TRAVEL_COST = 0.02  # For each metre from where the block is.
_STRETCH_COST = 0.3  # For each metre beyond `_EASY_RADIUS`.
_TURNING_COST = 0.5  # For each metre off `_TURNING_RADIUS`.
_OFF_TABLE_COST = 1.0


def free_spots(
    scene: Snapshot,
    block: int,
    for_turning: bool = False,
    reserved: np.ndarray | None = None,
    footprint: np.ndarray | None = None,
    is_crowded: bool = False,
) -> np.ndarray:
    """Rank the spots on the table for a block: the roomiest first, and of those the nearest.

    Args:
        scene: The present state.
        block: The block that is to be put down.
        for_turning: Whether it is to be flipped or rotated there.
        reserved: (n, 3) Further positions to keep away from, besides the other blocks.
        footprint: (n, 3) The offsets of the blocks that are to stand beside it, which need room too.
        is_crowded: Whether to look beyond the middle of the table, as far as the arm reaches and the camera sees.

    Returns:
        (spots, 3) Positions for the block's centre. Bad spots are listed too, but last.
        With `is_crowded` there may be none, as on a table that is too high for the camera.
    """
    middle = np.append(scene.episode.table_top[:2], scene.standing_height)
    spots = _GRID + middle
    if is_crowded:
        spots = _WIDE_GRID + middle
        spots = spots[reach.can_reach(spots, scene.edge) & is_in_view(spots, scene.edge, FRONT_CAMERA)]

    taken = scene.without(block).positions
    if reserved is not None:
        taken = np.vstack([taken, reserved])
    offsets = np.zeros((1, 3))
    if footprint is not None:
        offsets = np.vstack([offsets, footprint])
    places = spots[:, None] + offsets  # (spots, the block and its neighbours, 3)

    distances = np.linalg.norm(places[:, :, None, :2] - taken[:, :2], axis=-1)
    enough_room = _TURNING_ROOM if for_turning else ROOM
    room = distances.min(axis=(1, 2), initial=enough_room)

    travel = np.linalg.norm(spots - scene.positions[block], axis=1)
    radii = np.linalg.norm(places[..., :2], axis=-1)
    stretch = np.maximum(0, radii - _EASY_RADIUS).max(axis=1)
    off_table_cost = np.where(is_over_table(scene, places).all(axis=1), 0.0, _OFF_TABLE_COST)

    scores = room - _TRAVEL_COST * travel
    stretch_cost = 0 if is_crowded else _STRETCH_COST
    scores -= stretch_cost * stretch + off_table_cost
    if for_turning:
        scores -= _TURNING_COST * np.abs(radii[:, 0] - _TURNING_RADIUS)
    return spots[np.argsort(-scores, kind="stable")]


def is_over_table(scene: Snapshot, positions: np.ndarray) -> np.ndarray:
    """Whether a block at each of the positions (..., 3) has the table under all of it."""
    from_centre = np.abs(positions - scene.episode.table_top)[..., :2]
    limits = np.subtract(TABLE_HALF_SIZE, scene.edge / 2)
    return (from_centre <= limits).all(axis=-1)
