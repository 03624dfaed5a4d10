"""Whether cubes of a given size could stand where they are, on a table of a given height."""

from typing import NamedTuple

import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.workcell import Vector

TOLERANCE = 0.002
"""How far a block may float or sink, in metres."""
TABLE = -1
"""Stands for the table in place of a block's index."""

_FALLEN_EDGES = 4
"""A block that is no more than this many edges above the floor has fallen off the table."""
_PARALLEL_SINE = 1e-3
"""Two edges are taken as parallel if the sine of their angle is no larger."""


class Misfit(NamedTuple):
    """A block that floats above something, or sinks into it."""

    block: int
    other: int
    """The index of the other block, or `TABLE`."""
    gap: float
    """The distance between the two in metres. It is negative if the one is inside the other."""


def misfits(
    poses: np.ndarray, edge: float, table_top: Vector, excused: np.ndarray | None = None, tolerance: float = TOLERANCE
) -> list[Misfit]:
    """Find the blocks that float or sink.

    Args:
        poses: The poses of the blocks, with shape (blocks, 7).
        edge: The edge length of the cubes.
        table_top: The centre of the table's top.
        excused: For each block, whether it may be anywhere. Such a block may also carry others.
        tolerance: How far a block may float or sink, in metres.
    """
    centres = poses[:, :3]
    axes = workcell.rotation(poses[:, 3:]).as_matrix()

    unchecked = _is_off_table(centres, edge, table_top)
    if excused is not None:
        unchecked = unchecked | excused

    half_heights = edge / 2 * np.abs(axes[:, 2]).sum(axis=1)
    clearances = centres[:, 2] - half_heights - table_top[2]  # Of each block's lowest point above the table.
    gaps = _gaps_between(centres, axes, edge)

    sinking = _sinking(clearances, gaps, unchecked, tolerance)
    floating = _floating(clearances, gaps, unchecked, tolerance, edge)
    return sinking + floating


def _is_off_table(centres: np.ndarray, edge: float, table_top: Vector) -> np.ndarray:
    """Whether each block is at the table's edge, or has fallen off it."""
    from_middle = np.abs(centres[:, :2] - table_top[:2])
    is_over_table = (from_middle < np.subtract(workcell.TABLE_HALF_SIZE, edge)).all(axis=1)

    halfway_to_floor = (workcell.FLOOR + table_top[2]) / 2
    fallen_below = min(workcell.FLOOR + _FALLEN_EDGES * edge, halfway_to_floor)
    return ~is_over_table | (centres[:, 2] < fallen_below)


def _sinking(clearances: np.ndarray, gaps: np.ndarray, unchecked: np.ndarray, tolerance: float) -> list[Misfit]:
    """The blocks that are inside the table, and then each pair of blocks that are inside each other."""
    checked = ~unchecked
    sinking = []

    in_table = checked & (clearances < -tolerance)
    for block in np.flatnonzero(in_table).tolist():
        sinking.append(Misfit(block, TABLE, clearances[block]))

    overlapping = np.tril(gaps < -tolerance) & checked & checked[:, None]
    for block, other in np.argwhere(overlapping).tolist():
        sinking.append(Misfit(block, other, gaps[block, other]))
    return sinking


def _floating(
    clearances: np.ndarray, gaps: np.ndarray, unchecked: np.ndarray, tolerance: float, edge: float
) -> list[Misfit]:
    """The blocks that nothing carries. Support spreads from the table to every block that touches a carried one."""
    floating = []
    carried = unchecked | (clearances <= tolerance)
    while not carried.all():
        gaps_to_carried = np.where(carried, gaps, np.inf)
        touching = ~carried & (gaps_to_carried.min(axis=1) <= tolerance)
        if touching.any():
            carried |= touching
            continue

        # The lowest is to blame, and not those that stand on it.
        block = int(np.where(carried, np.inf, clearances).argmin())
        nearest = int(gaps_to_carried[block].argmin())
        is_under_it = carried[nearest] and clearances[nearest] < clearances[block] - edge / 2
        if is_under_it and gaps[block, nearest] < clearances[block]:
            floating.append(Misfit(block, nearest, gaps[block, nearest]))
        else:
            floating.append(Misfit(block, TABLE, clearances[block]))
        carried[block] = True
    return floating


def _gaps_between(centres: np.ndarray, axes: np.ndarray, edge: float) -> np.ndarray:
    """How far each two cubes are apart, along the best of the 15 axes that can separate two boxes.

    Args:
        centres: Shape (blocks, 3).
        axes: The rotation matrices, with shape (blocks, 3, 3).
        edge: The edge length of the cubes.

    Returns:
        The gaps, with shape (blocks, blocks). They are negative for cubes that overlap, and infinite on the diagonal.
    """
    count = len(centres)

    # For each pair, the face normals of its first and of its second cube, as rows: (blocks, blocks, 3, 3).
    normals = axes.swapaxes(1, 2)
    first, second = np.broadcast_arrays(normals[:, None], normals[None])

    # The other 9 axes are across an edge of each cube. The vertical stands in where the two edges are parallel.
    across = np.cross(first[..., None, :], second[..., None, :, :]).reshape(count, count, 9, 3)
    lengths = np.linalg.norm(across, axis=-1, keepdims=True)
    across = np.where(lengths > _PARALLEL_SINE, across / np.maximum(lengths, _PARALLEL_SINE), (0, 0, 1))
    directions = np.concatenate([first, second, across], axis=2)  # (blocks, blocks, 15, 3)

    first_extents = np.abs(directions @ first.swapaxes(2, 3)).sum(axis=-1)
    second_extents = np.abs(directions @ second.swapaxes(2, 3)).sum(axis=-1)
    touching_distances = edge / 2 * (first_extents + second_extents)

    offsets = centres[:, None] - centres
    distances = np.abs(directions @ offsets[..., None])[..., 0]
    gaps = (distances - touching_distances).max(axis=-1)
    np.fill_diagonal(gaps, np.inf)
    return gaps
