"""Running the oracle, and writing its successful trials as a dataset of demonstrations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from robotrial.config.text import parse_size
from robotrial.core.capabilities import HasCameras
from robotrial.core.trial import Rollout
from robotrial.datasets import layout
from robotrial.datasets.attaching import attach
from robotrial.datasets.writer import EnvironmentState, staging, warn_of_upgrade, write_dataset
from robotrial.helpers.errors import InputError
from robotrial.outputs.dataset import describe_run
from robotrial.results.store import FILE_NAME, open_store
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.workflows.render import Sizes, check_sizes, render_runs
from robotrial.workflows.resume import resume
from robotrial.workflows.run import run
from robotrial.worlds.registry import open_task

RUNS = "runs"
"""The folder of the oracle's runs, within the dataset's. They make it resumable, and nothing else needs them."""

_DEFAULT_TIME_LIMIT_S = 180.0
_MAX_RUNS = 8


@dataclass(frozen=True)
class Demonstrations:
    """What `generate` has written."""

    folder: Path
    """The dataset's folder. It holds no dataset if no trial succeeded."""
    num_episodes: int
    num_frames: int
    dropped: list[dict[str, Any]]
    """The records of the trials that failed or ended in an error."""
    runs: list[RunResult]
    """The oracle's runs. The first has the episodes that were asked for, and any others replace dropped ones."""

    @property
    def exit_status(self) -> int:
        """The command's exit status: 1 if there are fewer demonstrations than were asked for, else 0."""
        return int(self.num_episodes < self.runs[0].header.num_trials)


def generate(
    config: RunConfig | None = None,
    /,
    *,
    cameras: bool = True,
    encode_prompt: bool = False,
    lean: bool = False,
    progress: bool = False,
    **options: Any,
) -> Demonstrations:
    """Write the oracle's demonstrations as a LeRobot dataset, as `robotrial generate` does. Call it again to resume.

    Args:
        config: The options to start from. Unset: the defaults.
        cameras: Draw the camera videos, at `image_size`. Without any, the dataset has the scene's state instead.
        encode_prompt: Write the prompt as numbers in `observation.environment_state`, for a policy that reads no text.
        lean: Write only the columns that lerobot's policies read, which it loads several times faster.
        progress: Show the progress bars and each run's closing table.
        options: Fields of `RunConfig`. `output_dir` is the dataset's folder.

    Example:
        robotrial.generate(problem="stack2", num_episodes=100, output_dir="demos", image_size="128x128")
    """
    config = (config or RunConfig()).updated(options)
    if config.output_dir is None:
        raise InputError("Name the dataset's folder with --output-dir.")
    return record_demonstrations(
        config, config.output_dir, cameras=cameras, encode_prompt=encode_prompt, lean=lean, progress=progress
    )


def record_demonstrations(
    config: RunConfig,
    output_dir: Path,
    *,
    cameras: bool = True,
    encode_prompt: bool = False,
    lean: bool = False,
    progress: bool = False,
) -> Demonstrations:
    """Run the oracle on the episodes that `config` names, and write its successes to `output_dir`.

    Where episodes are sampled for a `--problem` and not listed, further ones replace those that are dropped.
    """
    _check_input(config, output_dir)
    size = parse_size(config.image_size) if config.image_size else None
    config = _oracle_config(config)
    task = open_task(config)
    sizes: Sizes = {}
    if cameras:
        sizes = HasCameras.of(task).camera_sizes(size)
        check_sizes(sizes)

    results = _run_oracle(config, output_dir / RUNS, progress)
    dropped = _unsuccessful_records(results)
    num_successes = _count_successes(results)
    if not num_successes:
        return Demonstrations(output_dir, num_episodes=0, num_frames=0, dropped=dropped, runs=results)

    run_folders = [result.folder for result in results]
    columns = task.columns()
    renders = output_dir / layout.RENDERS
    clip_folders = layout.own_provenance(output_dir).get("videos", {})
    if cameras:
        clip_folders |= render_runs(run_folders, task, renders, sizes, progress)

    environment_state: EnvironmentState | None = None
    if encode_prompt:
        environment_state = "prompt"
    elif not clip_folders:
        environment_state = "scene"

    read_rollouts = partial(_successful_rollouts, run_folders)
    provenance = {"run": describe_run(results[0].header), "dropped_trials": len(dropped)}
    warn_of_upgrade(output_dir)
    # The first run's lock keeps a second command from writing the dataset at the same time.
    with open_store(run_folders[0], write=True), staging(output_dir) as staged:
        num_frames = write_dataset(
            staged, read_rollouts, columns, task.control_hz, provenance, environment_state, lean, for_training=True
        )
        attach(staged, renders, clip_folders, columns)
    return Demonstrations(output_dir, num_successes, num_frames, dropped, results)


def _check_input(config: RunConfig, output_dir: Path) -> None:
    if config.policy not in (None, "oracle") or config.serve is not None:
        raise InputError("Demonstrations are the oracle's. Leave out --policy, or record yours with robotrial run.")

    is_resumed = (output_dir / RUNS / "0" / FILE_NAME).is_file()
    if is_resumed or not output_dir.exists():
        return
    episode_set = config.values().get("episode_set")  # `robotrial recover` keeps its own in the dataset's folder.
    is_free = output_dir.is_dir() and all(path == episode_set for path in output_dir.iterdir())
    if not is_free:
        raise InputError(f"{output_dir} is not an empty folder. Choose another --output-dir.")


def _oracle_config(config: RunConfig) -> RunConfig:
    """The options of the oracle's runs, which only record states. The dataset and its videos are made afterwards."""
    oracle_config = replace(
        config,
        policy="oracle",
        videos="none",
        save_lerobot=False,
        image_size=None,
        episode_length_s=config.episode_length_s or _DEFAULT_TIME_LIMIT_S,
    )
    return oracle_config.with_defaults()


def _run_oracle(config: RunConfig, folder: Path, progress: bool) -> list[RunResult]:
    """Run the episodes that were asked for. If they are sampled, run further ones until enough have succeeded."""
    first_run = _run_or_resume(config, folder / "0", progress)
    results = [first_run]

    can_sample_more = "problem" in config.sources and config.episode_indices is None
    if not can_sample_more or not first_run.success.count:
        return results

    while len(results) < _MAX_RUNS:
        num_missing = first_run.header.num_trials - _count_successes(results)
        if not num_missing:
            break
        first_index = results[-1].header.episode_indices[-1] + 1
        last_index = first_index + num_missing - 1
        further = replace(config, episode_indices=f"{first_index}-{last_index}", policy_seed=config.policy_seed[:1])
        results.append(_run_or_resume(further, folder / str(len(results)), progress))
    return results


def _run_or_resume(config: RunConfig, folder: Path, progress: bool) -> RunResult:
    config = replace(config, output_dir=folder)
    assert config.output_dir is not None
    if has_begun(config.output_dir):
        return resume(config.output_dir, progress=progress, **config.values())
    return run(config, progress=progress)


def _count_successes(results: Sequence[RunResult]) -> int:
    return sum(result.success.count for result in results)


def _unsuccessful_records(results: Sequence[RunResult]) -> list[dict[str, Any]]:
    records = []
    for result in results:
        records += [record for record in result.records() if not record["success"]]
    return records


def _successful_rollouts(run_folders: Sequence[Path]) -> Iterator[Rollout]:
    for folder in run_folders:
        with open_store(folder) as store:
            yield from store.rollouts(only_successes=True)
