"""The breaking point of an axis: the level at which half of the plain successes are lost.

The interval inverts a test. Its lower end is a level that retains significantly more than half, and its upper end one
that retains significantly less. Both are levels that were played, so it needs no model of the curve: only that a
higher level does not retain more. It holds for a sudden drop as for a slow one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from robotrial.comparison.paired import rounded
from robotrial.comparison.robustness.levels import HALF, PairedLevel

_DIGITS = 3
"""The significant digits of a breaking point."""


@dataclass(frozen=True)
class Crossing:
    """Where the levels that were played so far put the breaking point."""

    low: float
    """The highest level that surely lies below it, or 0."""
    high: float | None
    """The lowest level that surely lies above it. `None` if there is none."""
    estimate: float | None
    """`None` if the levels retain more than half, up to the last."""
    is_whole: bool
    """Whether the levels are whole numbers."""

    @property
    def interval(self) -> tuple[float, float | None]:
        """The 95% interval of the breaking point."""
        if self.is_whole:
            return self.low + 1, self.high
        return self.low, self.high


def find_crossing(levels: Mapping[float, PairedLevel], is_whole: bool) -> Crossing:
    """The breaking point that these levels show. One at which the plain run solves no scene shows nothing."""
    retained: dict[float, float] = {0: 1.0}
    high = None
    for level in sorted(levels):
        share = levels[level].retained
        if share is not None:
            retained[level] = share
        if levels[level].surely_breaks:
            high = level
            break

    # This is where the best fit by a curve that never rises falls to one half.
    sums = [rounded(total) for total in accumulate(share - HALF for share in retained.values())]
    last_above = sums.index(max(sums))
    in_order = list(retained)

    holding = [level for level in in_order[1 : last_above + 1] if levels[level].surely_holds]
    low = max(holding, default=0)
    if last_above == len(in_order) - 1:
        return Crossing(low, high, None, is_whole)

    before, after = in_order[last_above : last_above + 2]
    share_of_gap = (retained[before] - HALF) / (retained[before] - retained[after])
    estimate = before + share_of_gap * (after - before)
    if is_whole:
        return Crossing(low, high, math.ceil(rounded(estimate)), is_whole)
    within_gap = min(max(significant(estimate, _DIGITS), before), after)
    return Crossing(low, high, within_gap, is_whole)


def significant(number: float, digits: int) -> float:
    """A number, rounded to this many significant digits."""
    return float(f"{number:.{digits}g}")
