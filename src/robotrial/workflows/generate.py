"""The oracle's demonstrations as a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robotrial.config.text import parse_size
from robotrial.core.trial import Rollout
from robotrial.datasets import layout
from robotrial.datasets.attaching import attach
from robotrial.datasets.writer import staging, write_dataset
from robotrial.helpers.errors import InputError
from robotrial.outputs.dataset import describe_run
from robotrial.results.store import FILE_NAME, open_store
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.workflows.render import check_sizes, render_runs
from robotrial.workflows.resume import resume
from robotrial.workflows.run import run
from robotrial.worlds.registry import open_task

RUNS = "runs"
"""In the dataset's folder. They make it resumable, and nothing else needs them."""
_TIME_LIMIT_S = 180.0
_MAX_RUNS = 8


@dataclass(frozen=True)
class Demonstrations:
    folder: Path
    """It holds no dataset if no trial succeeded."""
    num_episodes: int
    num_frames: int
    dropped: list[dict[str, Any]]
    """The records of the trials that failed or ended in an error."""
    runs: list[RunResult]
    """The first has the episodes that were asked for. Any others have the scenes that replace dropped ones."""

    @property
    def exit_status(self) -> int:
        """1 if there are fewer demonstrations than were asked for."""
        return int(self.num_episodes < self.runs[0].header.num_trials)


def generate(
    config: RunConfig | None = None, /, *, cameras: bool = True, progress: bool = False, **options: Any
) -> Demonstrations:
    """Write the oracle's demonstrations as a LeRobot dataset, as `robotrial generate` does. Call it again to resume.

    Args:
        cameras: Draw the camera videos, at `image_size`.
        options: Fields of `RunConfig`. `output_dir` is the dataset's folder.

    Example:
        robotrial.generate(problem="stack2", num_episodes=100, output_dir="demos", image_size="128x128")
    """
    config = (config or RunConfig()).updated(options)
    if config.output_dir is None:
        raise InputError("Name the dataset's folder with --output-dir.")
    return record_demonstrations(config, config.output_dir, cameras=cameras, progress=progress)


def record_demonstrations(
    config: RunConfig, output_dir: Path, *, cameras: bool = True, progress: bool = False
) -> Demonstrations:
    """Run the oracle on the episodes that `config` names, and keep its successes.

    Where scenes are sampled and not listed, further ones take the place of those that are dropped.
    """
    if config.policy not in (None, "oracle") or config.serve is not None:
        raise InputError("Demonstrations are the oracle's. Leave out --policy, or record yours with robotrial run.")
    begun = (output_dir / RUNS / "0" / FILE_NAME).is_file()
    if output_dir.exists() and not begun and _is_in_use(output_dir, config.episode_set):
        raise InputError(f"{output_dir} is not an empty folder. Choose another --output-dir.")
    size = parse_size(config.image_size) if config.image_size else None
    limit = config.episode_length_s or _TIME_LIMIT_S
    config = replace(config, policy="oracle", videos="none", save_lerobot=False, image_size=None)
    task = open_task(config := replace(config, episode_length_s=limit).with_defaults())
    sizes = task.camera_sizes(size) if cameras else {}
    check_sizes(sizes)
    results = _run_oracle(config, output_dir / RUNS, progress)
    dropped = [record for result in results for record in result.records() if not record["success"]]
    kept, frames, folders = sum(result.success.count for result in results), 0, [one.folder for one in results]
    if kept:
        renders, columns = output_dir / layout.RENDERS, task.columns()
        looks = layout.own_provenance(output_dir).get("videos", {})
        looks |= render_runs(folders, task, renders, sizes, progress) if cameras else {}
        provenance = {"run": describe_run(results[0].header), "dropped_trials": len(dropped)}
        with open_store(folders[0], write=True), staging(output_dir) as staged:
            frames = write_dataset(staged, lambda: _successes(folders), columns, task.control_hz, provenance)
            attach(staged, renders, looks, columns)
    return Demonstrations(output_dir, kept, frames, dropped, results)


def _is_in_use(folder: Path, own_set: Path | None) -> bool:
    return not folder.is_dir() or any(path != own_set for path in folder.iterdir())


def _run_oracle(config: RunConfig, folder: Path, progress: bool) -> list[RunResult]:
    results = [_finish(replace(config, output_dir=folder / "0"), progress)]
    if config.problem is None or config.episode_indices is not None or not results[0].success.count:
        return results
    while len(results) < _MAX_RUNS:
        missing = results[0].header.num_trials - sum(result.success.count for result in results)
        if not missing:
            break
        first = results[-1].header.episode_indices[-1] + 1
        more = {"episode_indices": f"{first}-{first + missing - 1}", "policy_seed": config.policy_seed[:1]}
        results.append(_finish(config.updated(more | {"output_dir": folder / str(len(results))}), progress))
    return results


def _finish(config: RunConfig, progress: bool) -> RunResult:
    assert config.output_dir is not None
    if has_begun(config.output_dir):
        return resume(config.output_dir, progress=progress, **vars(config))
    return run(config, progress=progress)


def _successes(folders: Sequence[Path]) -> Iterator[Rollout]:
    for folder in folders:
        with open_store(folder) as store:
            yield from store.rollouts(only_successes=True)
