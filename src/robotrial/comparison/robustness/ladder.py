"""Which levels of an axis are played: its listed ones from the lowest up, and then more around the breaking point.

The choice follows from the results of that axis alone. A stress test therefore takes the same course when it is
resumed, and whichever other axes it has.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from robotrial.comparison.robustness.breaking import find_crossing, significant
from robotrial.comparison.robustness.levels import PairedLevel
from robotrial.comparison.robustness.model import Level

Curve = dict[Level, PairedLevel]
"""The levels of one axis that one policy has played."""
Curves = dict[str, Curve]
"""One policy's curves, by the name of the axis."""
Play = Callable[[list[tuple[str, Level]]], list[PairedLevel]]
"""Has one policy play these levels, each after the name of its axis."""

ADDED_LEVELS = 4
"""How many levels an axis may add for each policy, unless the user says otherwise."""

_NEARLY_NOTHING = 0.1
"""No higher level is played after one that retains at most this share of the plain successes."""
_STEP_DOWN = 3
"""A level that is added below all others is this many times smaller than the lowest."""
_ROUNDING_SHARE = 0.15
"""Rounding may move an added level by this share of the gap that it divides."""
_MOST_DIGITS = 3


@dataclass(frozen=True)
class Ladder:
    """The levels of one axis in a stress test."""

    name: str
    unit: str
    listed: tuple[Level, ...]
    """The levels that are fixed beforehand: numbers in rising order, or names."""
    is_whole: bool = False
    plays_all: bool = False
    """Whether every listed level is played, whatever the lower ones show."""
    max_added: int = ADDED_LEVELS
    """The most levels that may be added for one policy."""

    @property
    def has_names(self) -> bool:
        """Whether its levels are names, which have no order."""
        return any(isinstance(level, str) for level in self.listed)

    def max_levels(self, n_policies: int) -> int:
        """The most levels that can be played, where each policy also plays those that were added for the other."""
        if self.has_names:
            return len(self.listed)
        count = len(self.listed) + n_policies * self.max_added
        if self.is_whole:
            return min(count, int(self.listed[-1]))
        return count


def count_tests(ladders: Sequence[Ladder], n_policies: int) -> int:
    """The most levels that each policy can play, which is the number of tests that its results are corrected for."""
    return sum(ladder.max_levels(n_policies) for ladder in ladders)


def numbered(curve: Curve) -> dict[float, PairedLevel]:
    """The levels of a curve that are numbers."""
    return {level: pair for level, pair in curve.items() if not isinstance(level, str)}


def sweep_axes(ladders: Sequence[Ladder], play: Play) -> Curves:
    """Play one policy's levels, in rounds that take all axes one step further."""
    curves: Curves = {ladder.name: {} for ladder in ladders}
    while True:
        wanted = []
        for ladder in ladders:
            wanted += [(ladder.name, level) for level in _next_levels(ladder, curves[ladder.name])]
        if not wanted:
            return curves
        _play_into(curves, wanted, play)


def catch_up(curves: Curves, others: Curves, play: Play) -> None:
    """Add to one policy's curves the levels that only the other policy has played."""
    wanted = []
    for name, curve in others.items():
        wanted += [(name, level) for level in curve if level not in curves[name]]
    if wanted:
        _play_into(curves, wanted, play)


def _play_into(curves: Curves, wanted: list[tuple[str, Level]], play: Play) -> None:
    for (name, level), pair in zip(wanted, play(wanted), strict=True):
        curves[name][level] = pair


def _next_levels(ladder: Ladder, curve: Curve) -> list[Level]:
    """The levels of an axis's next round. The list is empty when the axis is done."""
    unplayed = [level for level in ladder.listed if level not in curve]
    if ladder.has_names or (unplayed and ladder.plays_all):
        return unplayed

    if not curve:
        return unplayed[:1]
    if not any(pair.reached for pair in curve.values()):  # A low level may be too small to change anything.
        return [level for level in ladder.listed[-1:] if level not in curve]

    if unplayed:
        level_below = ladder.listed[ladder.listed.index(unplayed[0]) - 1]
        if (curve[level_below].retained or 0) > _NEARLY_NOTHING:
            return unplayed[:1]

    n_added = len(curve.keys() - ladder.listed)
    if n_added >= ladder.max_added:
        return []
    added = _level_to_add(ladder, curve)
    return [] if added is None else [added]


def _level_to_add(ladder: Ladder, curve: Curve) -> float | None:
    """The middle of the widest gap that holds the breaking point, or that lies just inside an end of its interval."""
    levels = numbered(curve)
    crossing = find_crossing(levels, ladder.is_whole)
    if crossing.estimate is None or not any(map(_shows_loss, levels.values())):
        return None

    gaps = []
    for lower, upper in pairwise([0, *sorted(levels)]):
        if lower < crossing.estimate <= upper or lower == crossing.low or upper == crossing.high:
            gaps.append((lower, upper))
    gaps.sort(key=lambda gap: gap[1] - gap[0], reverse=True)

    for lower, upper in gaps:
        middle = _middle(lower, upper, ladder.is_whole)
        if lower < middle < upper:
            return middle
    return None


def _shows_loss(pair: PairedLevel) -> bool:
    """Whether a level has a loss that is significant without the correction, which depends on the other axes."""
    effect = pair.effect(n_tests=1)
    return effect is not None and effect.verdict == "a_better"


def _middle(lower: float, upper: float, is_whole: bool) -> float:
    """The level halfway between two others on a logarithmic scale, with as few digits as will do."""
    exact = math.sqrt(lower * upper) if lower else upper / _STEP_DOWN
    if is_whole:
        return max(lower + 1, round(exact))

    for digits in range(1, _MOST_DIGITS):
        middle = significant(exact, digits)
        if abs(middle - exact) <= _ROUNDING_SHARE * (upper - lower):
            return middle
    return significant(exact, _MOST_DIGITS)
