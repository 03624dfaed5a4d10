"""Where the towers of a blocksworld problem stand, so that the arm can take them apart and build those of the goal.

The order of the random draws is part of every scene. Users compare runs on them, so it must not change.
"""

import numpy as np

from robotrial.goals.towers import required_supports, tower_heights
from robotrial.worlds.blocks import reach, workcell
from robotrial.worlds.blocks.episodes.arrangement import ROOMY_SPACING, TIGHTEST_SPACING_EDGES, Group
from robotrial.worlds.blocks.episodes.in_view import is_in_view, is_too_high_to_see
from robotrial.worlds.blocks.episodes.problem import Problem
from robotrial.worlds.blocks.workcell import Camera

_SPOTS_TRIED = 256
_ROUNDS = 20
_ROOM_FOR_FINGERS = 0.09
"""A spot that a tower hides from the arm or the camera is taken only if the others have less room than this."""
_OUTLINE_RADIUS_EDGES = 0.65
"""The radius of a disc that covers about as much of a picture as a cube."""


def choose_sites(
    problem: Problem, groups: list[Group], origin: np.ndarray, edge: float, camera: Camera, rng: np.random.Generator
) -> np.ndarray | None:
    """Put each group on a random spot that is roomy, or else on the roomiest. The tallest choose first.

    Args:
        problem: The problem, whose ranges bound the spots.
        groups: The blocks that are placed together.
        origin: The centre of a cube that stands in the middle of the table.
        edge: The edge length of the cubes.
        camera: The camera that must see the blocks.
        rng: The scene's random numbers.

    Returns:
        The centres (blocks, 3), or `None` if some group finds no spot.
    """
    x_low, x_high = problem.ranges.block_x_range
    y_low, y_high = problem.ranges.block_y_range
    rises = _rises(problem, edge)

    def height_of(group: Group) -> float:
        return max(offset[2] + rises[block, 2] for block, offset in group.items())

    tallest_first = sorted(groups, key=height_of, reverse=True)
    for _ in range(_ROUNDS):
        positions = np.full((len(problem.blocks), 3), np.nan)
        for group in tallest_first:
            spots = origin + rng.uniform((x_low, y_low, 0), (x_high, y_high, 0), size=(_SPOTS_TRIED, 3))
            candidates = spots[:, None] + list(group.values())  # (spots, blocks of the group, 3)
            candidates = candidates[_are_usable(candidates, rises[list(group)], edge, camera)]
            centres = _best_site(candidates, list(group), positions, rises, edge, camera)
            if centres is None:
                break
            positions[list(group)] = centres
        else:
            return positions
    return None


def are_in_reach(problem: Problem, positions: np.ndarray, edge: float) -> bool:
    """Whether the arm reaches the blocks at these centres (blocks, 3), and the towers of the goal on them."""
    return bool(_in_reach(positions, _rises(problem, edge), edge).all())


def _rises(problem: Problem, edge: float) -> np.ndarray:
    """(blocks, 3): from each block that starts on the table to the top of the goal's tower on it."""
    rises = np.zeros((len(problem.blocks), 3))
    for base, count in tower_heights(required_supports(problem.grounded_goal)).items():
        if base not in problem.below:
            rises[base, 2] = (count - 1) * edge
    return rises


def _in_reach(centres: np.ndarray, rises: np.ndarray, edge: float) -> np.ndarray:
    """For centres (..., 3), whether the arm reaches as far above each as it rises, and starts clear of it."""
    in_reach = reach.can_reach((centres + rises).reshape(-1, 3), edge)
    is_clear = reach.is_clear_of_home(centres.reshape(-1, 3), edge)
    return (in_reach & is_clear).reshape(centres.shape[:-1])


def _are_usable(candidates: np.ndarray, rises: np.ndarray, edge: float, camera: Camera) -> np.ndarray:
    """For a group's candidates (spots, blocks, 3), whether all blocks are on the table, in view and in reach."""
    from_middle = np.abs(candidates[..., :2] - workcell.TABLE_CENTER)
    is_on_table = (from_middle <= np.subtract(workcell.TABLE_HALF_SIZE, edge / 2)).all(axis=-1)

    is_seen = is_in_view(candidates.reshape(-1, 3), edge, camera).reshape(is_on_table.shape)
    is_seen[:, 1:] |= is_too_high_to_see(candidates[:, 1:], edge)  # A group's first block stands on the table.
    return (is_on_table & is_seen & _in_reach(candidates, rises, edge)).all(axis=1)


def _best_site(
    candidates: np.ndarray, members: list[int], positions: np.ndarray, rises: np.ndarray, edge: float, camera: Camera
) -> np.ndarray | None:
    """The first of a group's candidates (spots, blocks, 3) with the most room, and if possible in nothing's way.

    `members` are the group's blocks. `positions` has NaN for the blocks that are not placed yet.
    """
    if not len(candidates):
        return None
    is_placed = ~np.isnan(positions[:, 0])
    placed = positions[is_placed]

    tightest = TIGHTEST_SPACING_EDGES * edge
    distances = np.linalg.norm(candidates[:, :, None, :2] - placed[:, :2], axis=-1)
    room = distances.min(axis=(1, 2), initial=max(ROOMY_SPACING, tightest))
    if room.max() < tightest:
        return None

    is_behind_tower = reach.obstructs(placed + rises[is_placed], candidates[:, 0], edge).any(axis=0)
    own_tops = (candidates + rises[members]).reshape(-1, 3)
    is_before_block = reach.obstructs(own_tops, placed, edge).reshape(len(candidates), -1).any(axis=1)
    is_awkward = is_behind_tower | is_before_block | _overlap_in_picture(candidates, placed, edge, camera)
    merit = np.where(is_awkward, np.minimum(room, max(_ROOM_FOR_FINGERS, tightest)), room)
    return candidates[merit.argmax()]


def _overlap_in_picture(candidates: np.ndarray, placed: np.ndarray, edge: float, camera: Camera) -> np.ndarray:
    """For each of the candidates (spots, blocks, 3), whether a block would hide a placed one, or be hidden by it."""
    to_candidates = candidates - camera.position
    to_placed = placed - camera.position
    candidate_distances = np.linalg.norm(to_candidates, axis=-1, keepdims=True)
    placed_distances = np.linalg.norm(to_placed, axis=-1)

    cosines = to_candidates @ to_placed.T / (candidate_distances * placed_distances)
    touching_angles = _OUTLINE_RADIUS_EDGES * edge * (1 / candidate_distances + 1 / placed_distances)
    return (cosines > np.cos(touching_angles)).any(axis=(1, 2))
