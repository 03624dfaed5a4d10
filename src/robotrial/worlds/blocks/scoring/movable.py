"""Which blocks a goal gives reason to move. Moving any other counts as a collision."""

import numpy as np

from robotrial.goals import domain
from robotrial.goals.goal import Goal, Literal, literals
from robotrial.worlds.blocks.scoring.predicates import stacked_pairs


def movable_blocks(goal: Goal, holding: np.ndarray, positions: np.ndarray, edge: float) -> list[int]:
    """`holding` says which conjuncts hold at the start, and `positions` is where the blocks are then.

    An open conjunct frees the blocks that it places, and all that is stacked on any block that it names.
    A conjunct is open if it does not hold, or if it names a block that has been freed.
    """
    stacked = stacked_pairs(positions, edge)
    parts = [list(literals(conjunct)) for conjunct in goal.conjuncts]
    free: set[int] = set()
    uncovered: set[int] = set()
    size = -1
    while size < (size := len(free) + len(uncovered)):
        for part, holds in zip(parts, holding, strict=False):
            named = {block for literal in part for block in literal.blocks}
            if not holds or named & free:
                uncovered |= named
                free.update(block for literal in part for block in _placed(literal, len(positions)))
        free.update([upper for upper, lower in stacked if lower in uncovered or lower in free])
    return sorted(free)


def _placed(literal: Literal, count: int) -> tuple[int, ...]:
    if literal.predicate == "clear":  # Any block may be the one to cover another.
        return () if literal.positive else tuple(set(range(count)) - {literal.subject})
    return literal.blocks if literal.predicate in domain.BESIDE else (literal.subject,)
