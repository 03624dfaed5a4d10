"""Users' metrics, and the summary of any metric over a trial."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from robotrial.core.world import World
from robotrial.goals.progress import first_true_step, is_goal_flag
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.formats import csv_cells


class UserMetrics:
    """Each is a function of the world that returns one value per environment, or a dict of such arrays."""

    def __init__(self, names: Sequence[str]) -> None:
        self._functions: dict[str, Callable[[World], Any]] = {name: plugins.load("metric", name) for name in names}

    def add_to(self, stats: Mapping[str, np.ndarray], world: World) -> dict[str, np.ndarray]:
        merged = dict(stats)
        for name, function in self._functions.items():
            try:
                result = function(world)
                named = result if isinstance(result, Mapping) else {re.split("[:.]", name)[-1]: result}
                arrays = {str(key): np.asarray(values, dtype=float) for key, values in named.items()}
            except Exception as error:
                raise InputError(
                    f"The metric {name} failed with {describe(error)}. "
                    "It must take the world and return an array of numbers. "
                    "Mend it and resume the run, or resume it without the metric: robotrial resume RUN --metric ''"
                ) from error
            for key, values in arrays.items():
                if values.shape != (world.num_envs,):
                    raise InputError(
                        f"The metric {key} has the shape {values.shape}. "
                        f"Return one value per environment: ({world.num_envs},)."
                    )
                if key in merged or key == "step":
                    raise InputError(f"There already is a metric named {key}. Rename the one of {name}.")
                merged[key] = values
        return merged


@cache
def _keys(name: str) -> list[str]:
    return [f"stats/{name}/{kind}" for kind in ("mean", "min", "max", "final")]


def step_table(history: Mapping[str, np.ndarray]) -> bytes:
    """A CSV file with a row for each step."""
    names, text = sorted(history), io.StringIO()
    rows = np.transpose([history[name][1:] for name in names]).tolist()
    writer = csv.writer(text)
    writer.writerow(csv_cells(["step", *names]))
    writer.writerows(csv_cells([step, *row]) for step, row in enumerate(rows))
    return text.getvalue().encode()


def summarize(history: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The `stats/` keys of a record. Each series begins with the start, which only `initial` reports."""
    if not history:
        return {}
    names = sorted(history)
    steps = np.array([history[name][1:] for name in names])
    if np.isnan(mean := steps.mean(axis=1)).any():
        known = ~np.isnan(steps)
        with np.errstate(invalid="ignore"):
            mean = np.where(known, steps, 0).sum(axis=1) / known.sum(axis=1)
    columns = [mean, np.fmin.reduce(steps, axis=1), np.fmax.reduce(steps, axis=1), steps[:, -1]]
    summary: dict[str, Any] = {}
    for name, row in zip(names, np.transpose(columns).tolist(), strict=True):
        summary.update(zip(_keys(name), row, strict=True))
        if is_goal_flag(name):
            summary[f"stats/{name}/initial"] = float(history[name][0])
            summary[f"stats/{name}/first_true_step"] = first_true_step(history[name][1:])
    return summary
