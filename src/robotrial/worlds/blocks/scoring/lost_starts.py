"""Episodes that are lost whatever the policy does. An episode of which that is not certain is left out."""

from functools import lru_cache, partial

import numpy as np

from robotrial.goals.contradictions import is_contradictory
from robotrial.goals.goal import Goal, Literal, facts_of
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.scoring.predicates import Predicates, up_in_body, within_angle

# The reasons, as they appear in the notes of a trial's record.
CONTRADICTORY = "No arrangement of the blocks satisfies the goal."
ON_THE_FLOOR = "The goal needs a block that starts on the floor, where the arm cannot reach it."
TOPPLES = "A block that must stay in place falls or slides at the start, also when the arm holds still."

_LOWEST_REACH = -0.52
"""Within the limits of the joints, the fingertips get no lower than about -0.5 m."""
_ROUNDING_DEGREES = 1e-3
_OPPOSITE_SIDES = {"on_left": "on_right", "on_right": "on_left", "on_front": "on_back", "on_back": "on_front"}


def why_unsatisfiable(episode: BlocksEpisode, predicates: Predicates) -> str | None:
    """The reason why no state that the arm can bring about satisfies the episode's goal, or `None`."""
    if _is_unsatisfiable(episode.goal, predicates, frozenset()):
        return CONTRADICTORY

    on_floor = frozenset(block for block in episode.goal.blocks if _lies_on_floor(episode, block))
    if on_floor and _is_unsatisfiable(episode.goal, predicates, on_floor):
        return ON_THE_FLOOR
    return None


def _lies_on_floor(episode: BlocksEpisode, block: int) -> bool:
    """Whether a block starts out of reach, and too low to be on another block."""
    height = episode.blocks[block].position[2]
    highest_corner = height + np.sqrt(3) / 2 * episode.edge
    is_out_of_reach = highest_corner < _LOWEST_REACH
    is_at_floor_level = height < workcell.FLOOR + 0.6 * episode.edge
    return bool(is_out_of_reach and is_at_floor_level)


@lru_cache(maxsize=4096)
def _is_unsatisfiable(goal: Goal, predicates: Predicates, on_floor: frozenset[int]) -> bool:
    return is_contradictory(goal, partial(_excludes, predicates, on_floor))


def _excludes(predicates: Predicates, on_floor: frozenset[int], new: Literal, chosen: frozenset[Literal]) -> bool:
    """Whether the tolerances, or the blocks that lie on the floor, keep `new` from holding together with `chosen`."""
    if not new.positive:
        return False

    if new.predicate in ("on", "on_table"):
        return new.subject in on_floor

    if new.predicate == "ori_of":
        orientations = [fact.other for fact in facts_of(chosen, "ori_of") if fact.subject == new.subject]
        return not all(_can_have_both(new.other, other, predicates.yaw_tolerance_deg) for other in orientations)

    if new.predicate in _OPPOSITE_SIDES and predicates.strict_sides:
        reversed_pair = Literal(new.predicate, new.other, new.subject)
        other_side = Literal(_OPPOSITE_SIDES[new.predicate], new.subject, new.other)
        return reversed_pair in chosen or other_side in chosen
    return False


def _can_have_both(first: int, second: int, yaw_tolerance_deg: float) -> bool:
    """Whether two orientations have the same face up, and a yaw between them is within the tolerance of each."""
    quaternions = workcell.ORIENTATION_QUATERNIONS[[first, second]]
    first_up, second_up = up_in_body(quaternions)
    same_face_up = first_up @ second_up > 0.5
    max_degrees_apart = min(2 * yaw_tolerance_deg, 180) + _ROUNDING_DEGREES
    return bool(same_face_up and within_angle(quaternions[0], quaternions[1], max_degrees_apart))
