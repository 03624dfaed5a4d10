"""Whether cubes of a given size could stand where they are, on a table of a given height."""

from typing import NamedTuple

import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.workcell import Vector

TOLERANCE = 0.002
TABLE = -1


class Misfit(NamedTuple):
    block: int
    other: int
    """A block, or `TABLE`."""
    gap: float
    """Negative if the one is inside the other."""


def misfits(
    poses: np.ndarray, edge: float, table_top: Vector, excused: np.ndarray | None = None, tolerance: float = TOLERANCE
) -> list[Misfit]:
    """The blocks that float or sink. Those that are `excused` may be anywhere, and may carry others."""
    centres, axes = poses[:, :3], workcell.rotation(poses[:, 3:]).as_matrix()
    over_table = (np.abs(centres[:, :2] - table_top[:2]) < np.subtract(workcell.TABLE_HALF_SIZE, edge)).all(axis=1)
    fallen_below = min(workcell.FLOOR + 4 * edge, (workcell.FLOOR + table_top[2]) / 2)
    free = ~over_table | (centres[:, 2] < fallen_below)  # At the table's edge, or fallen off it.
    free = free if excused is None else free | excused
    heights = centres[:, 2] - edge / 2 * np.abs(axes[:, 2]).sum(axis=1) - table_top[2]
    gaps = _gaps(centres, axes, edge)
    found = [Misfit(block, TABLE, heights[block]) for block in np.flatnonzero(~free & (heights < -tolerance)).tolist()]
    inside = np.tril(gaps < -tolerance) & ~free & ~free[:, None]
    found += [Misfit(block, other, gaps[block, other]) for block, other in np.argwhere(inside).tolist()]
    carried = free | (heights <= tolerance)
    while not carried.all():
        nearest = np.where(carried, gaps, np.inf)
        touching = ~carried & (nearest.min(axis=1) <= tolerance)
        if not touching.any():  # The lowest is to blame, and not those that stand on it.
            block = int(np.where(carried, np.inf, heights).argmin())
            other = int(nearest[block].argmin())
            below = gaps[block, other] if carried[other] and heights[other] < heights[block] - edge / 2 else np.inf
            found.append(
                Misfit(block, other, below) if below < heights[block] else Misfit(block, TABLE, heights[block])
            )
            touching[block] = True
        carried |= touching
    return found


def _gaps(centres: np.ndarray, axes: np.ndarray, edge: float) -> np.ndarray:
    """(blocks, blocks): how far each two are apart, along the best of the 15 axes that can separate two boxes."""
    count = len(centres)
    mine, theirs = np.broadcast_arrays(axes.swapaxes(1, 2)[:, None], axes.swapaxes(1, 2)[None])
    crossed = np.cross(mine[..., None, :], theirs[..., None, :, :]).reshape(count, count, 9, 3)
    lengths = np.linalg.norm(crossed, axis=-1, keepdims=True)
    crossed = np.where(lengths > 1e-3, crossed / np.maximum(lengths, 1e-3), (0, 0, 1))
    directions = np.concatenate([mine, theirs, crossed], axis=2)
    reach = edge / 2 * sum(np.abs(directions @ box.swapaxes(2, 3)).sum(axis=-1) for box in (mine, theirs))
    distances = np.abs(directions @ (centres[:, None] - centres)[..., None])[..., 0]
    return np.where(np.eye(count, dtype=bool), np.inf, (distances - reach).max(axis=-1))
