"""Where blocks stand relative to each other, so that a problem's `:init` holds."""

import numpy as np

from robotrial.goals.goal import Literal
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks import sizes, workcell
from robotrial.worlds.blocks.episodes.problem import Problem
from robotrial.worlds.blocks.scoring.predicates import Predicates

Group = dict[int, np.ndarray]
"""Blocks that stand on or beside each other, each with its offset from the first."""

_STRETCHES = np.array(sorted(np.linspace(0.5, 1.5, 101), key=lambda stretch: abs(stretch - 1)))
"""Of the usual distance between neighbours. A pair with several facts may need another."""
_MARGINS = np.array([[0.99], [1.01]])


def arrange(problem: Problem, edge: float) -> list[Group]:
    groups: list[Group] = []
    for block in problem.placing_order():
        if block in problem.below:
            anchor, offsets = problem.below[block], np.array([[0, 0, edge]])
        elif block in problem.beside:
            relation, anchor, sign = problem.beside[block]
            offsets = sign * _neighbour_offsets(relation, edge)
        else:
            groups.append({block: np.zeros(3)})
            continue
        group = next(group for group in groups if anchor in group)
        group[block] = _place(problem, block, group, group[anchor] + offsets, edge)
    for fact in problem.side_facts:
        if not any(group.keys() >= set(fact.blocks) for group in groups):
            names = " ".join(problem.blocks[block][0] for block in fact.blocks)
            raise InputError(f"({fact.predicate} {names}) cannot be arranged with the rest of :init. Remove it.")
    return groups


def _neighbour_offsets(relation: str, edge: float) -> np.ndarray:
    """In the order in which they are tried: ToyBlocks' distances, then those scaled to cubes of this size."""
    usual = np.array(
        [workcell.side_offsets(relation, edge), workcell.side_offsets(relation, edge, float(sizes.scale(edge)))]
    )
    return (_STRETCHES[:, None, None] * usual[:, None]).reshape(-1, 3)


def _place(problem: Problem, block: int, group: Group, places: np.ndarray, edge: float) -> np.ndarray:
    facts = [f for f in problem.side_facts if block in f.blocks and set(f.blocks) <= {block, *group}]
    for place in places:
        free = all(np.abs(place - other).max() > 0.999 * edge for other in group.values())
        if free and all(_holds(fact, {**group, block: place}, edge) for fact in facts):
            return place
    raise InputError(f":init leaves no room for {problem.blocks[block][0]}. Remove a fact about it.")


def _holds(fact: Literal, group: Group, edge: float) -> bool:
    offset = group[fact.subject] - group[fact.other]
    return bool(Predicates().beside(fact.predicate, _MARGINS * offset, edge).all())
