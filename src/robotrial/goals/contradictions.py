"""Whether a goal contradicts itself. Only contradictions that no tolerance can bridge count."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from robotrial.goals.goal import Condition, Gate, Goal, Literal

_SEARCH_LIMIT = 20_000
"""A goal that takes more steps to refute is given the benefit of the doubt."""

Excludes = Callable[[Literal, frozenset[Literal]], bool]
"""Whether a world's own rules keep a literal from holding together with others."""


def is_contradictory(goal: Goal, excludes: Excludes) -> bool:
    """Whether every way to choose among the goal's alternatives leads to literals that cannot hold together."""
    stack: list[tuple[frozenset[Literal], tuple[Condition, ...]]] = [(frozenset(), (Gate(True, goal.conjuncts),))]
    for _ in range(_SEARCH_LIMIT):
        if not stack:
            return True
        chosen, agenda = stack.pop()
        if not agenda:
            return False
        first = agenda[0]
        rest = agenda[1:]
        if isinstance(first, Literal):
            if not _clashes(first, chosen) and not excludes(first, chosen):
                stack.append((chosen | {first}, rest))
        elif first.every:  # What is certain comes before any choice.
            certain = [part for part in first.parts if isinstance(part, Literal)]
            open_parts = [part for part in first.parts if isinstance(part, Gate)]
            stack.append((chosen, (*certain, *rest, *open_parts)))
        else:
            stack.extend((chosen, (part, *rest)) for part in first.parts)
    return False


def _clashes(new: Literal, chosen: frozenset[Literal]) -> bool:
    if replace(new, positive=not new.positive) in chosen:
        return True
    if not new.positive:
        return False
    if new.predicate == "ori_of":
        return new.other < 0
    if new.predicate == "clear":
        return any(fact.other == new.subject for fact in _stacked(chosen))
    if new.predicate == "on":
        return Literal("clear", new.other) in chosen or new.subject in _all_under(new.other, chosen)
    return False


def _stacked(literals: frozenset[Literal]) -> Iterator[Literal]:
    return (literal for literal in literals if literal.positive and literal.predicate == "on")


def _all_under(block: int, literals: frozenset[Literal]) -> set[int]:
    """The blocks that the literals put lower than this one."""
    under: set[int] = set()
    level = {block}
    while level:
        level = {fact.other for fact in _stacked(literals) if fact.subject in level} - under
        under |= level
    return under
