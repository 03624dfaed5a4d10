"""Where the high level has a block put down."""

import numpy as np

from robotrial.goals import domain
from robotrial.worlds.blocks import reach, sizes
from robotrial.worlds.blocks.oracle import grasps, spots, tall_towers
from robotrial.worlds.blocks.oracle.clearance import cube_gaps
from robotrial.worlds.blocks.oracle.low_level import can_put_on_table
from robotrial.worlds.blocks.oracle.needs import OFFSETS, satisfies
from robotrial.worlds.blocks.oracle.poses import poses_of
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.survey import Survey
from robotrial.worlds.blocks.orientations import MATRICES

MOVED_DISTANCE = 0.02
"""A block that is this far from where it was has been moved."""

_SAME_SPOT = 0.004
"""A block that is this near to a spot has been put down there before."""
_MAX_SPOTS_RATED = 24
"""How many spots beside a neighbour are checked for a grip that fits."""
_MAX_OTHER_SPOTS = 20
"""How many further spots are checked for a block that cannot be put down on the best one."""
_MIN_SIDE_GAP = 0.003
"""The room that is left between a block and those beside it."""
_DEVIATION_COST = 0.3
"""What a spot loses in score for each metre that it is from the usual one."""


def destination(survey: Survey, block: int, obstacles: Snapshot) -> np.ndarray | None:
    """Where a block's centre belongs in the layout: on its support, or beside its neighbours.

    Args:
        survey: The state, compared with the goal.
        block: A block that has a support or a neighbour in the layout.
        obstacles: The blocks that the hand and this block must stay clear of.

    Returns:
        The position (3,), or `None` if the hand cannot put the block there.
    """
    scene = survey.scene
    axes = MATRICES[scene.orientation(block)]
    if block in survey.needs.support:
        support_position = scene.positions[survey.needs.support[block]]
        targets = support_position[None] + (0, 0, scene.edge)
        deviations = np.zeros(1)
    else:
        targets, deviations = _spots_beside(survey, block, obstacles, axes)
    if not len(targets):
        return None

    scores = grasps.rate_destinations(scene, block, poses_of(targets, axes), obstacles)
    return grasps.best_of(targets, scores - _DEVIATION_COST * deviations)


def free_spot(survey: Survey, block: int, makes_room: bool = False) -> np.ndarray:
    """Where a block's centre goes when it is put on the table by itself.

    That is out of the way of the rows that are to be built, and not beside a block that it must not be beside. A tall
    tower does not keep the arm from it, and one that the block is to carry is in reach there. A block that moves only
    to make room also keeps from behind the tall towers that are still to be built.
    """
    scene = survey.scene
    best = _allowed_spots(survey, block, makes_room, is_crowded=False)[0]
    if block != scene.held:
        return best
    gains_nothing = makes_room and np.linalg.norm(best - scene.positions[block]) < _SAME_SPOT
    if not gains_nothing and (_is_easy(scene, block, best) or can_put_on_table(scene, block, best)):
        return best

    others = _allowed_spots(survey, block, makes_room, is_crowded=True)
    if gains_nothing:
        others = others[np.linalg.norm(others - scene.positions[block], axis=1) > 2 * MOVED_DISTANCE]
    towers = np.vstack([scene.without(block).positions, tall_towers.planned_tops(scene, survey.needs)])
    is_behind_tower = tall_towers.are_behind(towers, others, scene.edge)
    for spot in others[np.argsort(is_behind_tower, kind="stable")][:_MAX_OTHER_SPOTS]:
        if can_put_on_table(scene, block, spot):
            return spot
    return best


def _allowed_spots(survey: Survey, block: int, makes_room: bool, is_crowded: bool) -> np.ndarray:
    """The spots (n, 3) that suit a block's part in the layout, the best first. If none does, any will do."""
    scene = survey.scene
    footprint = []
    reserved = []
    for first_of_row, offset in survey.needs.places.values():
        if first_of_row == block:
            footprint.append(offset)
        else:
            reserved.append(scene.positions[first_of_row] + offset)

    candidates = spots.free_spots(
        scene,
        block,
        for_turning=bool(survey.turns(block)),
        reserved=np.reshape(reserved, (-1, 3)),
        footprint=np.reshape(footprint, (-1, 3)),
        is_crowded=is_crowded,
    )
    negations = [side for side in survey.needs.sides if not side.positive and block in side.blocks]
    allowed = satisfies(survey.predicates, negations, block, candidates, scene.positions, scene.edge)
    allowed &= tall_towers.good_sites(scene, survey.needs, block, candidates)
    if makes_room:
        tops = tall_towers.planned_tops(scene, survey.needs)
        allowed &= ~tall_towers.are_behind(tops[tops[:, 2] > tall_towers.TALL], candidates, scene.edge)
    return candidates[allowed] if allowed.any() else candidates


def _is_easy(scene: Snapshot, block: int, spot: np.ndarray) -> bool:
    """Whether a spot is so far from the other blocks that the arm is sure to have room there."""
    others = scene.without(block).positions
    distances = np.linalg.norm((others - spot)[:, :2], axis=1)
    return bool((distances >= spots.ROOM).all() and not reach.obstructs(others, spot[None], scene.edge).any())


def _spots_beside(survey: Survey, block: int, obstacles: Snapshot, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some free spots (n, 3) at which a block's relations hold, and how far each is from the usual one."""
    scene = survey.scene
    needs = survey.needs
    anchor = needs.anchors(block)[0]
    anchor_on_table = np.append(scene.positions[anchor, :2], scene.standing_height)
    targets = anchor_on_table + OFFSETS * sizes.scale(scene.edge)

    sides = [literal for literal in needs.facts[block] if literal.predicate in domain.BESIDE]
    targets = targets[satisfies(survey.predicates, sides, block, targets, scene.positions, scene.edge)]
    gaps, _ = cube_gaps(obstacles, poses_of(targets, axes))
    targets = targets[(gaps > _MIN_SIDE_GAP).all(axis=1)]
    if not len(targets):
        return targets, np.zeros(0)

    _, block_offset = needs.places[block]
    _, anchor_offset = needs.places[anchor]
    usual_spot = scene.positions[anchor] + block_offset - anchor_offset
    deviations = np.linalg.norm(targets - usual_spot, axis=1)

    # The ranks grow geometrically, so most of the chosen spots are near the usual one.
    ranks = np.unique(np.geomspace(1, len(targets), _MAX_SPOTS_RATED).astype(int)) - 1
    chosen = np.argsort(deviations, kind="stable")[ranks]
    return targets[chosen], deviations[chosen]
