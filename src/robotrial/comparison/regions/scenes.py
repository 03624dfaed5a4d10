"""The factors of many scenes as a table, and the conditions that a region of them can be made of."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from robotrial.comparison.regions.region import Between, Condition, OneOf, Region
from robotrial.core.factors import Factor, Values

_LIMIT_QUANTILES = np.sin(np.linspace(0, np.pi / 2, 65)[1:-1]) ** 2
"""Where a condition with one end can have it. They lie closer together in the tails, where regions are small."""
_RANGE_QUANTILES = np.linspace(0, 1, 21)[1:-1]
"""Where a condition with two ends can have them."""
_SHARE_OF_RANGES = 0.4
"""How much of a factor's prior weight goes to its conditions with two ends."""
_FEWEST_ROUND_STEPS = 50
"""An end is a multiple of the largest of 1, 0.5, 0.1, 0.05 and so on that divides a spread into so many steps."""
_MOST_CATEGORIES = 200
_MOST_JOINED_CATEGORIES = 300
"""The most conditions that join two of a factor's categories, and the most that join three."""


class Scenes:
    """The factors of a list of scenes. A scene is known by its place in the list.

    Attributes:
        columns: The values of each factor. A scene that lacks one has NaN, or an empty text for a category.
    """

    def __init__(self, rows: Sequence[Values]) -> None:
        self._count = len(rows)
        self.columns: dict[Factor, np.ndarray] = {}
        for factor in dict.fromkeys(factor for row in rows for factor in row):
            values = [row.get(factor) for row in rows]
            if any(isinstance(value, str) for value in values):
                self.columns[factor] = np.array(["" if value is None else str(value) for value in values])
            else:
                numbers = np.array(values, dtype=float)
                self.columns[factor] = np.where(np.isfinite(numbers), numbers, np.nan)

    def __len__(self) -> int:
        return self._count

    def meeting(self, condition: Condition) -> np.ndarray:
        """(scenes,) bool: which scenes meet a condition."""
        column = self.columns.get(condition.factor)
        if column is None:
            return np.zeros(self._count, dtype=bool)
        return condition.holds(column)

    def within(self, region: Region) -> np.ndarray:
        """(scenes,) bool: which scenes lie in a region."""
        return np.all([self.meeting(condition) for condition in region.conditions], axis=0)

    def conditions(self) -> dict[Condition, float]:
        """Each condition that tells some of the scenes from others, with its prior weight. A factor's add up to 1."""
        weights: dict[Condition, float] = {}
        for factor, column in self.columns.items():
            is_category = column.dtype.kind == "U"
            kinds = list(_on_categories(factor, column) if is_category else _on_numbers(factor, column))
            total = sum(share for share, conditions in kinds if conditions)
            for share, conditions in kinds:
                weights |= {condition: share / total / len(conditions) for condition in conditions}
        return weights


def _on_numbers(factor: Factor, column: np.ndarray) -> Iterator[tuple[float, list[Condition]]]:
    """The conditions with one end and those with two, each kind with its share of the prior weight."""
    values = column[~np.isnan(column)]
    is_whole = bool(np.all(values == np.round(values)))
    limits = _round_ends(values, _LIMIT_QUANTILES, is_whole)
    above = [Between(factor, low=limit, is_whole=is_whole) for limit in limits]
    below = [Between(factor, high=limit, is_whole=is_whole) for limit in limits]
    yield 1 - _SHARE_OF_RANGES, [*above, *below]

    pairs = combinations(_round_ends(values, _RANGE_QUANTILES, is_whole), 2)
    yield _SHARE_OF_RANGES, [Between(factor, low, high, is_whole) for low, high in pairs]


def _round_ends(values: np.ndarray, quantiles: np.ndarray, is_whole: bool) -> list[float]:
    """Round numbers near these quantiles, each with values on both of its sides. A sentence can give them exactly."""
    if not values.size:
        return []
    spread = np.ptp(np.quantile(values, [0.01, 0.99]))
    if spread < 1e-9:  # The values differ only by rounding.
        return []

    largest_step = max(spread / _FEWEST_ROUND_STEPS, 1 if is_whole else 0)
    exponent = math.floor(math.log10(largest_step))
    step = 10.0**exponent
    if 5 * step <= largest_step:
        step *= 5

    multiples = np.round(np.quantile(values, quantiles) / step) * step
    ends = np.unique(np.round(multiples, -exponent)) + 0.0  # Adding makes -0.0 into 0.0.
    return ends[(ends >= values.min()) & (ends < values.max())].tolist()


def _on_categories(factor: Factor, column: np.ndarray) -> Iterator[tuple[float, list[Condition]]]:
    """The conditions of one, two and three categories, each kind with its share of the prior weight."""
    counts = Counter(column.tolist())
    commonest = [name for name, count in counts.most_common(_MOST_CATEGORIES) if name and count > 1]
    for size in (1, 2, 3):
        if size < len(counts) and math.comb(len(commonest), size) <= _MOST_JOINED_CATEGORIES:
            yield 0.5**size, [OneOf(factor, names) for names in combinations(sorted(commonest), size)]
