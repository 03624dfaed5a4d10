"""`--symmetric-glyphs`: H, I and O read the same upside down, so they may also lie that way, as in ToyBlocks."""

import re
from dataclasses import replace
from functools import lru_cache

from robotrial.goals.goal import Condition, Gate, Goal
from robotrial.worlds.blocks.orientations import AFTER

_SYMMETRIC_NAME = re.compile(r"block_[hio](_\d+)?")
_QUARTER_TURN_ABOUT_X = AFTER["flip left"]
"""The x axis points towards the front camera."""


@lru_cache(maxsize=4096)
def allowing_upside_down(goal: Goal, block_names: tuple[str, ...]) -> Goal:
    """A goal in which each `ori_of` of such a block also holds after half a turn about x. Its texts stay."""
    symmetric = {block for block, name in enumerate(block_names) if _SYMMETRIC_NAME.fullmatch(name)}
    return replace(goal, conjuncts=tuple(_widened(conjunct, symmetric) for conjunct in goal.conjuncts))


def _widened(condition: Condition, symmetric: set[int]) -> Condition:
    if isinstance(condition, Gate):
        return replace(condition, parts=tuple(_widened(part, symmetric) for part in condition.parts))

    is_known_orientation = condition.predicate == "ori_of" and condition.other >= 0
    if not is_known_orientation or condition.subject not in symmetric:
        return condition
    upside_down = _QUARTER_TURN_ABOUT_X[_QUARTER_TURN_ABOUT_X[condition.other]]
    return Gate(every=not condition.positive, parts=(condition, replace(condition, other=upside_down)))
