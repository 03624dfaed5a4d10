"""Camera videos from recorded states, drawn and encoded by the workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console

from robotrial.config.text import parse_size
from robotrial.core.capabilities import ReadsRecordedStates
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.selection import select
from robotrial.core.task import Task
from robotrial.datasets import layout
from robotrial.datasets.attaching import attach_to_finished, trials_of
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.helpers.files import replacing
from robotrial.results.store import FILE_NAME, RunStore, locked, open_store
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Died, DrawCameras, Report
from robotrial.runner.pool import LocalPool
from robotrial.runner.progress import ProgressBar
from robotrial.runner.watchdog import Watchdog
from robotrial.worlds.registry import open_task

Sizes = Mapping[str, tuple[int, int]]
"""The width and height for each camera."""


@dataclass(frozen=True)
class Rendered:
    videos: list[Path]
    dataset: Path | None
    """The dataset that they have become part of, which takes a video of every episode."""


class _Trial(NamedTuple):
    episode_index: int
    policy_seed: int
    load: Callable[[], tuple[Episode, np.ndarray]]


def render(
    folder: str | Path,
    /,
    *,
    episode_indices: str | Sequence[int] | None = None,
    policy_seed: Sequence[int] = (),
    cameras: Sequence[str] = (),
    image_size: str | None = None,
    num_workers: int | None = None,
    gpus: Sequence[int] = (),
    progress: bool = False,
) -> Rendered:
    """Draw the camera videos of a run's scored trials or of a dataset's episodes, as `robotrial render` does.

    Args:
        episode_indices: As the run or the dataset numbers them. Unset: all.
        image_size: Unset: that of the run's `--image-size`, else the world's own.
    """
    folder = Path(folder).expanduser().absolute()
    folder = folder.parent if folder.name == layout.IN_RUN and (folder.parent / FILE_NAME).is_file() else folder
    options: dict[str, Any] = {"episode_indices": episode_indices, "num_workers": num_workers, "gpus": gpus}
    asked = RunConfig(image_size=image_size, **options)
    with ExitStack() as stack:
        if (folder / FILE_NAME).is_file():
            store, root = stack.enter_context(open_store(folder, write=True)), folder / layout.IN_RUN
            task = open_task(RunConfig(**store.header().args))
            trials = _of_run(store, task)
        elif LeRobotDataset.exists(folder):
            stack.enter_context(locked(folder))
            task, root = open_task(RunConfig(dataset_path=folder)), folder
            trials = _of_dataset(folder, task)
        else:
            raise InputError(
                f"{folder} is neither a run nor a dataset. Name a folder with {FILE_NAME} or {layout.INFO}."
            )
        size = asked.image_size or task.config.image_size
        sizes = task.camera_sizes(parse_size(size) if size else None, cameras)
        chosen, renders = _choose(trials, asked.episode_indices, policy_seed), folder / layout.RENDERS
        config = replace(task.config, num_workers=asked.num_workers, gpus=asked.gpus)
        looks = _draw(list(chosen.values()), config, renders, sizes, progress)
        videos = [
            renders / layout.clip_path(looks[name], *trial[:2], name) for trial in chosen.values() for name in looks
        ]
        added = layout.own_provenance(root) and attach_to_finished(root, renders, looks, task.columns())
    return Rendered(videos, root if added else None)


def render_runs(folders: Sequence[Path], task: Task, renders: Path, sizes: Sizes, progress: bool) -> dict[str, str]:
    """Draw the successes of these runs. Returns the look of each camera."""
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(folder, write=True)) for folder in folders]
        trials = [trial for store in stores for _, trial in _of_run(store, task, only_successes=True)]
        return _draw(trials, task.config, renders, sizes, progress)


def check_sizes(sizes: Sizes) -> None:
    if any(side % 2 for size in sizes.values() for side in size):
        raise InputError("A video needs an even width and height. Change --image-size.")


def _of_run(store: RunStore, task: Task, only_successes: bool = False) -> list[tuple[int, _Trial]]:
    """Each trial with the episode index that chooses it."""
    source: Callable[[], EpisodeSource] = cache(task.source)

    def load(trial_id: int) -> tuple[Episode, np.ndarray]:
        rollout = next(store.rollouts(trial_id=trial_id))
        if (episode := task.restore(rollout.episode)) is None:
            episode = source().load(rollout.record["episode_index"])
            if episode.digest() != rollout.record["episode_sha256"]:
                raise InputError(f"Episode {episode.index} has changed since the run. Put its files back.")
        return episode, rollout.states

    kept = [one for one in store.outcomes() if one.success or (one.success == 0 and not only_successes)]
    return [(one.episode_index, _Trial(one.episode_index, one.policy_seed, partial(load, one.id))) for one in kept]


def _of_dataset(root: Path, task: Task) -> list[tuple[int, _Trial]]:
    recorded = ReadsRecordedStates.of(task).recorded_states()
    own = dict(enumerate(trials_of(root))) if layout.own_provenance(root) else {}
    return [(index, _Trial(*own.get(index, (index, 0)), partial(recorded.load, index))) for index in recorded.indices]


def _choose(trials: list[tuple[int, _Trial]], listed: str | None, seeds: Sequence[int]) -> dict[int, _Trial]:
    if not trials:
        raise InputError("The run has no scored trial to draw. Finish it with robotrial resume.")
    if absent := set(seeds) - {trial.policy_seed for _, trial in trials}:
        raise InputError(f"No scored trial has the policy seed {min(absent)}. Change --policy-seed.")
    indices = set(select(sorted({index for index, _ in trials}), listed, None))
    return {
        number: trial
        for number, (index, trial) in enumerate(trials)
        if index in indices and (not seeds or trial.policy_seed in seeds)
    }


def _draw(trials: Sequence[_Trial], config: RunConfig, renders: Path, sizes: Sizes, progress: bool) -> dict[str, str]:
    """A clip that exists is not drawn again. Returns the look of each camera."""
    check_sizes(sizes)
    machine.check_gpus(config.gpus)
    looks = {camera: "{}x{}".format(*size) for camera, size in sizes.items()}

    def path(trial: _Trial, camera: str) -> Path:
        return renders / layout.clip_path(looks[camera], trial.episode_index, trial.policy_seed, camera)

    if missing := [trial for trial in trials if not all(path(trial, camera).is_file() for camera in sizes)]:
        with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
            bar.begin("Videos", len(trials) - len(missing), len(trials))
            try:
                for trial, videos in _shoot(missing, config, renders, sizes):
                    for camera, video in videos.items():
                        with replacing(path(trial, camera), binary=True) as file:
                            file.write(video)
                    bar.advance(1)
            except OSError as error:
                raise RobotrialError(f"{error}. Check the disk of {renders}, then repeat the command.") from error
    return looks


def _shoot(
    trials: Sequence[_Trial], config: RunConfig, folder: Path, sizes: Sizes
) -> Iterator[tuple[_Trial, dict[str, bytes]]]:
    waiting, drawing = list(reversed(trials)), dict[int, _Trial]()
    workers = config.num_workers or max(len(config.gpus), machine.room_for_workers())
    with LocalPool(config, min(workers, len(trials)), 1, folder) as pool:
        pool.fill()
        watchdog = Watchdog(pool, config)
        while waiting or drawing:
            for number in sorted(pool.waiting)[: len(waiting)]:
                drawing[number] = waiting.pop()
                pool.send(number, DrawCameras(*drawing[number].load(), dict(sizes)))
            for number, message in watchdog.receive():
                if isinstance(message, RobotrialError):
                    raise message
                if not isinstance(message, Report) or message.failure is not None:
                    cause = message.reason if isinstance(message, Died) else getattr(message, "failure", message)
                    raise RobotrialError(f"A video could not be drawn. {cause} Repeat the command to go on.")
                if number in drawing:
                    yield drawing.pop(number), message.videos
