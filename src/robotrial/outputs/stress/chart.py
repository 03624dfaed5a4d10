"""Where the marks of an axis's chart lie. All places are shares of the chart's width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from robotrial.comparison.robustness.model import AxisResult, Level
from robotrial.results.variations import level_text

PLAIN_PLACE = 0.03
_FIRST_PLACE = 0.22
_LAST_PLACE = 0.94
_WIDTH_PER_CHARACTER = 0.024
"""Of a label, on the narrowest screen."""
_LONGEST_LABEL = 14


class Tick(NamedTuple):
    """A label under the chart."""

    place: float
    label: str


class Band(NamedTuple):
    """The interval of a breaking point, with the estimate."""

    start: float
    end: float
    estimate: float


class LevelScale:
    """Places the levels of one axis to the right of the plain run: numbers by their logarithm, and names evenly.

    Args:
        results: What each policy has shown on the axis.
    """

    def __init__(self, results: Sequence[AxisResult]) -> None:
        self._levels: list[Level] = list(dict.fromkeys(level.level for axis in results for level in axis.levels))
        self._added = {level.level for axis in results for level in axis.levels if level.is_added}
        self._has_names = any(axis.has_named_levels for axis in results)
        if not self._has_names:
            self._levels.sort(key=float)

    def place(self, level: Level) -> float:
        """The place of a level. Between 0 and the lowest level, the scale is linear."""
        if self._has_names:
            return _FIRST_PLACE + (1 - _FIRST_PLACE) * (self._levels.index(level) + 0.5) / len(self._levels)

        lowest = float(self._levels[0])
        highest = float(self._levels[-1])
        first_place = _FIRST_PLACE if highest > lowest else _LAST_PLACE
        if float(level) <= lowest:
            return PLAIN_PLACE + (first_place - PLAIN_PLACE) * float(level) / lowest
        if float(level) >= highest:
            return _LAST_PLACE
        share = math.log(float(level) / lowest) / math.log(highest / lowest)
        return first_place + (_LAST_PLACE - first_place) * share

    def band(self, axis: AxisResult) -> Band | None:
        """Where a policy breaks, if it does. An open interval reaches the chart's edge."""
        if axis.breaking_point is None or axis.breaking_point_ci95 is None:
            return None
        low, high = axis.breaking_point_ci95
        end = 1.0 if high is None else self.place(high)
        return Band(self.place(low), end, self.place(axis.breaking_point))

    def ticks(self) -> list[Tick]:
        """The labels of the plain run and of the levels that have room. Listed and higher levels have precedence."""
        ticks = [Tick(PLAIN_PLACE, "plain")]
        highest_first = self._levels[::-1]
        for level in sorted(highest_first, key=lambda level: level in self._added):
            label = level_text(level)
            if len(label) > _LONGEST_LABEL:
                label = "…" + label[1 - _LONGEST_LABEL :]  # The end of a path says the most.
            tick = Tick(self.place(level), label)
            if not any(_overlap(tick, other) for other in ticks):
                ticks.append(tick)
        return sorted(ticks)


def _overlap(one: Tick, other: Tick) -> bool:
    characters_between = (len(one.label) + len(other.label)) / 2 + 1
    return abs(one.place - other.place) < characters_between * _WIDTH_PER_CHARACTER


def within_one(difference: float) -> float:
    """A difference of shares, held inside its chart. A policy can keep more than all of its plain successes."""
    return max(-1.0, min(1.0, difference))


def ends_within_one(ends: tuple[float, float]) -> list[float]:
    """`within_one` for both ends of an interval."""
    return [within_one(end) for end in ends]
