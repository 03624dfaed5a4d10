"""Which policies of a column are not separated from its best."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from robotrial.comparison.matching import without_scenes
from robotrial.comparison.model import Run
from robotrial.comparison.paired import holm
from robotrial.comparison.pairing import success_effect
from robotrial.comparison.sequential import ALPHA
from robotrial.comparison.table.model import AVERAGE, Column

Standing = Literal["best", "not_separated", "withheld", "beaten"]

_Duel = tuple[Column, str, str]
"""A column, and two of its policies. The first is the one that the test may show to be better."""


@dataclass(frozen=True)
class Contender:
    """The trials of one cell."""

    seen: Run
    worst: Run
    """The trials if each without a trustworthy score had failed. It is `seen` itself if there are none."""
    best: Run
    """The trials if each of those had succeeded."""


def standings(columns: Mapping[Column, Mapping[str, Contender]]) -> dict[tuple[str, Column], Standing]:
    """The standing of each policy, in each column that has two or more.

    The best is known only after the fact, so the correction covers every pair of policies, and not only those with
    the best. As in a comparison, it covers all suites or tasks together, and the average on its own.
    """
    contested = {column: contenders for column, contenders in columns.items() if len(contenders) > 1}
    averages = {column: contenders for column, contenders in contested.items() if column == AVERAGE}
    others = {column: contenders for column, contenders in contested.items() if column != AVERAGE}
    return _family_standings(others) | _family_standings(averages)


def _family_standings(columns: Mapping[Column, Mapping[str, Contender]]) -> dict[tuple[str, Column], Standing]:
    rankings = {column: _ranking(contenders) for column, contenders in columns.items()}
    seen_p = {}
    assured_p = {}
    for column, contenders in columns.items():
        for ahead, behind in combinations(rankings[column], 2):
            duel = (column, ahead, behind)
            seen_p[duel], assured_p[duel] = _p_values(contenders[ahead], contenders[behind])
    won_as_seen = _won(seen_p)
    won_in_any_case = _won(assured_p)

    result: dict[tuple[str, Column], Standing] = {}
    for column, (leader, *others) in rankings.items():
        result[leader, column] = "best"
        for policy in others:
            duel = (column, leader, policy)
            if duel in won_in_any_case:
                result[policy, column] = "beaten"
            elif duel in won_as_seen:
                result[policy, column] = "withheld"
            else:
                result[policy, column] = "not_separated"
    return result


def _ranking(contenders: Mapping[str, Contender]) -> list[str]:
    """The policies by their trustworthy successes, so that none leads by breaking down."""
    return sorted(contenders, key=lambda policy: -contenders[policy].seen.assured_rate)


def _p_values(ahead: Contender, behind: Contender) -> tuple[float, float]:
    """The p-value of a lead as it is seen, and if all untrustworthy trials went against it."""
    seen = _p_value_of_lead(ahead.seen, behind.seen)
    if ahead.worst is ahead.seen and behind.best is behind.seen:
        return seen, seen
    return seen, max(seen, _p_value_of_lead(ahead.worst, behind.best))


def _p_value_of_lead(ahead: Run, behind: Run) -> float:
    """The two-sided p-value, or 1 if the scenes that are compared show no lead."""
    if set(ahead.episode_indices) != set(behind.episode_indices):
        ahead = without_scenes(ahead)  # A test of the shared scenes alone would not be about the rates that are shown.
    elif ahead.scenes.keys().isdisjoint(behind.scenes):
        return 1.0
    effect = success_effect(behind, ahead)
    if effect.difference <= 0:
        return 1.0
    return effect.p_unadjusted


def _won(p_values: Mapping[_Duel, float]) -> set[_Duel]:
    corrected = holm(list(p_values.values()))
    return {duel for duel, p_value in zip(p_values, corrected, strict=True) if p_value <= ALPHA}
