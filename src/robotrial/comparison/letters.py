"""The compact letter display of a comparison: runs that share a letter are not separated."""

from collections import defaultdict
from collections.abc import Sequence
from string import ascii_letters


def letters(ranking: Sequence[str], separated: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Give one letter to each largest set of runs in which no two are separated.

    Args:
        ranking: The names of the runs, the best first. The best run is in the set `a`.
        separated: The pairs of names whose difference is significant.

    Returns:
        The letters of each run, by its name.
    """
    sets = {frozenset(ranking)}
    for a, b in separated:
        sets = _split_apart(sets, a, b)
    ordered_sets = sorted(sets, key=lambda members: sorted(map(ranking.index, members)))

    letters_by_run: dict[str, str] = defaultdict(str)
    for number, members in enumerate(ordered_sets):
        for name in members:
            letters_by_run[name] += _letter(number)
    return {name: letters_by_run[name] for name in ranking}


def _split_apart(sets: set[frozenset[str]], a: str, b: str) -> set[frozenset[str]]:
    """Split each set that holds both runs in two, and drop the sets that then lie within another."""
    parts = set()
    for members in sets:
        if a in members and b in members:
            parts.add(members - {a})
            parts.add(members - {b})
        else:
            parts.add(members)
    return {members for members in parts if not any(members < other for other in parts)}


def _letter(number: int) -> str:
    if number < len(ascii_letters):
        return ascii_letters[number]
    return f"({number})"
