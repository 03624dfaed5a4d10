"""Where the high level has a block put down."""

import numpy as np

from robotrial.goals import domain
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.oracle import grasps, spots
from robotrial.worlds.blocks.oracle.clearance import cube_gaps
from robotrial.worlds.blocks.oracle.needs import OFFSETS, satisfies
from robotrial.worlds.blocks.oracle.orientations import MATRICES
from robotrial.worlds.blocks.oracle.snapshot import Snapshot, poses_of
from robotrial.worlds.blocks.oracle.survey import Survey

_SPOTS_RATED = 24
_SIDE_GAP = 0.003


def destination(survey: Survey, block: int, obstacles: Snapshot) -> np.ndarray | None:
    """Where a block's centre belongs, on its support or beside its neighbours, if the hand can put it there."""
    scene, axes = survey.scene, MATRICES[survey.scene.orientation(block)]
    if block in survey.needs.support:
        targets, detours = scene.positions[[survey.needs.support[block]]] + (0, 0, scene.edge), np.zeros(1)
    else:
        targets, detours = _beside(survey, block, obstacles, axes)
    if not len(targets):
        return None
    scores = grasps.rate_destinations(scene, block, poses_of(targets, axes), obstacles) - 0.3 * detours
    return targets[scores.argmax()] if np.isfinite(scores.max()) else None


def free_spot(survey: Survey, block: int) -> np.ndarray:
    """Out of the way of the rows that are to be built, and not beside a block that it must not be beside."""
    scene, places = survey.scene, survey.needs.places.values()
    footprint = np.reshape([offset for first, offset in places if first == block], (-1, 3))
    reserved = np.reshape([scene.positions[first] + offset for first, offset in places if first != block], (-1, 3))
    found = spots.free_spots(scene, block, bool(survey.turns(block)), reserved, footprint)
    apart = [side for side in survey.needs.sides if not side.positive and block in side.blocks]
    return found[satisfies(survey.predicates, apart, block, found, scene.positions, scene.edge).argmax()]


def _beside(survey: Survey, block: int, obstacles: Snapshot, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Free spots at which its relations hold, and how far each is from the usual one. Most of them are near that."""
    scene, needs, anchor = survey.scene, survey.needs, survey.needs.anchors(block)[0]
    targets = np.append(scene.positions[anchor, :2], scene.standing_height) + OFFSETS * sizes.scale(scene.edge)
    sides = [fact for fact in needs.facts[block] if fact.predicate in domain.BESIDE]
    targets = targets[satisfies(survey.predicates, sides, block, targets, scene.positions, scene.edge)]
    targets = targets[(cube_gaps(obstacles, poses_of(targets, axes))[0] > _SIDE_GAP).all(axis=1)]
    usual = scene.positions[anchor] + needs.places[block][1] - needs.places[anchor][1]
    detours = np.linalg.norm(targets - usual, axis=1)
    ranks = np.unique(np.geomspace(1, len(targets), _SPOTS_RATED).astype(int)) - 1 if len(targets) else []
    chosen = np.argsort(detours, kind="stable")[ranks]
    return targets[chosen], detours[chosen]
