"""The result files of a run folder. Records pass through one at a time, so a large run needs little memory."""

import csv
import logging
import math
from array import array
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.trial import SCORED, rollout_folder
from robotrial.core.verification import RECORD_KEY
from robotrial.helpers.errors import describe
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import csv_cells, to_json
from robotrial.outputs import verification
from robotrial.outputs.report.run import RunReport
from robotrial.results import skills
from robotrial.results.store import FORMAT_VERSION, RunStore
from robotrial.results.summary import RunResult, read_records, summarize

logger = logging.getLogger(__name__)

_IDENTIFIERS = {
    *("episode_index", "policy_seed", "sim_env_idx", "episode_idx_for_sim_env"),
    *("source_dataset_episode_idx", "init_frame_index", "layout_id", "style_id"),
    *("expert_video_start_s", "expert_video_end_s", "output_lerobot_episode_index"),
}
_SOMETIMES_NULL = ("partial_progress", "first_success_step", "/first_true_step", "replay_first_divergence_step")


def export(store: RunStore, stop_reason: str | None = None) -> RunResult:
    result, folder, columns = summarize(store, stop_reason), store.folder, _Columns()
    report = RunReport(result)
    with (
        replacing(folder / "eval_episodes.json") as episodes,
        replacing(folder / "episodes.jsonl") as lines,
        replacing(folder / "simulation_results.csv") as table,
    ):
        writer = csv.writer(table)
        writer.writerow(csv_cells(_row({}, result.stages)))
        episodes.write("[")
        for number, record in enumerate(read_records(store)):
            episodes.write(f"{',' if number else ''}\n{to_json(record)}")
            row = _row(record, result.stages)
            lines.write(to_json(row) + "\n")
            writer.writerow(csv_cells(row.values()))
            if result.header.views:
                _write_info(folder, row, result.header.args["policy_seed"])
            if record["status"] == SCORED:
                columns.add(record)
            report.add(record)
        episodes.write("\n]\n")
    _write_eval_results(folder / "eval_results.json", result, columns)
    with replacing(folder / "summary.json") as file:
        file.write(to_json(result.to_json(), indent=2) + "\n")
    with replacing(folder / skills.FILE_NAME) as file:
        file.write(to_json(result.skills.to_json(), indent=2) + "\n")
    if result.header.args["dataset_path"]:
        checks = verification.combine(record[RECORD_KEY] for record in store.records() if RECORD_KEY in record)
        if checks is not None:
            verification.write(folder / verification.FILE_NAME, checks)
    try:
        report.write()
    except Exception as error:
        logger.warning(
            "The results are saved, but report.html is not; `robotrial report` writes it. %s", describe(error)
        )
    return result


def _write_info(folder: Path, row: Mapping[str, Any], seeds: list[int]) -> None:
    with replacing(folder / rollout_folder(row["episode_index"], row["policy_seed"], seeds) / "info.txt") as file:
        file.writelines(f"{key}: {to_json(value)}\n" for key, value in row.items())


def _row(record: Mapping[str, Any], stages: Iterable[str]) -> dict[str, Any]:
    """A trial in the columns of the exact-replay protocol, whose reward is the highest of any step."""

    def pick(*keys: str) -> dict[str, Any]:
        return {key: record.get(key) for key in keys}

    return {
        **pick("episode_index", "policy_seed", "status", "success"),
        "reward": float(record["return"] > 0) if "return" in record else None,
        **pick("policy_steps", "video_path", "layout_id", "style_id"),
        "language": record.get("prompt"),
        **pick("target_mesh_keys"),
        **{name: record.get("stages", {}).get(name) for name in stages},
        **pick("partial_progress", "episode_len", "trajectory_sha256", "error"),
        **pick("failure_cause", "attempts", "in_doubt", "env_return", "env_max_reward"),
    }


class _Columns:
    """The numbers of the scored trials, by key. NaN stands where a trial has none."""

    def __init__(self) -> None:
        self.trials: list[tuple[int, int]] = []
        self.conjuncts: list[list[str]] = []
        self._numbers: dict[str, array[float]] = {}

    def add(self, record: Mapping[str, Any]) -> None:
        for key, value in {**record, **record["stages"]}.items():
            is_number = isinstance(value, int | float) or (value is None and key.endswith(_SOMETIMES_NULL))
            if is_number and key not in _IDENTIFIERS:
                self._padded(key).append(math.nan if value is None else value)
        self.trials.append((record["episode_index"], record["policy_seed"]))
        self.conjuncts.append([part["predicate"] for part in record.get("goal_progress", ())])

    def numbers(self) -> dict[str, np.ndarray]:
        return {key: np.asarray(self._padded(key)) for key in self._numbers}

    def _padded(self, key: str) -> "array[float]":
        values = self._numbers.setdefault(key, array("d"))
        values.extend([math.nan] * (len(self.trials) - len(values)))
        return values


def _aggregate(values: np.ndarray) -> dict[str, Any]:
    known = values[np.isfinite(values)]
    kinds = ("mean", "std", "min", "max")
    return {kind: getattr(known, kind)() if len(known) else None for kind in kinds} | {"count": len(known)}


def _write_eval_results(path: Path, result: RunResult, columns: _Columns) -> None:
    header, numbers = result.header, columns.numbers()
    head = {
        "format_version": FORMAT_VERSION,
        "robotrial_version": header.robotrial_version,
        "args": header.args,
        "protocol": header.protocol,
        "protocol_sha256": result.protocol_sha256,
        "notes": result.notes,
        "num_episodes": result.success.n,
        "num_errors": result.n_errors,
        "num_unfinished": result.n_unfinished,
        "num_restarted": result.n_restarted,
        "success_rate": result.success.rate,
        "success_rate_bounds": result.bounds,
        "ci95": result.success.ci95,
        "elapsed_seconds": result.elapsed_seconds,
        "metrics": {key: _aggregate(values) for key, values in numbers.items()},
        "per_episode_trials": columns.trials,
        "per_episode_goal_conjuncts": columns.conjuncts,
    }
    with replacing(path) as file:
        file.write("{\n")
        for key, value in head.items():
            file.write(f"{to_json(key)}: {to_json(value, indent=2 if isinstance(value, dict) else None)},\n")
        file.write('"per_episode": {')
        for number, (key, values) in enumerate(numbers.items()):
            file.write(f"{',' if number else ''}\n  {to_json(key)}: {to_json(values)}")
        file.write("\n}}\n")
