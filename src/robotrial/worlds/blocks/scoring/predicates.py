"""The ten predicates, with ToyBlocks' tolerances. Lengths are in metres, between the centres of blocks.

The tolerances are for cubes of 3 to 5 cm. The offsets of other cubes are first scaled to the nearest of those sizes.
"""

from dataclasses import dataclass

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.workcell import ORIENTATION_QUATERNIONS, TABLE_HALF_SIZE

_MAX_TIP = np.radians(5)


@dataclass(frozen=True)
class Predicates:
    yaw_tolerance_deg: float = 40.0
    strict_sides: bool = False
    table_half_size: tuple[float, ...] = TABLE_HALF_SIZE

    def holds(
        self, state: BlocksState, name: str, slot: np.ndarray, subject: np.ndarray, other: np.ndarray
    ) -> np.ndarray:
        """Whether (`name` subject other) holds, for each entry of the three index arrays."""
        position, edge = state.block_pos[slot, subject], state.edge[slot]
        if name == "on_table":
            offset = position - state.table_top[slot]
            return _on_table(offset, state.block_quat[slot, subject], edge, self.table_half_size)
        if name == "ori_of":
            return self._oriented(state.block_quat[slot, subject], other)
        if name == "clear":
            return ~np.any(is_on(state.block_pos[slot] - position[:, None], edge[:, None]), axis=1)
        offset = position - state.block_pos[slot, other]
        return is_on(offset, edge) if name == "on" else self.beside(name, offset, edge)

    def beside(self, name: str, offset: np.ndarray, edge: np.ndarray | float) -> np.ndarray:
        """For the predicates that relate two blocks at one height. `offset` is (n, 3), from the second block."""
        z = np.abs(offset[:, 2]) / sizes.shrink(edge)
        scale = sizes.scale(edge)
        if name == "pick_obstructs":  # The hand needs the same room around a small cube.
            return (np.hypot(offset[:, 0], offset[:, 1]) <= 0.1 * np.maximum(scale, 1)) & (z <= 0.02)
        offset = offset[:, :2] / scale[..., None]
        edge = edge / scale
        x, y = np.abs(offset).T
        if name == "next_to":
            adjacent = ((np.abs(x - edge) <= 0.03) & (y <= 0.04)) | ((np.abs(y - edge) <= 0.03) & (x <= 0.04))
            return adjacent & (z <= 0.02)
        axis, side, distance, slack, height = {
            "on_left": (1, 1, 0.065, 0.01, 0.01),
            "on_right": (1, -1, edge + 0.005, 0.03, 0.02),
            "on_front": (0, 1, 0.05, 0.01, 0.01),
            "on_back": (0, -1, 0.065, 0.01, 0.01),
        }[name]
        separation = side * offset[:, axis] if self.strict_sides else np.abs(offset[:, axis])
        return (np.abs(separation - distance) <= slack) & ((y, x)[axis] <= 0.04) & (z <= height)

    def _oriented(self, quaternion: np.ndarray, orientation: np.ndarray) -> np.ndarray:
        target = ORIENTATION_QUATERNIONS[orientation]
        upright = (up_in_body(quaternion) * up_in_body(target)).sum(axis=-1) >= np.cos(_MAX_TIP)
        return (orientation >= 0) & upright & within_angle(quaternion, target, self.yaw_tolerance_deg)


def is_on(offset: np.ndarray, edge: np.ndarray | float) -> np.ndarray:
    """`offset` is from the lower block. ToyBlocks allows 6 cm of height, which spans two levels of 3 cm cubes."""
    height = offset[..., 2]
    slack = 0.02 * sizes.scale(edge)
    aligned = (np.abs(offset[..., 0]) <= slack) & (np.abs(offset[..., 1]) <= slack)
    return aligned & (height > 0) & (height <= 1.5 * edge)


def stacked_pairs(positions: np.ndarray, edge: float) -> list[tuple[int, int]]:
    """Each block of one scene that is on another, with that other."""
    return [(upper, lower) for upper, lower in np.argwhere(is_on(positions[:, None] - positions, edge)).tolist()]


def top_of_tower(positions: np.ndarray, edge: float, block: int, held: int | None) -> int:
    """The highest block that is stacked on this one, or else itself. The `held` one is on no tower."""
    covers = {lower: upper for upper, lower in stacked_pairs(positions, edge) if upper != held}
    while block in covers:
        block = covers[block]
    return block


def _on_table(offset: np.ndarray, quaternion: np.ndarray, edge: np.ndarray, half_size: tuple[float, ...]) -> np.ndarray:
    lowest = offset[:, 2] - edge / 2 * np.abs(up_in_body(quaternion)).sum(axis=-1)
    slack = 0.02 * sizes.shrink(edge)
    over_table = (np.abs(offset[:, :2]) <= np.add(half_size, slack[:, None])).all(axis=1)
    return over_table & (np.abs(lowest) <= slack)


def up_in_body(quaternion: np.ndarray) -> np.ndarray:
    """The world's z axis in the frames of (n, 4) rotations."""
    w, x, y, z = quaternion.T
    return np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=-1)


def within_angle(first: np.ndarray, second: np.ndarray, degrees: float) -> np.ndarray:
    return np.abs((first * second).sum(axis=-1)) >= np.cos(np.radians(degrees) / 2)
