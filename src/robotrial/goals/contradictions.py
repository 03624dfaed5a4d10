"""Whether a goal contradicts itself. Only contradictions that no tolerance can bridge count."""

from collections.abc import Callable

from robotrial.goals.goal import Condition, Goal, Literal, facts_of

_SEARCH_LIMIT = 20_000
"""A goal that takes more steps to refute is given the benefit of the doubt."""

Excludes = Callable[[Literal, frozenset[Literal]], bool]
"""Says whether a world's own rules keep a literal from holding together with a set of others."""


def is_contradictory(goal: Goal, excludes: Excludes) -> bool:
    """Whether every way to choose among the goal's alternatives leads to literals that cannot hold together.

    Args:
        goal: The goal to check.
        excludes: The world's rules, which apply on top of those that hold for any blocks.
    """
    # A depth-first search. Each branch has the literals chosen so far, and the conditions that are still to be met.
    branches: list[tuple[frozenset[Literal], tuple[Condition, ...]]] = [(frozenset(), (goal.condition,))]
    for _ in range(_SEARCH_LIMIT):
        if not branches:
            return True
        chosen, agenda = branches.pop()
        if not agenda:
            return False

        condition = agenda[0]
        rest = agenda[1:]
        if isinstance(condition, Literal):
            if not _clashes(condition, chosen) and not excludes(condition, chosen):
                branches.append((chosen | {condition}, rest))
        elif condition.every:  # What is certain comes before any choice.
            branches.append((chosen, (*condition.literal_parts, *rest, *condition.gate_parts)))
        else:
            for alternative in condition.parts:
                branches.append((chosen, (alternative, *rest)))
    return False


def _clashes(new: Literal, chosen: frozenset[Literal]) -> bool:
    """Whether `new` cannot hold together with the `chosen` literals, in any world."""
    if new.negated() in chosen:
        return True
    if not new.positive:
        return False
    if new.predicate == "ori_of":
        return new.other < 0  # No orientation has that name.
    if new.predicate == "clear":
        return any(fact.other == new.subject for fact in facts_of(chosen, "on"))
    if new.predicate == "on":
        return Literal("clear", new.other) in chosen or new.subject in _blocks_under(new.other, chosen)
    return False


def _blocks_under(block: int, chosen: frozenset[Literal]) -> set[int]:
    """The blocks that the literals put lower than this one."""
    stackings = facts_of(chosen, "on")
    under: set[int] = set()
    layer = {block}
    while layer:
        layer = {fact.other for fact in stackings if fact.subject in layer} - under
        under |= layer
    return under
