"""Where the blocks and the front camera of a sampled scene are.

The order of the random draws is part of every scene. Users compare runs on them, so it must not change.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import tower_sites
from robotrial.worlds.blocks.episodes.arrangement import ROOMY_SPACING, TIGHTEST_SPACING_EDGES, Group, arrange
from robotrial.worlds.blocks.episodes.in_view import is_in_view, is_too_high_to_see
from robotrial.worlds.blocks.episodes.problem import Problem, Ranges
from robotrial.worlds.blocks.workcell import Camera, Vector

_SPACINGS_TRIED = 40
_SPOTS_TRIED = 48
"""How many random spots each group of blocks is offered at one spacing."""
_CAMERAS_TRIED = 64
_YAW_JITTER_RAD = np.radians(10)
"""How far a block may be turned from an orientation that the problem gives it."""


class Layout(NamedTuple):
    """The poses of a scene's blocks, and its front camera."""

    positions: np.ndarray
    quaternions: list[Vector]
    camera: Camera


LayOut = Callable[[Problem, float, float, Camera, np.random.Generator], Layout]
"""Makes a layout for a problem, from the drawn edge, the height of the table's top, and the drawn camera."""


def tied_layout(problem: Problem, edge: float, table_height: float, camera: Camera, rng: np.random.Generator) -> Layout:
    """The blocks on the first spots that this camera sees, so that any other camera, size or height may move them."""
    positions = _sample_positions(problem, edge, table_height, camera, rng)
    return Layout(positions, _sample_quaternions(problem, rng), camera)


def separate_layout(
    problem: Problem, edge: float, table_height: float, camera: Camera, rng: np.random.Generator
) -> Layout:
    """The blocks where the problem has them without its ranges of size, height and camera, if they fit there.

    The camera never moves them. It is drawn again if it does not see them all.
    """
    try:
        layout = _layout_for_usual_camera(problem, edge, table_height, deepcopy(rng))
    except InputError:  # Only a camera that has moved sees enough of the table.
        return tied_layout(problem, edge, table_height, camera, rng)

    (camera_rng,) = rng.spawn(1)
    candidate = camera
    for _ in range(_CAMERAS_TRIED):
        if is_in_view(layout.positions, edge, candidate).all():
            return layout._replace(camera=candidate)
        candidate = sample_front_camera(problem.ranges, camera_rng)
    return layout._replace(camera=camera)


def _layout_for_usual_camera(problem: Problem, edge: float, table_height: float, rng: np.random.Generator) -> Layout:
    """The usual layout with cubes of this size on this table, or else one that is made for them."""
    usual_edge, _ = Ranges().block_size_range
    usual = None
    with suppress(InputError):  # Small cubes fit where usual ones do not.
        usual = tied_layout(problem, usual_edge, workcell.TABLE_TOP, workcell.FRONT_CAMERA, deepcopy(rng))
    if usual is None:
        return tied_layout(problem, edge, table_height, workcell.FRONT_CAMERA, rng)

    groups = arrange(problem, edge)
    positions = np.empty_like(usual.positions)
    for group in groups:
        x, y, _ = usual.positions[next(iter(group))]
        positions[list(group)] = np.array([x, y, table_height + edge / 2]) + list(group.values())

    is_out_of_reach = problem.is_blocksworld and not tower_sites.are_in_reach(problem, positions, edge)
    if is_out_of_reach or not _fits(positions, groups, edge):
        positions = _sample_positions(problem, edge, table_height, workcell.FRONT_CAMERA, rng)
    return usual._replace(positions=positions)


def _fits(positions: np.ndarray, groups: list[Group], edge: float) -> bool:
    """Whether the blocks are on the table and in the usual camera's view, and no two groups can touch."""
    distances = np.linalg.norm(positions[:, None, :2] - positions[:, :2], axis=-1)
    for group, other in combinations(groups, 2):
        if distances[np.ix_(list(group), list(other))].min() < TIGHTEST_SPACING_EDGES * edge:
            return False

    from_middle = np.abs(positions[:, :2] - workcell.TABLE_CENTER)
    is_on_table = (from_middle <= np.subtract(workcell.TABLE_HALF_SIZE, edge / 2)).all()
    return bool(is_on_table and is_in_view(positions, edge, workcell.FRONT_CAMERA).all())


def sample_front_camera(ranges: Ranges, rng: np.random.Generator) -> Camera:
    """The front camera, shifted and turned within the ranges."""
    camera = workcell.FRONT_CAMERA
    shift = rng.uniform(*ranges.camera_shift_range, size=3)
    turn = rng.uniform(*ranges.camera_turn_range, size=3)
    if not shift.any() and not turn.any():
        return camera

    position = shift + camera.position
    orientation = Rotation.from_rotvec(turn) * workcell.rotation(camera.quaternion)
    return replace(camera, position=tuple(position.tolist()), quaternion=workcell.quaternion_of(orientation))


def _sample_quaternions(problem: Problem, rng: np.random.Generator) -> list[Vector]:
    """Each block's orientation in the problem, or else the upright one, turned by a random yaw."""
    yaw_limits = _yaw_limits(problem)
    half_yaws = rng.uniform(-yaw_limits, yaw_limits)[:, None] / 2

    orientations = [problem.orientations.get(block, 0) for block in range(len(problem.blocks))]
    unturned = workcell.ORIENTATION_QUATERNIONS[orientations]

    # A yaw is the quaternion cos + k sin of half its angle, and k (w, x, y, z) is (-z, -y, x, w).
    k_times_unturned = unturned[:, ::-1] * (-1, -1, 1, 1)
    turned = np.cos(half_yaws) * unturned + np.sin(half_yaws) * k_times_unturned
    return [tuple(quaternion) for quaternion in turned.tolist()]


def _yaw_limits(problem: Problem) -> np.ndarray:
    """How far each block may be turned about the vertical to either side, in radians."""
    limits = np.full(len(problem.blocks), np.pi)
    for block in problem.orientations:
        limits[block] = _YAW_JITTER_RAD

    # Close neighbours have no room to turn, and neither have the blocks on top of them.
    for block, (_, neighbour, _) in problem.beside.items():
        limits[block] = 0
        limits[neighbour] = 0
    for block in problem.placing_order():
        if block in problem.below and limits[problem.below[block]] == 0:
            limits[block] = 0
    return limits


def _sample_positions(
    problem: Problem, edge: float, table_height: float, camera: Camera, rng: np.random.Generator
) -> np.ndarray:
    """The centres (blocks, 3) of the blocks, with as much room between the groups as the table allows."""
    groups = arrange(problem, edge)
    origin = np.array([*workcell.TABLE_CENTER, table_height + edge / 2])

    positions = None
    if not problem.is_blocksworld:
        positions = _scatter_roomily(problem, groups, origin, edge, camera, rng)

    offsets = np.array([offset for group in groups for offset in group.values()])
    has_tall_tower = bool(problem.below) and is_too_high_to_see(origin + offsets, edge).any()
    if positions is None and (problem.is_blocksworld or has_tall_tower):
        positions = tower_sites.choose_sites(problem, groups, origin, edge, camera, rng)

    if positions is None:
        raise InputError(
            f"{len(problem.blocks)} blocks of {edge:.3f} m do not fit on the table where the front camera sees them "
            "and the arm reaches them. Use fewer or smaller blocks, or widen ;block_x_range and ;block_y_range."
        )
    return positions


def _scatter_roomily(
    problem: Problem, groups: list[Group], origin: np.ndarray, edge: float, camera: Camera, rng: np.random.Generator
) -> np.ndarray | None:
    """As `_scatter_groups`, at the widest spacing at which that succeeds."""
    tightest = TIGHTEST_SPACING_EDGES * edge
    roomiest = max(ROOMY_SPACING, tightest)
    for spacing in np.linspace(roomiest, tightest, _SPACINGS_TRIED):
        positions = _scatter_groups(problem, groups, origin, edge, spacing, camera, rng)
        if positions is not None:
            return positions
    return None


def _scatter_groups(
    problem: Problem,
    groups: list[Group],
    origin: np.ndarray,
    edge: float,
    spacing: float,
    camera: Camera,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Put one group after the other on a random spot that is on the table, in view and clear of the others.

    Args:
        problem: The problem, whose ranges bound the spots.
        groups: The blocks that are placed together.
        origin: The centre of a cube that stands in the middle of the table.
        edge: The edge length of the cubes.
        spacing: The least horizontal distance between blocks of different groups.
        camera: The camera that must see every block.
        rng: The scene's random numbers.

    Returns:
        The centres (blocks, 3), or `None` if some group found no spot.
    """
    x_low, x_high = problem.ranges.block_x_range
    y_low, y_high = problem.ranges.block_y_range
    table_reach = np.subtract(workcell.TABLE_HALF_SIZE, edge / 2)

    positions = np.full((len(problem.blocks), 3), np.inf)  # A block that is not placed yet is in nobody's way.
    for group in groups:
        spots = origin + rng.uniform((x_low, y_low, 0), (x_high, y_high, 0), size=(_SPOTS_TRIED, 3))
        candidates = spots[:, None] + list(group.values())  # (spots, blocks of the group, 3)

        offsets = candidates[:, :, None, :2] - positions[:, :2]  # (spots, blocks of the group, all blocks, 2)
        distances = np.hypot(offsets[..., 0], offsets[..., 1])
        is_clear = (distances >= spacing).all(axis=(1, 2))
        from_middle = np.abs(candidates - origin)[..., :2]
        is_on_table = (from_middle <= table_reach).all(axis=(1, 2))

        centres = _first_in_view(candidates[is_clear & is_on_table], edge, camera)
        if centres is None:
            return None
        positions[list(group)] = centres
    return positions


def _first_in_view(candidates: np.ndarray, edge: float, camera: Camera) -> np.ndarray | None:
    """The first of the candidates (spots, blocks, 3) at which the camera sees all of every block."""
    for centres in candidates:
        if is_in_view(centres, edge, camera).all():
            return centres
    return None
