"""Where blocks stand relative to each other, so that a problem's `:init` holds."""

import numpy as np

from robotrial.goals.goal import Literal
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import sizes, workcell
from robotrial.worlds.blocks.episodes.problem import Problem
from robotrial.worlds.blocks.scoring.predicates import Predicates

Group = dict[int, np.ndarray]
"""Blocks that stand on or beside each other, each with its offset from the first."""

ROOMY_SPACING = 0.12
"""The distance between towers, in metres, that is enough for the open gripper. A crowded scene gets less."""
TIGHTEST_SPACING_EDGES = 1.45
"""The least distance between towers. Cubes that are further apart than their diagonal cannot touch at any yaw."""

_STRETCHES = np.array(sorted(np.linspace(0.5, 1.5, 101), key=lambda stretch: abs(stretch - 1)))
"""Factors for the usual distance between neighbours, nearest to 1 first. A pair with several facts may need one."""
_MARGINS = np.array([[0.99], [1.01]])
"""A fact must also hold with the blocks a little closer together, and a little further apart."""
_TOUCHING_EDGES = 0.999
"""Cubes overlap if their centres are no further apart than this along every axis."""


def arrange(problem: Problem, edge: float) -> list[Group]:
    """Sort a problem's blocks into groups that can each be put anywhere on the table.

    Args:
        problem: The problem, which says what stands on and beside what.
        edge: The edge length of the cubes.

    Raises:
        InputError: If the facts of `:init` cannot all hold.
    """
    groups: list[Group] = []
    for block in problem.placing_order():
        if block in problem.below:
            anchor = problem.below[block]
            offsets = np.array([[0, 0, edge]])
        elif block in problem.beside:
            relation, anchor, sign = problem.beside[block]
            offsets = sign * _neighbour_offsets(relation, edge)
        else:
            groups.append({block: np.zeros(3)})
            continue

        group = next(group for group in groups if anchor in group)
        group[block] = _choose_place(problem, block, group, group[anchor] + offsets, edge)

    _check_side_facts(problem, groups)
    return groups


def _neighbour_offsets(relation: str, edge: float) -> np.ndarray:
    """The offsets (n, 3) from a neighbour, in the order in which they are tried.

    ToyBlocks' distances come first, then those that are scaled to cubes of this size.
    """
    as_in_toyblocks = workcell.side_offsets(relation, edge)
    scaled_to_size = workcell.side_offsets(relation, edge, float(sizes.scale(edge)))
    usual = np.array([as_in_toyblocks, scaled_to_size])  # (2, sides, 3)
    stretched = _STRETCHES[:, None, None] * usual[:, None]  # (2, stretches, sides, 3)
    return stretched.reshape(-1, 3)


def _choose_place(problem: Problem, block: int, group: Group, places: np.ndarray, edge: float) -> np.ndarray:
    """The first of the places (n, 3) that is free, and at which the block's facts about the group hold."""
    members = {block, *group}
    facts = [fact for fact in problem.side_facts if block in fact.blocks and members.issuperset(fact.blocks)]

    for place in places:
        is_free = all(np.abs(place - other).max() > _TOUCHING_EDGES * edge for other in group.values())
        with_block = {**group, block: place}
        if is_free and all(_holds(fact, with_block, edge) for fact in facts):
            return place

    name, _ = problem.blocks[block]
    raise InputError(f":init leaves no room for {name}. Remove a fact about it.")


def _holds(fact: Literal, group: Group, edge: float) -> bool:
    offset = group[fact.subject] - group[fact.other]
    holds_at_margins = Predicates().beside(fact.predicate, _MARGINS * offset, edge)
    return bool(holds_at_margins.all())


def _check_side_facts(problem: Problem, groups: list[Group]) -> None:
    """Refuse a fact about blocks of different groups, as those are put on the table independently."""
    for fact in problem.side_facts:
        is_within_a_group = any(set(fact.blocks).issubset(group) for group in groups)
        if not is_within_a_group:
            names = " ".join(problem.blocks[block][0] for block in fact.blocks)
            raise InputError(f"({fact.predicate} {names}) cannot be arranged with the rest of :init. Remove it.")
