"""The geometry of the ten predicates, with ToyBlocks' tolerances.

Lengths are in metres, between the centres of blocks. The tolerances are for cubes of 3 to 5 cm. The offsets of other
cubes are first scaled to the nearest of those sizes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.workcell import ORIENTATION_QUATERNIONS, TABLE_HALF_SIZE

_ON_SLACK = 0.02
"""How far a block may be off the centre of the one below, along x and along y."""
_ON_MAX_EDGES = 1.5
"""How many edges it may be above that one. ToyBlocks allows 6 cm, which spans two levels of 3 cm cubes."""
_ON_TABLE_SLACK = 0.02
"""How far a block's lowest corner may be from the table's top, and its centre past the table's rim."""
_MAX_TILT = np.radians(5)
"""How far a block may lean and still have an orientation."""

_OBSTRUCTION_RADIUS = 0.1
"""A block this near is in the way of the hand."""
_SAME_LEVEL = 0.02
"""The greatest difference in height for `pick_obstructs` and `next_to`."""
_NEXT_TO_SLACK = 0.03
"""How far the distance of two blocks that are `next_to` each other may differ from one edge."""
_MAX_SIDEWAYS = 0.04
"""How far two neighbours may be out of line."""


class _Side(NamedTuple):
    """Where a block must stand to be on one side of another."""

    axis: int
    """0 for x, 1 for y."""
    sign: int
    """The direction along that axis."""
    distance: float
    slack: float
    max_height: float
    adds_edge: bool = False
    """Whether `distance` is between the faces, and not between the centres."""


_SIDES = {
    "on_left": _Side(axis=1, sign=1, distance=0.065, slack=0.01, max_height=0.01),
    "on_right": _Side(axis=1, sign=-1, distance=0.005, slack=0.03, max_height=0.02, adds_edge=True),
    "on_front": _Side(axis=0, sign=1, distance=0.05, slack=0.01, max_height=0.01),
    "on_back": _Side(axis=0, sign=-1, distance=0.065, slack=0.01, max_height=0.01),
}


@dataclass(frozen=True)
class Predicates:
    """Evaluates the predicates of goals, under the tolerances that a run can choose."""

    yaw_tolerance_deg: float = 40.0
    """How far a block may be turned from the orientation that `ori_of` names."""
    strict_sides: bool = False
    """Whether `on_left` and its kin check the side. In ToyBlocks, they check only the distance along the axis."""
    table_half_size: tuple[float, ...] = TABLE_HALF_SIZE
    """Half of the table's extent along x and y."""

    def holds(
        self, state: BlocksState, name: str, slot: np.ndarray, subject: np.ndarray, other: np.ndarray
    ) -> np.ndarray:
        """Whether `(name subject other)` holds, for each entry of the three index arrays.

        Args:
            state: The state of all slots.
            name: The predicate.
            slot: (n,) The slot to look at.
            subject: (n,) The block that is the first argument.
            other: (n,) The second block, or the orientation for `ori_of`. The other predicates ignore it.
        """
        if name == "ori_of":
            return self._has_orientation(state.block_quat[slot, subject], other)

        position = state.block_pos[slot, subject]
        edge = state.edge[slot]
        if name == "on_table":
            return self._is_on_table(position - state.table_top[slot], state.block_quat[slot, subject], edge)
        if name == "clear":
            covering = is_on(state.block_pos[slot] - position[:, None], edge[:, None])
            return ~np.any(covering, axis=1)

        offset = position - state.block_pos[slot, other]
        if name == "on":
            return is_on(offset, edge)
        return self.beside(name, offset, edge)

    def beside(self, name: str, offset: np.ndarray, edge: np.ndarray | float) -> np.ndarray:
        """Whether a predicate that relates two blocks at one height holds, for each of n pairs.

        Args:
            name: One of `domain.BESIDE`.
            offset: (n, 3) From the second block to the first.
            edge: The edge length of the cubes, for all pairs or for each.
        """
        height = np.abs(offset[:, 2]) / sizes.shrink(edge)
        scale = sizes.scale(edge)
        if name == "pick_obstructs":
            radius = _OBSTRUCTION_RADIUS * np.maximum(scale, 1)  # The hand needs the same room around a small cube.
            return (np.hypot(offset[:, 0], offset[:, 1]) <= radius) & (height <= _SAME_LEVEL)

        scaled_offset = offset[:, :2] / scale[..., None]
        scaled_edge = edge / scale
        if name == "next_to":
            return _is_adjacent(scaled_offset, scaled_edge) & (height <= _SAME_LEVEL)

        side = _SIDES[name]
        return self._is_at_side(side, scaled_offset, scaled_edge) & (height <= side.max_height)

    def _is_at_side(self, side: _Side, offset: np.ndarray, edge: np.ndarray) -> np.ndarray:
        """Whether horizontal offsets (n, 2) lie in the rectangle that belongs to a side."""
        separation = side.sign * offset[:, side.axis]
        if not self.strict_sides:
            separation = np.abs(separation)
        wanted = edge + side.distance if side.adds_edge else side.distance
        sideways = np.abs(offset[:, 1 - side.axis])
        return (np.abs(separation - wanted) <= side.slack) & (sideways <= _MAX_SIDEWAYS)

    def _is_on_table(self, offset: np.ndarray, quaternion: np.ndarray, edge: np.ndarray) -> np.ndarray:
        """Whether blocks touch the table, at any tilt. `offset` is from the centre of the table's top."""
        half_height = edge / 2 * np.abs(up_in_body(quaternion)).sum(axis=-1)
        lowest_corner = offset[:, 2] - half_height
        slack = _ON_TABLE_SLACK * sizes.shrink(edge)
        bounds = np.add(self.table_half_size, slack[:, None])
        over_table = (np.abs(offset[:, :2]) <= bounds).all(axis=1)
        return over_table & (np.abs(lowest_corner) <= slack)

    def _has_orientation(self, quaternion: np.ndarray, orientation: np.ndarray) -> np.ndarray:
        is_known = orientation >= 0
        target = ORIENTATION_QUATERNIONS[orientation]
        tilt_cosine = (up_in_body(quaternion) * up_in_body(target)).sum(axis=-1)
        right_face_up = tilt_cosine >= np.cos(_MAX_TILT)
        return is_known & right_face_up & within_angle(quaternion, target, self.yaw_tolerance_deg)


def is_on(offset: np.ndarray, edge: np.ndarray | float) -> np.ndarray:
    """Whether one block is on another, for offsets (..., 3) from the lower to the upper."""
    height = offset[..., 2]
    slack = _ON_SLACK * sizes.scale(edge)
    aligned = (np.abs(offset[..., 0]) <= slack) & (np.abs(offset[..., 1]) <= slack)
    return aligned & (height > 0) & (height <= _ON_MAX_EDGES * edge)


def stacked_pairs(positions: np.ndarray, edge: float) -> list[tuple[int, int]]:
    """The (upper, lower) pairs of blocks of which one is on the other, for the positions (blocks, 3) of one slot."""
    stacked = is_on(positions[:, None] - positions, edge)
    return [(upper, lower) for upper, lower in np.argwhere(stacked).tolist()]


def top_of_tower(positions: np.ndarray, edge: float, block: int, held: int | None) -> int:
    """The highest block that is stacked on `block`, or else `block` itself. The `held` one is on no tower."""
    block_above = {lower: upper for upper, lower in stacked_pairs(positions, edge) if upper != held}
    while block in block_above:
        block = block_above[block]
    return block


def with_pile(positions: np.ndarray, edge: float, block: int) -> list[int]:
    """A block, and then all that are stacked on it."""
    carries = is_on(positions - positions[:, None], edge)
    return linked_to([block], carries)


def linked_to(blocks: list[int], links: np.ndarray) -> list[int]:
    """These blocks, and then all that a chain of links leads to. `links[a, b]` says whether a leads to b."""
    reached = list(blocks)
    for block in reached:  # The list grows while it is walked.
        reached += [other for other in np.flatnonzero(links[block]).tolist() if other not in reached]
    return reached


def up_in_body(quaternion: np.ndarray) -> np.ndarray:
    """The world's z axis (n, 3) in the frames of rotations (n, 4)."""
    w, x, y, z = quaternion.T
    return np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=-1)


def within_angle(first: np.ndarray, second: np.ndarray, degrees: float) -> np.ndarray:
    """Whether the rotations of two arrays of quaternions (..., 4) are at most this many degrees apart."""
    half_angle_cosine = np.abs((first * second).sum(axis=-1))
    return half_angle_cosine >= np.cos(np.radians(degrees) / 2)


def _is_adjacent(offset: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """Whether horizontal offsets (n, 2) are about one edge long, along x or along y."""
    x, y = np.abs(offset).T
    along_x = (np.abs(x - edge) <= _NEXT_TO_SLACK) & (y <= _MAX_SIDEWAYS)
    along_y = (np.abs(y - edge) <= _NEXT_TO_SLACK) & (x <= _MAX_SIDEWAYS)
    return along_x | along_y
