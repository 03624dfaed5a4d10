"""Which blocks a goal gives reason to move. Moving any other counts as a collision."""

import numpy as np

from robotrial.goals import domain
from robotrial.goals.goal import Condition, Goal, blocks_of, literals
from robotrial.worlds.blocks.scoring.predicates import stacked_pairs


def movable_blocks(goal: Goal, holding: np.ndarray, positions: np.ndarray, edge: float) -> list[int]:
    """The blocks that a policy may move on its way to the goal, in ascending order.

    An open conjunct makes movable the blocks that it places, and all that is stacked on any block that it names.
    A conjunct is open if it does not hold, or if it names a movable block.

    Args:
        goal: The episode's goal.
        holding: For each conjunct, whether it holds at the start. Further entries are ignored.
        positions: (blocks, 3) Where the blocks are at the start.
        edge: The edge length of the cubes.
    """
    stacked = stacked_pairs(positions, edge)
    named_by_conjunct = [blocks_of(conjunct) for conjunct in goal.conjuncts]
    placed_by_conjunct = [_placed_blocks(conjunct, len(positions)) for conjunct in goal.conjuncts]

    movable: set[int] = set()
    to_uncover: set[int] = set()
    while True:
        size_before = len(movable) + len(to_uncover)
        for named, placed, holds in zip(named_by_conjunct, placed_by_conjunct, holding, strict=False):
            if not holds or named & movable:
                to_uncover |= named
                movable |= placed
        for upper, lower in stacked:
            if lower in to_uncover or lower in movable:
                movable.add(upper)

        if len(movable) + len(to_uncover) == size_before:
            return sorted(movable)


def _placed_blocks(conjunct: Condition, block_count: int) -> set[int]:
    """The blocks that may have to be put somewhere to make a conjunct hold."""
    placed: set[int] = set()
    for literal in literals(conjunct):
        if literal.predicate in domain.BESIDE:
            placed.update(literal.blocks)
        elif literal.predicate != "clear":
            placed.add(literal.subject)
        elif not literal.positive:  # Any block may be the one to cover another.
            placed |= set(range(block_count)) - {literal.subject}
    return placed
