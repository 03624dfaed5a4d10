"""Writing `eval_results.json`, which has each number of the scored trials as a column, with its aggregates."""

import math
from array import array
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json
from robotrial.results.derived_keys import commands_ratio
from robotrial.results.store import FORMAT_VERSION
from robotrial.results.summary import RunResult

FILE_NAME = "eval_results.json"

_IDENTIFIERS = {
    "episode_index",
    "policy_seed",
    "sim_env_idx",
    "episode_idx_for_sim_env",
    "source_dataset_episode_idx",
    "init_frame_index",
    "layout_id",
    "style_id",
    "expert_video_start_s",
    "expert_video_end_s",
    "output_lerobot_episode_index",
}
"""The numbers in a record that measure nothing."""
_SOMETIMES_NULL = ("partial_progress", "first_success_step", "/first_true_step", "ll_pause_steps")
"""The ends of the keys that get a column even if they are `None` in every record. So do all keys of a replay."""
_SUB_GOAL_OUTCOMES = ("sub_goal_success", "sub_goal_success_ignore_collision")


class EvalResults:
    """Collects the numbers of a run's scored trials, one record at a time, and writes them."""

    def __init__(self, result: RunResult) -> None:
        self._result = result
        self._trials: list[tuple[int, int]] = []
        self._goal_conjuncts: list[list[str]] = []
        self._columns: dict[str, array[float]] = {}
        self._commands_ratios: list[float] = []
        self._sub_goals: dict[str, list[bool]] = defaultdict(list)
        """The outcomes of all sub-goals, by the key of their skill."""

    def add(self, record: Mapping[str, Any]) -> None:
        """Take the record of a scored trial. Its stages count as numbers too."""
        values = {**record, **record["stages"]}
        for key, value in values.items():
            if key in _IDENTIFIERS:
                continue
            if isinstance(value, int | float):
                self._padded_column(key).append(value)
            elif value is None and (key.endswith(_SOMETIMES_NULL) or key.startswith("replay_")):
                self._padded_column(key).append(math.nan)

        ratio = commands_ratio(record)
        if ratio is not None:
            self._commands_ratios.append(ratio)
        self._add_sub_goals(record)

        self._trials.append((record["episode_index"], record["policy_seed"]))
        self._goal_conjuncts.append([part["predicate"] for part in record.get("goal_progress", ())])

    def write(self) -> None:
        """Write the file into the run's folder. A list takes one line, however many trials it has."""
        columns = {key: np.asarray(self._padded_column(key)) for key in self._columns}
        overview = self._overview(columns)

        with replacing(self._result.folder / FILE_NAME) as file:
            file.write("{\n")
            for key, value in overview.items():
                indent = 2 if isinstance(value, dict) else None
                file.write(f"{to_json(key)}: {to_json(value, indent=indent)},\n")

            file.write('"per_episode": {')
            separator = ""
            for key, column in columns.items():
                file.write(f"{separator}\n  {to_json(key)}: {to_json(column)}")
                separator = ","
            file.write("\n}}\n")

    def _add_sub_goals(self, record: Mapping[str, Any]) -> None:
        for key in _SUB_GOAL_OUTCOMES:
            for sub_goal, succeeded in zip(record.get("sub_goals", ()), record.get(key, ()), strict=False):
                skill = sub_goal["name"].split()[0]
                self._sub_goals[f"{key}_{skill}"].append(succeeded)

    def _metrics(self, columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """The aggregates of each column. As in ToyBlocks, a skill's success is over its sub-goals, not the trials."""
        metrics = {key: _aggregate(column) for key, column in columns.items()}
        for key, outcomes in self._sub_goals.items():
            if key in metrics:
                metrics[f"{key}_per_trial"] = metrics[key]
            metrics[key] = _aggregate(np.array(outcomes, dtype=float))
        return metrics

    def _success_efficiency(self) -> float | None:
        """The mean of the ratios of commands. As in ToyBlocks, a run that starts within demonstrations has none."""
        if not self._commands_ratios or self._result.header.args.get("init_after_hl_action"):
            return None
        return fmean(self._commands_ratios)

    def _padded_column(self, key: str) -> "array[float]":
        """The column of a key, with NaN for each trial so far that lacks the key."""
        column = self._columns.setdefault(key, array("d"))
        column.extend([math.nan] * (len(self._trials) - len(column)))
        return column

    def _overview(self, columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """All that the file holds before the columns."""
        result = self._result
        return {
            "format_version": FORMAT_VERSION,
            "robotrial_version": result.header.robotrial_version,
            "args": result.header.args,
            "protocol": result.header.protocol,
            "protocol_sha256": result.protocol_sha256,
            "notes": result.notes,
            "num_episodes": result.success.n,
            "num_errors": result.n_errors,
            "num_left_out": result.n_left_out,
            "num_unfinished": result.n_unfinished,
            "num_restarted": result.n_restarted,
            "success_rate": result.success.rate,
            "success_rate_bounds": result.bounds,
            "ci95": result.success.ci95,
            "elapsed_seconds": result.elapsed_seconds,
            "success_efficiency": self._success_efficiency(),
            "metrics": self._metrics(columns),
            "per_episode_trials": self._trials,
            "per_episode_goal_conjuncts": self._goal_conjuncts,
        }


def _aggregate(column: np.ndarray) -> dict[str, Any]:
    finite = column[np.isfinite(column)]
    if not len(finite):
        return {"mean": None, "std": None, "min": None, "max": None, "count": 0}
    return {"mean": finite.mean(), "std": finite.std(), "min": finite.min(), "max": finite.max(), "count": len(finite)}
