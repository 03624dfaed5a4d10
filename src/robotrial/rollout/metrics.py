"""Users' metrics, and the summary of any metric over a trial."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.world import World
from robotrial.goals.progress import first_true_step, is_goal_flag
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.formats import csv_cells


class UserMetrics:
    """The metrics that `--metric` names.

    Each is a function of the world that returns one value per environment, or a dict of such arrays.

    Args:
        names: An entry point or `package.module:name` for each metric.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._functions: dict[str, Callable[[World], Any]] = {name: plugins.load("metric", name) for name in names}

    def add_to(self, stats: Mapping[str, np.ndarray], world: World) -> dict[str, np.ndarray]:
        """A copy of a world's own `stats`, with the present values of the user's metrics.

        Raises:
            InputError: If a metric fails, has the wrong shape, or has a name that is taken.
        """
        merged = dict(stats)
        for name in self._functions:
            for key, values in self._measure(name, world).items():
                if values.shape != (world.num_envs,):
                    raise InputError(
                        f"The metric {key} has the shape {values.shape}. "
                        f"Return one value per environment: ({world.num_envs},)."
                    )
                if key in merged or key == "step":
                    raise InputError(f"There already is a metric named {key}. Rename the one of {name}.")
                merged[key] = values
        return merged

    def _measure(self, name: str, world: World) -> dict[str, np.ndarray]:
        """Call one metric. If it returns a bare array, the array is named after the function."""
        try:
            result = self._functions[name](world)
            if not isinstance(result, Mapping):
                function_name = re.split("[:.]", name)[-1]
                result = {function_name: result}
            return {str(key): np.asarray(values, dtype=float) for key, values in result.items()}
        except Exception as error:
            raise InputError(
                f"The metric {name} failed with {describe(error)}. "
                "It must take the world and return an array of numbers. "
                "Mend it and resume the run, or resume it without the metric: robotrial resume RUN --metric ''"
            ) from error


def step_table(history: Mapping[str, np.ndarray]) -> bytes:
    """A CSV file of a trial's metrics, with a row for each step. The first value of each series is left out."""
    names = sorted(history)
    columns = [history[name][1:] for name in names]
    rows = np.transpose(columns).tolist()

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(csv_cells(["step", *names]))
    for step, row in enumerate(rows):
        writer.writerow(csv_cells([step, *row]))
    return text.getvalue().encode()


def summarize(history: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Sum up a trial's metrics as the `stats/` keys of its record.

    Args:
        history: Each metric at the start and after every step. Only a goal flag's `initial` reports the start.
    """
    if not history:
        return {}
    names = tuple(sorted(history))
    whole = np.array([history[name] for name in names])  # (metrics, 1 + steps)
    values = whole[:, 1:]

    means = _mean_without_nan(values)
    minima = np.fmin.reduce(values, axis=1)
    maxima = np.fmax.reduce(values, axis=1)
    finals = values[:, -1]
    statistics = np.transpose([means, minima, maxima, finals]).ravel().tolist()

    layout = _layout(names)
    summary = layout.blank.copy()
    summary.update(zip(layout.statistic_keys, statistics, strict=True))
    for row, initial_key, first_true_key in layout.flags:
        summary[initial_key] = float(whole[row, 0])
        summary[first_true_key] = first_true_step(values[row])
    return summary


def _mean_without_nan(values: np.ndarray) -> np.ndarray:
    """The mean of each row over the steps that have a value. A row without any gives NaN, and no warning."""
    means = values.mean(axis=1)
    if not np.isnan(means).any():
        return means

    is_known = ~np.isnan(values)
    sums = np.where(is_known, values, 0).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return sums / is_known.sum(axis=1)


class _Layout(NamedTuple):
    """The keys of a summary. Most trials of a run have the same."""

    blank: dict[str, Any]
    """All keys in their order, without values."""
    statistic_keys: list[str]
    """The keys of each metric's mean, least, greatest and final value."""
    flags: list[tuple[int, str, str]]
    """Each goal flag's place among the metrics, and the keys of its initial value and its first true step."""


@lru_cache(maxsize=256)
def _layout(names: tuple[str, ...]) -> _Layout:
    layout = _Layout(blank={}, statistic_keys=[], flags=[])
    for row, name in enumerate(names):
        keys = [f"stats/{name}/{statistic}" for statistic in ("mean", "min", "max", "final")]
        layout.statistic_keys.extend(keys)
        if is_goal_flag(name):
            flag_keys = (f"stats/{name}/initial", f"stats/{name}/first_true_step")
            layout.flags.append((row, *flag_keys))
            keys.extend(flag_keys)
        layout.blank.update(dict.fromkeys(keys))
    return layout
