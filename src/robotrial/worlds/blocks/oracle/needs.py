"""What a layout asks of each block, and the order in which the blocks get there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from robotrial.goals import domain
from robotrial.goals.goal import Literal
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.workcell import side_offsets

OFFSETS = np.array(list(product(*[np.linspace(-0.1, 0.1, 41)] * 2, [0])))
"""Where one block may stand from its neighbour, before `sizes.scale`."""
_ERRORS = 0.003 * np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])
"""Of placing. A relation must hold in spite of them."""


class Needs:
    def __init__(self, layout: Sequence[Literal], count: int, edge: float) -> None:
        facts = [literal for literal in layout if literal.positive]
        self.support = {fact.subject: fact.other for fact in facts if fact.predicate == "on"}
        self.bare = {fact.subject for fact in facts if fact.predicate == "clear"}
        self.orientations: dict[int, set[int]] = {}
        for literal in (literal for literal in layout if literal.predicate == "ori_of"):
            wanted = self.orientations.setdefault(literal.subject, set(range(len(domain.ORIENTATIONS))))
            wanted &= {literal.other} if literal.positive else wanted - {literal.other}
        self.sides = [self._at_table_level(literal) for literal in layout if literal.predicate in domain.BESIDE]
        self.places: dict[int, tuple[int, np.ndarray]] = {}
        """For blocks that stand beside others: the first of their group, and the usual offset from it."""
        self.order: list[int] = []
        for fact in (fact for fact in self.sides if fact.positive):
            self._gather(fact.other, fact.other, np.zeros(3), edge)
        self.order += sorted(set(range(count)) - set(self.order), key=lambda block: (len(self.under(block)), block))

        self.facts: dict[int, list[Literal]] = {block: [] for block in range(count)}
        """The literals about where a block stands. Of two neighbours, the later one answers for their relation."""
        for literal in layout:
            if literal.predicate in ("on", "on_table"):
                self.facts[literal.subject].append(literal)
        for literal in self.sides:
            self.facts[max(literal.blocks, key=self.order.index)].append(literal)

    def under(self, block: int) -> list[int]:
        """The tower that is to carry a block, from the top down."""
        return [self.support[block], *self.under(self.support[block])] if block in self.support else []

    def anchors(self, block: int) -> list[int]:
        """The blocks that must be in place before this one."""
        return [other for fact in self.facts[block] if fact.positive for other in fact.blocks if other != block]

    def _at_table_level(self, literal: Literal) -> Literal:
        """Blocks in two towers are side by side when the towers are."""
        while literal.subject in self.support and literal.other in self.support:
            literal = replace(literal, subject=self.support[literal.subject], other=self.support[literal.other])
        return literal

    def _gather(self, block: int, first: int, offset: np.ndarray, edge: float) -> None:
        if block in self.places:
            return
        self.places[block] = first, offset
        self.order.append(block)
        for fact in (fact for fact in self.sides if fact.positive and block in fact.blocks):
            sign, other = (1, fact.subject) if fact.other == block else (-1, fact.other)
            taken = np.array([place for group, place in self.places.values() if group == first])
            options = offset + sign * side_offsets(fact.predicate, edge, float(sizes.scale(edge)))
            free = np.linalg.norm(options[:, None] - taken, axis=-1).min(axis=1) > edge
            self._gather(other, first, options[free.argmax()], edge)


def satisfies(
    predicates: Predicates, sides: Iterable[Literal], block: int, spots: np.ndarray, positions: np.ndarray, edge: float
) -> np.ndarray:
    """Whether these relations hold with a block at each of the spots, and the others at their `positions`."""
    good = np.ones(len(spots), dtype=bool)
    shaken = (spots + sizes.shrink(edge) * _ERRORS[:, None]).reshape(-1, 3)
    for side in sides:
        offsets = shaken - positions[side.other] if side.subject == block else positions[side.subject] - shaken
        holds = predicates.beside(side.predicate, offsets, edge).reshape(len(_ERRORS), -1)
        good &= (holds == side.positive).all(axis=0)
    return good
