"""The content of a dataset's `meta/stats.json`, gathered file by file."""

import math
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_LEAST_SAMPLE_ROWS = 10_000
"""The quantiles come from at least this many evenly spaced rows. The other figures come from all."""
_QUANTILE_SPANS = (("q01", "q99"), ("q10", "q90"))
"""The pairs of quantiles that trainers scale to -1 and 1."""
_LEAST_SPAN = 0.01
"""The share of a component's whole range that such a pair must cover, or rare values would be scaled to millions."""


class Statistics:
    """Gathers the extremes, mean, standard deviation and quantiles of each component of one column.

    What is not finite is left out, and a component that has nothing else gets zeros. The figures are fit to normalise
    the same rows with: no value is divided by a spread that is next to nothing beside it.
    """

    def __init__(self) -> None:
        self._row_count = 0

        # Each of these becomes an array with one value per component.
        self._lowest: Any = np.inf
        self._highest: Any = -np.inf
        self._known_count: Any = 0.0
        self._sum: Any = 0.0
        self._sum_of_squares: Any = 0.0

        # The sample holds every row whose number is a multiple of the stride.
        self._sample: np.ndarray | None = None
        self._stride = 1

    def add(self, column: Column) -> None:
        """Take in the column's rows from one more file."""
        if isinstance(column, Repeated):
            values = np.asarray(column.values)
            repeats = column.counts
        else:
            values = np.asarray(column)
            repeats = np.ones(len(column), dtype=int)

        width = math.prod(values.shape[1:])
        table = values.reshape(len(repeats), width)
        added_rows = int(repeats.sum())

        if table.dtype.kind == "f" and np.isinf(table).any():
            table = np.where(np.isinf(table), np.nan, table)

        self._add_to_totals(table, repeats, added_rows)
        self._add_to_sample(table, repeats, added_rows)
        self._row_count += added_rows

    def to_json(self) -> dict[str, list[float]]:
        """The column's entry in `meta/stats.json`: a list per figure, with one value per component."""
        divisor = np.maximum(self._known_count, 1)
        mean = self._sum / divisor
        variance = np.maximum(self._sum_of_squares / divisor - mean**2, 0)
        varies = self._highest > self._lowest  # Rounding must not give a constant a deviation, or another mean.

        # The two extremes alone give this much deviation, which rounding in the sums can lose.
        least_deviation = (self._highest - self._lowest) / np.sqrt(2 * divisor)
        deviation = np.maximum(np.sqrt(variance), least_deviation)

        figures = {
            "min": self._lowest,
            "max": self._highest,
            "mean": np.where(varies, mean, self._lowest),
            "std": np.where(varies, deviation, 0),
            **self._quantiles(width=len(mean)),
        }
        entry = {name: np.where(np.isfinite(values), values, 0).tolist() for name, values in figures.items()}
        entry["count"] = [self._row_count]
        return entry

    def _add_to_totals(self, table: np.ndarray, repeats: np.ndarray, added_rows: int) -> None:
        """Update the extremes and the sums. Row i of `table` (values, components) stands for `repeats[i]` rows."""
        components = np.array(table.T, dtype=float, order="C")  # A copy, which is overwritten below.
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(components, axis=1, initial=np.inf))
        self._highest = np.fmax(self._highest, np.fmax.reduce(components, axis=1, initial=-np.inf))

        known_count = np.full(len(components), added_rows)
        is_nan = np.isnan(components)
        if is_nan.any():
            known_count = known_count - _weighted_sums(is_nan, repeats)
            components[is_nan] = 0
        self._known_count += known_count

        weights = repeats.astype(float)
        self._sum += _weighted_sums(components, weights)
        squares = np.square(components, out=components)
        self._sum_of_squares += _weighted_sums(squares, weights)

    def _add_to_sample(self, table: np.ndarray, repeats: np.ndarray, added_rows: int) -> None:
        """Extend the sample, and thin it by half whenever it would reach twice its least size."""
        sample = table[:0] if self._sample is None else self._sample
        while (self._row_count + added_rows) // self._stride >= 2 * _LEAST_SAMPLE_ROWS:
            sample = sample[::2]
            self._stride *= 2

        first_sampled_row = -self._row_count % self._stride
        sampled_rows = np.arange(first_sampled_row, added_rows, self._stride)
        places_in_table = np.searchsorted(repeats.cumsum(), sampled_rows, side="right")
        self._sample = np.concatenate([sample, table[places_in_table]])

    def _quantiles(self, width: int) -> dict[str, np.ndarray]:
        """Each quantile of the `width` components, as the nearest value of the sample.

        A pair of quantiles that covers next to none of a component's range is replaced by the extremes.
        """
        sample = self._sample
        if sample is None or self._row_count == 0:
            sample = np.zeros((1, width))

        ordered = np.sort(sample.T.astype(float), axis=1)  # NaN comes last.
        known_counts = np.count_nonzero(~np.isnan(ordered), axis=1)
        last_known = np.maximum(known_counts - 1, 0)

        quantiles = {}
        for name, share in QUANTILES.items():
            ranks = np.rint(share * last_known).astype(int)
            quantiles[name] = ordered[np.arange(width), ranks]

        least_span = _LEAST_SPAN * (self._highest - self._lowest)
        for low, high in _QUANTILE_SPANS:
            is_narrow = quantiles[high] - quantiles[low] < least_span
            quantiles[low] = np.where(is_narrow, self._lowest, quantiles[low])
            quantiles[high] = np.where(is_narrow, self._highest, quantiles[high])
        return quantiles


def _weighted_sums(components: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of each row of `components`."""
    return np.einsum("ij,j", components, weights)
