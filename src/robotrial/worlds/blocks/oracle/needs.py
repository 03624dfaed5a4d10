"""What a layout asks of each block, and the order in which the blocks get there."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from robotrial.goals import domain
from robotrial.goals.goal import Literal, facts_of
from robotrial.worlds.blocks import pushes, sizes
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.workcell import side_offsets

_OFFSET_STEPS = np.linspace(-0.1, 0.1, 41)
OFFSETS = np.array(list(product(_OFFSET_STEPS, _OFFSET_STEPS, [0])))
"""(n, 3) A grid of the offsets at which one block may stand from its neighbour, before `sizes.scale`."""

_PLACING_ERRORS = 0.003 * np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])
"""How far a block may land from where it is put. A relation must hold in spite of each."""


class Needs:
    """A layout, sorted by block.

    Blocks that the layout puts side by side form a row, which is built outwards from its first block.

    Args:
        layout: Literals that can hold together, from `choose_layout`.
        count: How many blocks there are.
        edge: The edge length of the cubes.
        pushable: The blocks that are pushed beside a neighbour, and not carried there.

    Attributes:
        support: For each block that goes on another, that other.
        bare: The blocks that must have nothing on them.
        orientations: For each block whose orientation the layout restricts, those that it may have.
        sides: The literals that relate blocks side by side.
        places: For each block of a row: the row's first block, and the usual offset from it.
        order: All blocks, in the order in which they are put in place: rows first, then towers from the bottom up.
        facts: For each block, the literals about where it stands. A relation of two neighbours is listed for the one
            that is placed later.
        pushed: For each block that is pushed into its place, the neighbour that it is pushed beside.
    """

    def __init__(self, layout: Sequence[Literal], count: int, edge: float, pushable: Collection[int] = ()) -> None:
        self.support = {fact.subject: fact.other for fact in facts_of(layout, "on")}
        self.bare = {fact.subject for fact in facts_of(layout, "clear")}
        self.orientations = _allowed_orientations(layout)
        self.sides = [self._at_table_level(literal) for literal in layout if literal.predicate in domain.BESIDE]

        self.places: dict[int, tuple[int, np.ndarray]] = {}
        for first in self._starts_of_rows(pushable):
            self._add_to_row(first, first_of_row=first, offset=np.zeros(3), edge=edge)

        outside_rows = [block for block in range(count) if block not in self.places]
        outside_rows.sort(key=lambda block: len(self.under(block)))
        self.order = [*self.places, *outside_rows]

        self.facts: dict[int, list[Literal]] = {block: [] for block in range(count)}
        for literal in layout:
            if literal.predicate in ("on", "on_table"):
                self.facts[literal.subject].append(literal)
        for literal in self.sides:
            placed_later = max(literal.blocks, key=self.order.index)
            self.facts[placed_later].append(literal)

        self.pushed: dict[int, int] = {}
        for block in pushable:
            effects = facts_of(self.facts[block], *pushes.EFFECTS)
            if effects and block not in self.support:
                self.pushed[block] = pushes.partner(effects[0], block)

    def under(self, block: int) -> list[int]:
        """The tower that is to carry a block, from the top down."""
        if block not in self.support:
            return []
        support = self.support[block]
        return [support, *self.under(support)]

    def anchors(self, block: int) -> list[int]:
        """The blocks that this one goes on or beside, which must be in place before it."""
        anchors: list[int] = []
        for literal in self.facts[block]:
            if literal.positive:
                anchors.extend(other for other in literal.blocks if other != block)
        return anchors

    def _at_table_level(self, literal: Literal) -> Literal:
        """A relation of two blocks in towers, moved down to the lowest level that both towers have."""
        while literal.subject in self.support and literal.other in self.support:
            literal = replace(literal, subject=self.support[literal.subject], other=self.support[literal.other])
        return literal

    def _starts_of_rows(self, pushable: Collection[int]) -> list[int]:
        """The blocks at which a row may begin, the best first. Such a block stays, so it is rather not pushable."""
        facts = facts_of(self.sides, *domain.BESIDE)
        neighbours = [fact.other for fact in facts]
        if not pushable:
            return neighbours
        subjects = [fact.subject for fact in facts]
        return sorted(neighbours + subjects, key=lambda block: (block in pushable, block in subjects))

    def _add_to_row(self, block: int, first_of_row: int, offset: np.ndarray, edge: float) -> None:
        """Give a block its place in a row, unless it has one, and then do so for its neighbours."""
        if block in self.places:
            return
        self.places[block] = (first_of_row, offset)

        for fact in facts_of(self.sides, *domain.BESIDE):
            if block not in fact.blocks:
                continue
            to_subject = side_offsets(fact.predicate, edge, float(sizes.scale(edge)))
            if block == fact.other:
                neighbour = fact.subject
                candidates = offset + to_subject
            else:
                neighbour = fact.other
                candidates = offset - to_subject

            taken = np.array([place for first, place in self.places.values() if first == first_of_row])
            is_free = np.linalg.norm(candidates[:, None] - taken, axis=-1).min(axis=1) > edge
            self._add_to_row(neighbour, first_of_row, candidates[is_free.argmax()], edge)


def satisfies(
    predicates: Predicates, sides: Iterable[Literal], block: int, spots: np.ndarray, positions: np.ndarray, edge: float
) -> np.ndarray:
    """For each spot, whether all relations hold with a block put down there, even if it lands a little off.

    Args:
        predicates: The tolerances.
        sides: Literals that relate `block` to blocks beside it.
        block: The block that is put down.
        spots: (n, 3) The candidates for its position.
        positions: (blocks, 3) Where the other blocks are.
        edge: The edge length of the cubes.
    """
    landings = (spots + sizes.shrink(edge) * _PLACING_ERRORS[:, None]).reshape(-1, 3)
    satisfied = np.ones(len(spots), dtype=bool)
    for side in sides:
        if side.subject == block:
            subject_positions = landings
            other_positions = positions[side.other]
        else:
            subject_positions = positions[side.subject]
            other_positions = landings
        offsets = subject_positions - other_positions
        holds = predicates.beside(side.predicate, offsets, edge).reshape(len(_PLACING_ERRORS), -1)
        satisfied &= (holds == side.positive).all(axis=0)
    return satisfied


def _allowed_orientations(layout: Sequence[Literal]) -> dict[int, set[int]]:
    """For each block that an `ori_of` is about, the orientations that satisfy all of them."""
    orientations: dict[int, set[int]] = {}
    for literal in layout:
        if literal.predicate != "ori_of":
            continue
        allowed = orientations.setdefault(literal.subject, set(range(len(domain.ORIENTATIONS))))
        if literal.positive:
            allowed &= {literal.other}
        else:
            allowed.discard(literal.other)
    return orientations
