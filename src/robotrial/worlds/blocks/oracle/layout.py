"""Choosing one arrangement of the blocks that satisfies a goal with `or`s and quantifiers in it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import inf

from robotrial.goals import domain
from robotrial.goals.goal import Condition, Gate, Goal, Literal

_SEARCH_LIMIT = 50_000


def choose_layout(
    goal: Goal, count: int, effort: Callable[[Literal], float], can_meet: Callable[[frozenset[Literal]], bool]
) -> tuple[Literal, ...] | None:
    """Literals that can hold together and imply the goal, or `None`.

    Args:
        effort: What it takes to make a literal hold: 0 if it does, and infinite if it never will.
        can_meet: Whether two blocks can stand side by side so that all these literals about them hold.
    """

    @cache
    def cost(condition: Condition) -> float:
        if isinstance(condition, Literal):
            return effort(condition)
        costs = [cost(part) for part in condition.parts]
        return sum(costs) if condition.every else min(costs, default=inf)

    stack: list[tuple[tuple[Literal, ...], tuple[Condition, ...]]] = [((), (Gate(True, goal.conjuncts),))]
    for _ in range(_SEARCH_LIMIT):
        if not stack:
            break
        chosen, agenda = stack.pop()
        if not agenda:
            return chosen
        first, rest = _in_positive_terms(agenda[0], count), agenda[1:]
        if isinstance(first, Literal):
            if cost(first) < inf and _fits(first, chosen) and _fits_beside(first, chosen, can_meet):
                stack.append((chosen if first in chosen else (*chosen, first), rest))
        elif first.every:  # What is certain is settled before any choice is made.
            certain = [part for part in first.parts if isinstance(part, Literal)]
            stack.append((chosen, (*certain, *rest, *(part for part in first.parts if isinstance(part, Gate)))))
        else:
            stack.extend((chosen, (part, *rest)) for part in sorted(first.parts, key=cost)[::-1])
    return None


def _in_positive_terms(condition: Condition, count: int) -> Condition:
    """A block that is not on the table is on another block. One that is not clear has another on it."""
    if isinstance(condition, Gate) or condition.positive or condition.predicate not in ("on_table", "clear"):
        return condition
    block, others = condition.subject, [other for other in range(count) if other != condition.subject]
    if condition.predicate == "on_table":
        return Gate(False, tuple(Literal("on", block, other) for other in others))
    return Gate(False, tuple(Literal("on", other, block) for other in others))


def _fits(new: Literal, chosen: tuple[Literal, ...]) -> bool:
    if replace(new, positive=not new.positive) in chosen:
        return False
    facts = {literal for literal in (*chosen, new) if literal.positive}
    stacked = [fact for fact in facts if fact.predicate == "on"]
    # Each block has one thing under it, and one thing on it.
    supported = [fact.subject for fact in facts if fact.predicate in ("on", "on_table")]
    covered = [fact.other for fact in stacked] + [fact.subject for fact in facts if fact.predicate == "clear"]
    oriented = [fact.subject for fact in facts if fact.predicate == "ori_of"]
    if any(len(set(blocks)) < len(blocks) for blocks in (supported, covered, oriented)):
        return False
    below, block = {fact.subject: fact.other for fact in stacked}, new.subject
    while block in below:
        block = below[block]
        if block == new.subject:
            return False
    return True


def _fits_beside(new: Literal, chosen: tuple[Literal, ...], can_meet: Callable[[frozenset[Literal]], bool]) -> bool:
    pair = [literal for literal in (*chosen, new) if set(literal.blocks) == set(new.blocks)]
    sides = frozenset(literal for literal in pair if literal.predicate in domain.BESIDE)
    if not any(literal.positive for literal in sides):
        return True
    return not any(literal.positive and literal.predicate == "on" for literal in pair) and can_meet(sides)
