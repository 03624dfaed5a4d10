"""What goes into a run's W&B run. `wandb_log` runs this module as a process."""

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
from robotrial.outputs.diagnostics.plots import plot_goal_progress
from robotrial.results.summary import RunResult, load

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_ROWS, MAX_VIDEOS, MAX_PLOTS, MAX_EXPERTS = 10_000, 500, 200, 50
"""Of the episodes table. Trials with a video come first, then failures."""
AGGREGATES, EPISODES = "eval/aggregates_table", "videos/episodes_with_expert_table"

_KINDS = ("mean", "std", "min", "max", "count")
_FACTS = ("episode_index", "policy_seed", "status", "success", "prompt")
_MEDIA = ("video", "expert_video", "goal_progress")
_SUMMARY = (
    *("success_rate", "n_episodes", "n_success", "n_scenes", "n_errors", "n_unfinished"),
    *("n_restarted", "n_in_doubt"),
    *("mean_partial_progress", "elapsed_seconds", "steps_per_second"),
)


def upload(folder: Path, project: str, scratch: Path) -> str:
    """Returns where the run is."""
    result = load(folder)
    header, metrics = result.header, _metrics(result)
    with wandb.init(
        project=project,
        id=_run_id(folder),
        resume="allow",
        name=os.environ.get("WANDB_NAME") or f"{header.name} ({folder.name})",
        job_type=os.environ.get("WANDB_JOB_TYPE") or "eval",
        dir=os.environ.get("WANDB_DIR") or folder,
        # These would describe this process, and not the evaluation.
        settings=wandb.Settings(console="off", disable_git=True, x_disable_stats=True, x_disable_meta=True),
    ) as run:
        run.config.update(_config(result), allow_val_change=True)
        run.summary.update(_summary(result, metrics))
        run.log({AGGREGATES: _aggregates_table(result, metrics)})
        for kind in ("inputs", "joints"):
            if figures := sorted(folder.glob(f"diagnostics/*_{kind}.png")):
                run.log({f"debug/{kind}": [wandb.Image(str(path), caption=path.stem) for path in figures]})
        run.log({EPISODES: _episodes_table(result, list(metrics), _Media(folder, scratch))})
        if run.disabled:
            return "W&B is disabled, so nothing was logged."
        return f"W&B, offline: {Path(run.dir).parent}" if run.offline else f"W&B: {run.url}"


def _run_id(folder: Path) -> str:
    """It is kept in the folder, so it outlasts a resume and a move."""
    path = folder / "wandb.json"
    if not path.is_file():
        with replacing(path) as file:
            json.dump({"format_version": FORMAT_VERSION, "id": secrets.token_hex(8)}, file)
    return json.loads(path.read_bytes())["id"]


def _metrics(result: RunResult) -> dict[str, Any]:
    path = result.folder / "eval_results.json"
    written = json.loads(path.read_bytes()) if path.is_file() else {}
    if written.get("num_episodes") != result.success.n:
        raise InputError("the run is going on, or was killed before it wrote its results: wait for it, or resume it")
    return written["metrics"]


def _config(result: RunResult) -> dict[str, Any]:
    kept = ("protocol", "protocol_sha256", "policy_metadata", "high_level_metadata", "machine", "robotrial_version")
    summary = strict(result.to_json())
    return summary["config"] | {key: summary[key] for key in kept}


def _summary(result: RunResult, metrics: Mapping[str, Any]) -> dict[str, Any]:
    summary = result.to_json()
    low, high = result.success.ci95 or (None, None)
    worst_case, best_case = result.bounds
    return {
        **{f"metrics/{name}": values["mean"] for name, values in metrics.items()},
        **{f"stages/{name}": rate.rate for name, rate in result.stages.items()},
        **{key: summary[key] for key in _SUMMARY},
        "ci95_low": low,
        "ci95_high": high,
        "worst_case": worst_case,
        "best_case": best_case,
        "notes": "\n".join(result.notes),
    }


def _aggregates_table(result: RunResult, metrics: Mapping[str, Any]) -> wandb.Table:
    renamed = {"success": "success_rate", "partial_progress": "mean_partial_progress"}
    rows = []
    for name, values in metrics.items():
        rate = result.success if name == "success" else result.stages.get(name)
        interval = (rate.ci95 if rate else None) or (None, None)
        rows.append([renamed.get(name, name), *(values[kind] for kind in _KINDS), *interval])
    return wandb.Table(columns=["metric", *_KINDS, "ci95_low", "ci95_high"], data=rows)


def _episodes_table(result: RunResult, metrics: list[str], media: "_Media") -> wandb.Table:
    numbers = [name for name in metrics if name not in (*_FACTS, *_MEDIA, "error")]
    ranks = [(record["video_path"] is None, record["success"] is not False) for record in result.records()]
    places = {number: place for place, number in enumerate(sorted(range(len(ranks)), key=ranks.__getitem__))}
    rows = {}
    for number, record in enumerate(result.records()):
        if (place := places.get(number, MAX_ROWS)) < MAX_ROWS:
            values = record | record.get("stages", {})
            cells = [None if values.get(name) is None else float(values[name]) for name in numbers]
            rows[place] = [*map(record.get, _FACTS), *media.of(record, place), record["error"], *cells]
    return wandb.Table(columns=[*_FACTS, *_MEDIA, "error", *numbers], data=[rows[place] for place in sorted(rows)])


class _Media:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._scratch = folder, scratch
        self._experts: dict[clips.Clip, Path] = {}

    def of(self, record: Mapping[str, Any], place: int) -> list[Any]:
        """A cell that cannot be made stays empty."""
        cells = []
        for make, limit in ((self._video, MAX_VIDEOS), (self._expert, MAX_EXPERTS), (self._plot, MAX_PLOTS)):
            try:
                cells.append(make(record) if place < limit else None)
            except Exception as error:
                logger.warning("Episode %d lacks a video or a plot: %s", record["episode_index"], describe(error))
                cells.append(None)
        return cells

    def _video(self, record: Mapping[str, Any]) -> wandb.Video | None:
        return wandb.Video(str(self._folder / record["video_path"]), format="mp4") if record["video_path"] else None

    def _expert(self, record: Mapping[str, Any]) -> wandb.Video | None:
        """It is cut out, since a v3.0 file joins many episodes."""
        if "expert_video_path" not in record:
            return None
        clip = clips.Clip(*(record[f"expert_video_{key}"] for key in ("path", "start_s", "end_s")))
        if clip not in self._experts:
            video = encode(clip.frames(), record["expert_episode_length"] / record["expert_episode_seconds"])
            if video is None:
                return None
            self._experts[clip] = self._scratch / f"expert_{len(self._experts)}.mp4"
            self._experts[clip].write_bytes(video)
        return wandb.Video(str(self._experts[clip]), format="mp4")

    def _plot(self, record: Mapping[str, Any]) -> wandb.Image | None:
        if not record.get("goal_progress"):
            return None
        path = self._scratch / f"goal_{record['episode_index']}_{record['policy_seed']}.png"
        path.write_bytes(plot_goal_progress(record))
        return wandb.Image(str(path))


def main() -> None:
    folder, project, scratch = sys.argv[1:]
    outcome = Path(scratch, "outcome.txt")
    try:
        outcome.write_text(upload(Path(folder), project, Path(scratch)), "utf-8")
    except Exception as error:
        outcome.write_text(describe(error), "utf-8")
        raise


if __name__ == "__main__":
    main()
