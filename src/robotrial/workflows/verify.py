"""Comparing the scenes that a simulator builds with a dataset's recordings, without a run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from robotrial.core.capabilities import VerifiesScenes
from robotrial.core.episode import EpisodeSource
from robotrial.core.selection import select
from robotrial.core.verification import Diff, Verification
from robotrial.core.world import World, WorldOptions
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.outputs import verification
from robotrial.runner.config import RunConfig
from robotrial.runner.progress import ProgressBar
from robotrial.worlds.registry import open_task

_BATCH_SIZE = 32


def verify(
    dataset_path: str | Path, *, output_dir: str | Path | None = None, progress: bool = False, **options: Any
) -> dict[str, Any]:
    """Compare the start of a dataset's episodes with the simulator's, as `robotrial verify` does.

    Args:
        dataset_path: The dataset's folder, or a folder of datasets.
        output_dir: Also write the report there, as scene_verification.json.
        progress: Show a progress bar.
        options: The fields of `RunConfig` that choose and change episodes, such as `episode_indices`.

    Returns:
        The report. Its `ok` is false if any episode has a hard mismatch or cannot be read.
    """
    config = RunConfig().updated(options | {"dataset_path": dataset_path, "verify_scene": True})
    dataset_name = str(config.values()["dataset_path"])
    task = open_task(config)
    source = task.source()
    indices = select(source.indices, config.episode_indices, config.num_episodes)
    source.load(indices[0])  # What is wrong with the whole dataset is bad input, as for a run.

    world = task.make_world(WorldOptions(num_envs=min(_BATCH_SIZE, len(indices))))
    with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
        bar.begin("Episodes", 0, len(indices))
        results = _verify_all(world, source, indices, dataset_name, bar)
        report = strict(verification.combine(result.to_json() for result in results))

    if output_dir is not None:
        _write_report(Path(output_dir).expanduser(), report)
    return report


def _verify_all(
    world: World, source: EpisodeSource, indices: Sequence[int], dataset_name: str, bar: ProgressBar
) -> Iterator[Verification]:
    for first in range(0, len(indices), world.num_envs):
        batch = indices[first : first + world.num_envs]
        results = _verify_batch(world, source, batch, dataset_name)
        yield from results
        bar.advance(len(results))


def _verify_batch(world: World, source: EpisodeSource, indices: Sequence[int], dataset_name: str) -> list[Verification]:
    """The results in the order of their episodes. An episode that cannot be read counts as a hard mismatch."""
    episodes = []
    results = []
    for index in indices:
        try:
            episodes.append(source.load(index))
        except InputError as error:
            unreadable = Diff("episode", diff=1, tol=0, note=str(error))
            results.append(Verification(dataset_name, index, sim_context={}, diffs=[unreadable]))

    if episodes:
        slots = np.arange(len(episodes))
        world.reset(slots, episodes)
        if isinstance(world, VerifiesScenes):
            results.extend(world.verify(slots).values())
    return sorted(results, key=lambda result: result.episode_index)


def _write_report(folder: Path, report: dict[str, Any]) -> None:
    path = folder / verification.FILE_NAME
    try:
        verification.write(path, report)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --output-dir.") from error
