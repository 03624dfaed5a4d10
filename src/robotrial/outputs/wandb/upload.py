"""Uploading a run's options, figures and tables to W&B. `log_run` runs this module as a process."""

import json
import logging
import os
import secrets
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb

from robotrial.datasets import clips
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import strict
from robotrial.helpers.video import encode
from robotrial.outputs import eval_results
from robotrial.outputs.diagnostics.plots import plot_goal_progress
from robotrial.outputs.wandb.log import OUTCOME_FILE
from robotrial.outputs.wandb.run_stats import run_stats
from robotrial.results.summary import RunResult, load

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
"""The version of `wandb.json`."""

# The keys of the tables in the W&B run.
RUN_STATS = "summary/run_stats_table"
AGGREGATES = "eval/aggregates_table"
EPISODES = "videos/episodes_with_expert_table"

# How many rows the table of episodes has, and how many of the first rows get each kind of media.
MAX_ROWS = 10_000
MAX_VIDEOS = 500
MAX_PLOTS = 200
MAX_EXPERTS = 50

_FIGURES = {
    "debug/inputs": "diagnostics/*_inputs.png",
    "debug/joints": "diagnostics/*_joints.png",
    "debug/state": "diagnostics/*_state.png",
    "debug/depth": "diagnostics/*_depth_*.png",
    "debug/hl_conditioning_staleness": "hl_conditioning_staleness.png",
}
_STATISTICS = ("mean", "std", "min", "max", "count")
_AGGREGATE_NAMES = {"success": "success_rate", "partial_progress": "mean_partial_progress"}
_RECORD_COLUMNS = ("episode_index", "policy_seed", "status", "success", "prompt")
_MEDIA_COLUMNS = ("video", "expert_video", "goal_progress")

_CONFIG_KEYS = ("protocol", "protocol_sha256", "policy_metadata", "high_level_metadata", "machine", "robotrial_version")
"""The keys of `summary.json` that go into the W&B run's config, after the options."""
_SUMMARY_KEYS = (
    "success_rate",
    "n_episodes",
    "n_success",
    "n_scenes",
    "n_errors",
    "n_left_out",
    "n_unfinished",
    "n_restarted",
    "n_in_doubt",
    "mean_partial_progress",
    "elapsed_seconds",
    "steps_per_second",
)
"""The keys of `summary.json` that go into the W&B run's summary."""


def upload(folder: Path, project: str, scratch: Path) -> str:
    """Create or update the W&B run of a run folder.

    Args:
        folder: The run's folder.
        project: The W&B project.
        scratch: A folder for the clips and plots that are made only for the upload.

    Returns:
        A line that says where the W&B run is.
    """
    result = load(folder)
    aggregates = _read_eval_results(result)
    metrics = aggregates["metrics"]
    stats = run_stats(result, aggregates)
    with wandb.init(
        project=project,
        id=_wandb_id(folder),
        resume="allow",
        name=os.environ.get("WANDB_NAME") or f"{result.header.name} ({folder.name})",
        job_type=os.environ.get("WANDB_JOB_TYPE") or "eval",
        dir=os.environ.get("WANDB_DIR") or folder,
        # These would describe this process, and not the evaluation.
        settings=wandb.Settings(console="off", disable_git=True, x_disable_stats=True, x_disable_meta=True),
    ) as run:
        run.config.update(_config(result), allow_val_change=True)
        run.summary.update(_summary(result, metrics))
        run.log({AGGREGATES: _aggregates_table(result, metrics)})
        run.log({RUN_STATS: wandb.Table(columns=list(stats), data=[list(stats.values())])})
        for key, pattern in _FIGURES.items():
            figures = sorted(folder.glob(pattern))
            if figures:
                run.log({key: [wandb.Image(str(path), caption=path.stem) for path in figures]})
        run.log({EPISODES: _episodes_table(result, list(aggregates["per_episode"]), _MediaCells(folder, scratch))})

        if run.disabled:
            return "W&B is disabled, so nothing was logged."
        if run.offline:
            return f"W&B, offline: {Path(run.dir).parent}"
        return f"W&B: {run.url}"


def _wandb_id(folder: Path) -> str:
    """The id of a run's W&B run. It is kept in the run's folder, so it outlasts a resume and a move."""
    path = folder / "wandb.json"
    if not path.is_file():
        with replacing(path) as file:
            json.dump({"format_version": FORMAT_VERSION, "id": secrets.token_hex(8)}, file)
    return json.loads(path.read_bytes())["id"]


def _read_eval_results(result: RunResult) -> dict[str, Any]:
    """The content of `eval_results.json`. Raises `InputError` if that file is out of date."""
    path = result.folder / eval_results.FILE_NAME
    content = {}
    if path.is_file():
        content = json.loads(path.read_bytes())
    if content.get("num_episodes") != result.success.n:
        raise InputError("the run is going on, or was killed before it wrote its results: wait for it, or resume it")
    return content


def _config(result: RunResult) -> dict[str, Any]:
    summary = strict(result.to_json())
    return summary["config"] | {key: summary[key] for key in _CONFIG_KEYS}


def _summary(result: RunResult, metrics: Mapping[str, Any]) -> dict[str, Any]:
    summary = result.to_json()
    low, high = result.success.ci95 or (None, None)
    worst_case, best_case = result.bounds
    return {
        **{f"metrics/{name}": aggregates["mean"] for name, aggregates in metrics.items()},
        **{f"stages/{name}": rate.rate for name, rate in result.stages.items()},
        **{key: summary[key] for key in _SUMMARY_KEYS},
        "ci95_low": low,
        "ci95_high": high,
        "worst_case": worst_case,
        "best_case": best_case,
        "notes": "\n".join(result.notes),
    }


def _aggregates_table(result: RunResult, metrics: Mapping[str, Any]) -> wandb.Table:
    """A row for each metric. Success and the stages are rates, and also get their intervals."""
    rates = {**result.stages, "success": result.success}
    intervals = {name: rate.ci95 for name, rate in rates.items()}

    rows = []
    for name, aggregates in metrics.items():
        statistics = [aggregates[statistic] for statistic in _STATISTICS]
        low, high = intervals.get(name) or (None, None)
        rows.append([_AGGREGATE_NAMES.get(name, name), *statistics, low, high])
    return wandb.Table(columns=["metric", *_STATISTICS, "ci95_low", "ci95_high"], data=rows)


def _episodes_table(result: RunResult, metrics: list[str], media: "_MediaCells") -> wandb.Table:
    """A row for each trial, up to `MAX_ROWS`. The records are read twice, so that they are never all in memory."""
    fixed_columns = [*_RECORD_COLUMNS, *_MEDIA_COLUMNS, "error"]
    metric_columns = [name for name in metrics if name not in fixed_columns]
    positions = _row_positions(result)

    rows = {}
    for number, record in enumerate(result.records()):
        if number not in positions:
            continue
        position = positions[number]
        values = record | record.get("stages", {})
        rows[position] = [
            *[record.get(column) for column in _RECORD_COLUMNS],
            *media.cells(record, position),
            record["error"],
            *[_as_float(values.get(column)) for column in metric_columns],
        ]

    ordered_rows = [rows[position] for position in sorted(rows)]
    return wandb.Table(columns=[*fixed_columns, *metric_columns], data=ordered_rows)


def _row_positions(result: RunResult) -> dict[int, int]:
    """The row of each listed trial, by the number of its record. Trials with a video come first, then failures."""
    sort_keys = []
    for record in result.records():
        lacks_video = record["video_path"] is None
        is_failure = record["success"] is False
        sort_keys.append((lacks_video, not is_failure))

    numbers = sorted(range(len(sort_keys)), key=lambda number: sort_keys[number])
    return {number: position for position, number in enumerate(numbers[:MAX_ROWS])}


def _as_float(value: Any) -> float | None:
    if value is None:
        return None
    return float(value)


class _MediaCells:
    """Makes the videos and the plot in each row of the table of episodes."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder = folder
        self._scratch = scratch
        self._expert_paths: dict[clips.Clip, Path] = {}

    def cells(self, record: Mapping[str, Any], position: int) -> list[Any]:
        """The cells of `_MEDIA_COLUMNS` in the row at this position. A cell that cannot be made stays empty."""
        makers = [(self._video, MAX_VIDEOS), (self._expert_video, MAX_EXPERTS), (self._goal_plot, MAX_PLOTS)]
        cells = []
        for make, limit in makers:
            cell = None
            if position < limit:
                try:
                    cell = make(record)
                except Exception as error:
                    logger.warning("Episode %d lacks a video or a plot: %s", record["episode_index"], describe(error))
            cells.append(cell)
        return cells

    def _video(self, record: Mapping[str, Any]) -> wandb.Video | None:
        if not record["video_path"]:
            return None
        return wandb.Video(str(self._folder / record["video_path"]), format="mp4")

    def _expert_video(self, record: Mapping[str, Any]) -> wandb.Video | None:
        """The dataset's video of the episode. It is cut out, since a file of LeRobot v3.0 joins many episodes."""
        if "expert_video_path" not in record:
            return None
        clip = clips.Clip(record["expert_video_path"], record["expert_video_start_s"], record["expert_video_end_s"])

        if clip not in self._expert_paths:
            fps = record["expert_episode_length"] / record["expert_episode_seconds"]
            video = encode(clip.frames(), fps)
            if video is None:
                return None
            path = self._scratch / f"expert_{len(self._expert_paths)}.mp4"
            path.write_bytes(video)
            self._expert_paths[clip] = path
        return wandb.Video(str(self._expert_paths[clip]), format="mp4")

    def _goal_plot(self, record: Mapping[str, Any]) -> wandb.Image | None:
        if not record.get("goal_progress"):
            return None
        path = self._scratch / f"goal_{record['episode_index']}_{record['policy_seed']}.png"
        path.write_bytes(plot_goal_progress(record))
        return wandb.Image(str(path))


def main() -> None:
    """Upload the run that the command line names, and leave the outcome in the scratch folder."""
    folder, project, scratch = sys.argv[1:]
    outcome_path = Path(scratch, OUTCOME_FILE)
    try:
        location = upload(Path(folder), project, Path(scratch))
        outcome_path.write_text(location, "utf-8")
    except Exception as error:
        outcome_path.write_text(describe(error), "utf-8")
        raise


if __name__ == "__main__":
    main()
