"""Ways around a tower that the arm cannot swing over: through one or two poses of a grid above the table."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from robotrial.worlds.blocks.physics import kinematics

IsFree = Callable[[np.ndarray], np.ndarray]
"""Says for each of the joints (n, 7) whether the arm has room there."""

_RADII = (0.28, 0.4, 0.52, 0.64)
_BEARINGS = np.radians(np.arange(-75, 76, 25))
_HEIGHTS = (0.3, 0.45, 0.6, 0.72, 0.84)
"""The heights of the gripper's base above the table."""
_LIMIT_MARGIN = 0.05

_SAMPLE_SPACING = 0.06
"""How far a joint turns at most between two configurations at which a swing is checked."""
_PAIRS_TRIED = 100


def vias(start: np.ndarray, end: np.ndarray, table_height: float, is_free: IsFree) -> Iterator[list[np.ndarray]]:
    """Lists of joints through which the arm can swing from `start` to `end`: single ones first, the shortest first."""
    grid = _grid(start, end, table_height)
    grid = grid[is_free(grid)]
    from_start = _duration(start, grid)
    to_end = _duration(grid, end)

    after_start = []
    before_end = []
    for via in np.argsort(from_start + to_end, kind="stable").tolist():
        follows_start = _is_swing_free(start, grid[via], is_free)
        precedes_end = _is_swing_free(grid[via], end, is_free)
        if follows_start and precedes_end:
            yield [grid[via]]
        elif follows_start:
            after_start.append(via)
        elif precedes_end:
            before_end.append(via)

    firsts, seconds = np.array(list(product(after_start, before_end)), dtype=int).reshape(-1, 2).T
    durations = from_start[firsts] + _duration(grid[firsts], grid[seconds]) + to_end[seconds]
    for pair in np.argsort(durations, kind="stable")[:_PAIRS_TRIED]:
        first = grid[firsts[pair]]
        second = grid[seconds[pair]]
        if _is_swing_free(first, second, is_free):
            yield [first, second]


def _grid(start: np.ndarray, end: np.ndarray, table_height: float) -> np.ndarray:
    """The joints (n, 7) of the grid's poses. The hand points down, with its last joint as at the start or the end."""
    radii, bearings, heights = np.array(list(product(_RADII, _BEARINGS, _HEIGHTS))).T
    positions = np.column_stack([radii * np.cos(bearings), radii * np.sin(bearings), table_height + heights])
    as_at_start = kinematics.point_down(positions, yaw=0.0)
    as_at_end = as_at_start.copy()
    as_at_start[:, -1] = start[-1]
    as_at_end[:, -1] = end[-1]

    joints = np.vstack([as_at_start, as_at_end])
    return joints[kinematics.within_limits(joints, _LIMIT_MARGIN)]


def _duration(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A measure of how long swings take: the largest turn of a joint, plus a little for the others."""
    turns = np.abs(second - first)
    return turns.max(axis=-1) + turns.mean(axis=-1)


def _is_swing_free(first: np.ndarray, second: np.ndarray, is_free: IsFree) -> bool:
    samples = int(np.abs(second - first).max() / _SAMPLE_SPACING) + 2
    return bool(is_free(np.linspace(first, second, samples)).all())
