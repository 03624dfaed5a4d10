"""The statistics that LeRobot v2.1 keeps for each episode, and from which its readers pool those of the dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrial.helpers.arrow import pa

_FIGURES = ("min", "max", "mean", "std")


def episode_statistics(
    rows: pa.Table,
    dataset_statistics: Mapping[str, Any],
    counts_closing_actions: bool,
    measured_deviations: Mapping[str, list[float]],
) -> dict[str, Any]:
    """The figures of one episode, by feature. Pooled over all episodes, they give `dataset_statistics`.

    A video gets the figures of the whole dataset, which come from a sample of its episodes.

    Args:
        rows: All rows of the episode.
        dataset_statistics: The content of the dataset's `meta/stats.json`.
        counts_closing_actions: Whether those statistics cover the actions in each episode's last row.
        measured_deviations: Those of the features for which these statistics may state larger ones.
    """
    by_feature = {}
    for name, overall in dataset_statistics.items():
        if name in rows.column_names:
            values = _as_matrix(rows[name])
            is_action = name == "action" or name.startswith("action.")
            if is_action and not counts_closing_actions:
                values[-1] = np.nan
            figures = _figures(values, overall, measured_deviations.get(name, overall["std"]))
        else:
            figures = {figure: overall[figure] for figure in _FIGURES}
        by_feature[name] = figures | {"count": [len(rows)]}
    return by_feature


def _as_matrix(column: pa.ChunkedArray) -> np.ndarray:
    """A copy of a column of numbers, as (rows, components)."""
    values = column.combine_chunks()
    if pa.types.is_nested(values.type):
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).astype(float).reshape(len(column), -1)


def _figures(values: np.ndarray, overall: Mapping[str, Any], measured_deviation: list[float]) -> dict[str, list[float]]:
    """The extremes, mean and standard deviation of each component of (rows, components) values.

    Readers weigh all components by one count of rows, so NaN cannot be left out. It counts as a value with the mean
    and the deviation of the whole dataset, which changes no pooled figure. What the dataset states beyond its
    measured variance is added to that of each episode.
    """
    is_missing = ~np.isfinite(values)
    filled = np.where(is_missing, overall["mean"], values)
    variance = filled.var(axis=0) + is_missing.mean(axis=0) * np.square(measured_deviation)
    variance += np.square(overall["std"]) - np.square(measured_deviation)
    return {
        "min": filled.min(axis=0).tolist(),
        "max": filled.max(axis=0).tolist(),
        "mean": filled.mean(axis=0).tolist(),
        "std": np.sqrt(variance).tolist(),
    }
