"""The statistics that LeRobot keeps for each episode, and from which its tools pool those of a dataset or a part."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated, rows_of
from robotrial.datasets.statistics import QUANTILES

_RANKED = {"min": 0.0, "max": 1.0, **QUANTILES}
"""The figures that are values of the column, each with the share of the values that lie below it."""
_SHARES = np.array(list(_RANKED.values()))

# The layers of a measurement that follow those of `_RANKED`.
_MEAN = len(_RANKED)
_VARIANCE = _MEAN + 1
_MISSING_SHARE = _VARIANCE + 1
_LAYERS = _MISSING_SHARE + 1


def measure_episodes(column: Column, lengths: np.ndarray) -> np.ndarray:
    """Measure each episode's rows of a column of numbers, as far as they are finite, for `state_figures`.

    Args:
        column: The rows of these episodes, one after the other.
        lengths: The number of rows of each episode.

    Returns:
        An array of shape (layers, episodes, components).
    """
    if isinstance(column, Repeated) and np.array_equal(column.counts, lengths):
        return _measure_equally_long(np.reshape(column.values, (len(lengths), -1, 1)))

    rows = rows_of(column).reshape(lengths.sum(), -1)
    first_rows = lengths.cumsum() - lengths
    measured = np.empty((_LAYERS, len(lengths), rows.shape[1]))
    for length in np.unique(lengths):
        episodes = np.flatnonzero(lengths == length)
        their_rows = rows[first_rows[episodes, None] + np.arange(length)]
        measured[:, episodes] = _measure_equally_long(their_rows.swapaxes(1, 2))
    return measured


def state_figures(
    measured: np.ndarray, overall: Mapping[str, Any], true_deviation: Sequence[float] | None = None
) -> dict[str, np.ndarray]:
    """Each figure as (episodes, components). Pooled, the extremes, means and deviations give those of the dataset.

    Readers weigh all components by one count of rows, so NaN cannot be left out. It counts as a value with the mean
    and the deviation of the whole dataset, which changes no pooled figure. What the dataset states beyond its true
    variance is added to that of each episode.

    Args:
        measured: The result of `measure_episodes`.
        overall: The column's entry in the dataset's `meta/stats.json`.
        true_deviation: The column's standard deviation, if that entry may state a larger one.
    """
    true_variance = np.square(overall["std"] if true_deviation is None else true_deviation)
    missing_share = measured[_MISSING_SHARE]
    known_share = 1 - missing_share
    offset = overall["mean"] - measured[_MEAN]

    variance = known_share * measured[_VARIANCE] + missing_share * (true_variance + known_share * offset**2)
    variance += np.square(overall["std"]) - true_variance

    figures = {"mean": measured[_MEAN] + missing_share * offset, "std": np.sqrt(variance)}
    for layer, name in enumerate(_RANKED):
        figures[name] = np.where(known_share > 0, measured[layer], overall["mean"])
    return figures


def _measure_equally_long(values: np.ndarray) -> np.ndarray:
    """The measurement of (episodes, components, rows) values."""
    ordered = np.array(values, dtype=np.promote_types(values.dtype, np.float32), order="C")
    ordered.sort()
    length = ordered.shape[-1]

    # Counted from the lowest value, a constant gets no deviation by rounding, and few digits cancel in the variance.
    if np.isfinite(ordered[..., [0, -1]]).all():
        known_counts: Any = length
        ranked = ordered[..., np.rint(_SHARES * (length - 1)).astype(int)]
        above_lowest = np.subtract(ordered, ranked[..., :1], dtype=float)
    else:
        ordered[np.isinf(ordered)] = np.nan
        ordered.sort()  # NaN comes last.
        known_counts = np.count_nonzero(~np.isnan(ordered), axis=-1)
        ranks = np.rint(_SHARES * np.maximum(known_counts[..., None] - 1, 0)).astype(int)
        ranked = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=-1))
        above_lowest = np.nan_to_num(np.subtract(ordered, ranked[..., :1], dtype=float), copy=False)

    divisor = np.maximum(known_counts, 1)
    mean_above_lowest = np.einsum("ecr->ec", above_lowest) / divisor
    mean_square = np.einsum("ecr,ecr->ec", above_lowest, above_lowest) / divisor

    measured = np.empty((_LAYERS, *ordered.shape[:2]))
    measured[:_MEAN] = np.moveaxis(ranked, -1, 0)
    measured[_MEAN] = ranked[..., 0] + mean_above_lowest
    measured[_VARIANCE] = np.maximum(mean_square - mean_above_lowest**2, 0)
    measured[_MISSING_SHARE] = 1 - known_counts / length
    return measured
