"""The statistics that LeRobot keeps for each episode, and from which its tools pool those of a dataset or a part."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated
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
    """Measure each episode's rows of a column of numbers, leaving out NaN. `state_figures` reads the result.

    Args:
        column: The rows of these episodes, one after the other.
        lengths: The number of rows of each episode.

    Returns:
        An array of shape (layers, episodes, components).
    """
    if isinstance(column, Repeated):
        values = np.asarray(column.values)
        if np.array_equal(column.counts, lengths):
            return _measure_equally_long(values.reshape(len(lengths), -1, 1))
        column = np.repeat(values, column.counts, axis=0)

    rows = column.reshape(len(column), -1)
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
    ordered.sort()  # NaN comes last.
    length = ordered.shape[-1]

    if np.isfinite(ordered[..., [0, -1]]).all():
        is_known: Any = True
        known_counts = np.full(ordered.shape[:2], length)
    else:
        ordered[np.isinf(ordered)] = np.nan
        ordered.sort()
        is_known = ~np.isnan(ordered)
        known_counts = is_known.sum(axis=-1)

    divisor = np.maximum(known_counts, 1)
    ranks = np.rint(_SHARES * (divisor[..., None] - 1)).astype(int)
    ranked = np.take_along_axis(ordered, ranks, axis=-1)

    mean = ordered.sum(axis=-1, dtype=float, where=is_known) / divisor
    mean = np.where(ranked[..., 0] == ranked[..., 1], ranked[..., 0], mean)  # A constant gets no deviation by rounding.
    variance = np.square(ordered - mean[..., None]).sum(axis=-1, where=is_known) / divisor
    return np.stack([*np.moveaxis(ranked, -1, 0), mean, variance, 1 - known_counts / length])
