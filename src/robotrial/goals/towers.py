"""What a goal asks of towers, whichever of its alternatives is chosen. Blocks are known by their indices."""

from collections.abc import Iterator, Mapping

from robotrial.goals.goal import Condition, Goal, Literal, facts_of

Supports = Mapping[int, int]
"""The block under each block that stands on another."""


def required_literals(condition: Condition) -> Iterator[Literal]:
    """The literals that hold in every state that satisfies a condition, because they are under no `or`."""
    if isinstance(condition, Literal):
        yield condition
    elif condition.every:
        for part in condition.parts:
            yield from required_literals(part)


def required_supports(goal: Goal) -> Supports:
    """Which block the goal requires under which."""
    return {fact.subject: fact.other for fact in facts_of(required_literals(goal.condition), "on")}


def has_forked_tower(goal: Goal) -> bool:
    """Whether a goal requires two blocks on one, or one block on two supports."""
    required = set(required_literals(goal.condition))
    supported = [fact.subject for fact in facts_of(required, "on", "on_table")]
    covered = [fact.other for fact in facts_of(required, "on")]
    return len(set(supported)) < len(supported) or len(set(covered)) < len(covered)


def tower_heights(supports: Supports) -> dict[int, int]:
    """How many blocks each tower of two or more has, by its lowest block."""
    heights: dict[int, int] = {}
    for block in supports:
        downwards = _from_block_down(block, supports)
        base = downwards[-1]
        heights[base] = max(heights.get(base, 0), len(downwards))
    return heights


def most_moves(start: Supports, goal: Goal) -> int:
    """How many moves it takes at most to build the towers that a goal requires.

    Each block that has to move goes to the table, and from there onto its support.
    """
    to_move = blocks_to_move(start, goal)
    return len(to_move.intersection(start)) + len(to_move.intersection(required_supports(goal)))


def blocks_to_move(start: Supports, goal: Goal) -> set[int]:
    """The blocks that are out of place or in the way of the towers that a goal requires, and all that stand on them."""
    required = list(required_literals(goal.condition))
    wanted = required_supports(goal)
    on_table = {fact.subject for fact in facts_of(required, "on_table")}
    to_uncover = {*wanted.values(), *(fact.subject for fact in facts_of(required, "clear"))}

    def stands_wrong(block: int) -> bool:
        if block in wanted:
            return start.get(block) != wanted[block]
        return block in start and (block in on_table or start[block] in to_uncover)

    return {block for block in {*start, *wanted} if any(map(stands_wrong, _from_block_down(block, start)))}


def _from_block_down(block: int, supports: Supports) -> list[int]:
    """A block, and then those under it. A circle, which a goal may describe, is followed once."""
    downwards = [block]
    while downwards[-1] in supports and supports[downwards[-1]] not in downwards:
        downwards.append(supports[downwards[-1]])
    return downwards
