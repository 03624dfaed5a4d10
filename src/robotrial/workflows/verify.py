"""Scene verification without a run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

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

_BATCH = 32


def verify(
    dataset_path: str | Path, *, output_dir: str | Path | None = None, progress: bool = False, **options: Any
) -> dict[str, Any]:
    """Compare the start of a dataset's episodes with the simulator's, as `robotrial verify` does.

    Args:
        output_dir: Also write the report there, as scene_verification.json.
        options: The fields of `RunConfig` that choose and change episodes, such as `episode_indices`.

    Returns:
        The report. Its `ok` is false if any episode has a hard mismatch or cannot be read.
    """
    config = RunConfig().updated(options | {"dataset_path": dataset_path, "verify_scene": True})
    task = open_task(config)
    source = task.source()
    indices = select(source.indices, config.episode_indices, config.num_episodes)
    source.load(indices[0])  # What is wrong with the whole dataset is bad input, as for a run.
    world = task.make_world(WorldOptions(min(_BATCH, len(indices))))
    with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
        bar.begin("Episodes", 0, len(indices))
        found = _verify_all(world, source, indices, str(config.dataset_path), bar)
        report = strict(verification.combine(item.to_json() for item in found))
    if output_dir is not None:
        path = Path(output_dir).expanduser() / verification.FILE_NAME
        try:
            verification.write(path, report)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --output-dir.") from error
    return report


def _verify_all(
    world: World, source: EpisodeSource, indices: Sequence[int], path: str, bar: ProgressBar
) -> Iterator[Verification]:
    for start in range(0, len(indices), world.num_envs):
        episodes, found = [], []
        for index in indices[start : start + world.num_envs]:
            try:
                episodes.append(source.load(index))
            except InputError as error:
                found.append(Verification(path, index, {}, [Diff("episode", 1, 0, str(error))]))
        if episodes:
            slots = np.arange(len(episodes))
            world.reset(slots, episodes)
            found += world.verify(slots).values()
        yield from sorted(found, key=lambda item: item.episode_index)
        bar.advance(len(found))
