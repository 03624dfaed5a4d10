"""Choosing a layout: one arrangement of the blocks that satisfies a goal with `or`s and quantifiers in it."""

from collections.abc import Callable
from functools import cache
from math import inf

from robotrial.goals import domain
from robotrial.goals.goal import Condition, Gate, Goal, Literal, facts_of

_SEARCH_LIMIT = 50_000
"""After this many steps, the search gives up."""

_CanMeet = Callable[[frozenset[Literal]], bool]


def choose_layout(
    goal: Goal, count: int, effort: Callable[[Literal], float], can_meet: _CanMeet
) -> tuple[Literal, ...] | None:
    """Find literals that can hold together and imply the goal. Of any alternatives, the cheapest is tried first.

    Args:
        goal: The goal to satisfy.
        count: How many blocks there are.
        effort: What it takes to make a literal hold: 0 if it does, and infinite if it never will.
        can_meet: Whether two blocks can stand side by side so that all these literals about them hold.

    Returns:
        The literals, or `None` if none were found.
    """

    @cache
    def cost(condition: Condition) -> float:
        if isinstance(condition, Literal):
            return effort(condition)
        costs = [cost(part) for part in condition.parts]
        if condition.every:
            return sum(costs)
        return min(costs, default=inf)

    # A depth-first search. Each branch has the literals chosen so far, and the conditions that are still to be met.
    branches: list[tuple[tuple[Literal, ...], tuple[Condition, ...]]] = [((), (goal.condition,))]
    for _ in range(_SEARCH_LIMIT):
        if not branches:
            return None
        chosen, agenda = branches.pop()
        if not agenda:
            return chosen

        condition = _in_positive_terms(agenda[0], count)
        rest = agenda[1:]
        if isinstance(condition, Literal):
            if cost(condition) < inf and _fits(condition, chosen) and _fits_beside(condition, chosen, can_meet):
                branches.append((_including(condition, chosen), rest))
        elif condition.every:  # What is certain is settled before any choice is made.
            branches.append((chosen, (*condition.literal_parts, *rest, *condition.gate_parts)))
        else:
            cheapest_first = sorted(condition.parts, key=cost)
            for alternative in reversed(cheapest_first):  # The last branch is the next to be tried.
                branches.append((chosen, (alternative, *rest)))
    return None


def _including(new: Literal, chosen: tuple[Literal, ...]) -> tuple[Literal, ...]:
    if new in chosen:
        return chosen
    return (*chosen, new)


def _in_positive_terms(condition: Condition, count: int) -> Condition:
    """Rewrite a negated `on_table` or `clear` as a choice of facts, which say where a block is to go.

    A block that is not on the table is on another block. One that is not clear has another on it.
    """
    if isinstance(condition, Gate) or condition.positive or condition.predicate not in ("on_table", "clear"):
        return condition

    block = condition.subject
    others = [other for other in range(count) if other != block]
    if condition.predicate == "on_table":
        alternatives = [Literal("on", block, other) for other in others]
    else:
        alternatives = [Literal("on", other, block) for other in others]
    return Gate(every=False, parts=tuple(alternatives))


def _fits(new: Literal, chosen: tuple[Literal, ...]) -> bool:
    """Whether the towers and the orientations that the literals describe are still possible with `new`."""
    if new.negated() in chosen:
        return False

    # Each block has one thing under it, one thing on it, and one orientation.
    layout = {*chosen, new}
    stackings = facts_of(layout, "on")
    supported = [fact.subject for fact in facts_of(layout, "on", "on_table")]
    covered = [fact.other for fact in stackings]
    uncovered = [fact.subject for fact in facts_of(layout, "clear")]
    oriented = [fact.subject for fact in facts_of(layout, "ori_of")]
    if _has_repeats(supported) or _has_repeats(covered + uncovered) or _has_repeats(oriented):
        return False

    # No block is under itself.
    supports = {fact.subject: fact.other for fact in stackings}
    block = new.subject
    while block in supports:
        block = supports[block]
        if block == new.subject:
            return False
    return True


def _fits_beside(new: Literal, chosen: tuple[Literal, ...], can_meet: _CanMeet) -> bool:
    """Whether the two blocks of `new` can still stand side by side, if any literal asks for that."""
    about_pair = [literal for literal in (*chosen, new) if set(literal.blocks) == set(new.blocks)]
    sides = frozenset(literal for literal in about_pair if literal.predicate in domain.BESIDE)
    if not any(literal.positive for literal in sides):
        return True
    if facts_of(about_pair, "on"):
        return False
    return can_meet(sides)


def _has_repeats(blocks: list[int]) -> bool:
    return len(set(blocks)) < len(blocks)
