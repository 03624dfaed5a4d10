"""Drawing the cameras of a run or a dataset from its recorded states, as clips for training."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.config.text import parse_size
from robotrial.core.capabilities import HasCameras, ReadsRecordedStates, RestoresEpisodes
from robotrial.core.episode import EpisodeSource
from robotrial.core.selection import select
from robotrial.core.task import Task
from robotrial.core.variation import Setting
from robotrial.datasets import layout
from robotrial.datasets.attaching import attach_to_finished, trials_of
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.results import videos
from robotrial.results.store import FILE_NAME, RunStore, locked, open_store
from robotrial.runner import machine
from robotrial.runner.benchmarks.joined import split_index
from robotrial.runner.benchmarks.lineup import open_lineup
from robotrial.runner.config import RunConfig
from robotrial.runner.drawing import Drawing, DrawingError
from robotrial.runner.local_pool import LocalPool
from robotrial.runner.messages import DrawCameras, RecordedVariation, Report
from robotrial.runner.progress import ProgressBar
from robotrial.variations.pictures import visible_settings
from robotrial.variations.registry import find_axis
from robotrial.workflows.resume import stored_config
from robotrial.worlds.registry import open_task

Sizes = Mapping[str, tuple[int, int]]
"""The width and height for each camera, in pixels."""


@dataclass(frozen=True)
class Rendered:
    """What `render` has drawn."""

    videos: list[Path]
    """A clip for each chosen trial and camera, also those that existed before."""
    dataset: Path | None
    """The dataset that the clips have become part of. That takes a clip of every one of its episodes."""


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

    A clip that exists is not drawn again.

    Args:
        folder: The folder of a run or of a dataset.
        episode_indices: As the run or the dataset numbers them. Unset: all.
        policy_seed: Draw only the trials with these seeds. Unset: all.
        cameras: The cameras' names. Unset: all that a policy sees.
        image_size: As in "224x224". Unset: that of the run's `--image-size`, else the world's own.
        num_workers: Unset: as many as the machine has room for.
        gpus: The GPUs that the workers are placed on in turn.
        progress: Show the progress bar.

    Raises:
        InputError: For bad input, and for a task without cameras.
        RobotrialError: If a clip cannot be drawn or written.
    """
    folder = Path(folder).expanduser().absolute()
    is_dataset_of_run = folder.name == layout.IN_RUN and (folder.parent / FILE_NAME).is_file()
    if is_dataset_of_run:
        folder = folder.parent
    asked = RunConfig(image_size=image_size, episode_indices=episode_indices, num_workers=num_workers, gpus=gpus)

    with _open_recording(folder) as recording:
        renders = folder / layout.RENDERS
        trials = _choose_trials(recording.trials, asked.episode_indices, policy_seed)
        clips = []
        clip_folders: dict[str, str] = {}
        for task in recording.tasks:
            own_trials = [trial for trial in trials if trial.task is task]
            if not own_trials:
                continue
            size_text = asked.image_size or task.config.image_size
            size = parse_size(size_text) if size_text else None
            sizes = HasCameras.of(task).camera_sizes(size, cameras)
            clip_folders |= _clip_folders(sizes)

            requests = [_CameraClips(trial, renders, sizes) for trial in own_trials]
            config = replace(task.config, num_workers=asked.num_workers, gpus=asked.gpus)
            _draw_missing(requests, config, renders, sizes, progress)
            for request in requests:
                clips += request.paths()

        is_own_dataset = bool(layout.own_provenance(recording.dataset))
        if is_own_dataset and attach_to_finished(recording.dataset, renders, clip_folders, trials[0].task.columns()):
            return Rendered(clips, recording.dataset)
    return Rendered(clips, None)


def render_runs(folders: Sequence[Path], task: Task, renders: Path, sizes: Sizes, progress: bool) -> dict[str, str]:
    """Draw the successes of these runs into `renders`. Returns the folder there of each camera's clips."""
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(folder, write=True)) for folder in folders]
        requests = []
        for store in stores:
            for trial in _trials_of_run(store, [task], only_successes=True):
                requests.append(_CameraClips(trial, renders, sizes))
        _draw_missing(requests, task.config, renders, sizes, progress)
    return _clip_folders(sizes)


def check_sizes(sizes: Sizes) -> None:
    """Refuse a size that H.264 cannot encode as it is."""
    for width, height in sizes.values():
        if width % 2 or height % 2:
            raise InputError("A video needs an even width and height. Change --image-size.")


@dataclass(frozen=True)
class _RecordedTrial:
    """A trial of a run, or an episode of a dataset, whose states are recorded."""

    task: Task
    listed_index: int
    """The index by which `--episode-indices` chooses it. A dataset numbers its episodes anew."""
    episode_index: int
    policy_seed: int
    order: Callable[[dict[str, tuple[int, int]]], DrawCameras]
    """Loads its episode and its states, as an order to draw them at these sizes."""


@dataclass(frozen=True)
class _Recording:
    """A run or a dataset that is open for drawing."""

    tasks: list[Task]
    trials: list[_RecordedTrial]
    dataset: Path
    """The dataset's folder. A run need not have written one."""


@dataclass(frozen=True, eq=False)
class _CameraClips:
    """The request for one trial's clips."""

    trial: _RecordedTrial
    renders: Path
    sizes: Sizes

    def load_order(self) -> DrawCameras:
        return self.trial.order(dict(self.sizes))

    def files(self, report: Report) -> dict[Path, bytes]:
        return {self._path(camera): clip for camera, clip in report.videos.items()}

    def paths(self) -> list[Path]:
        return [self._path(camera) for camera in self.sizes]

    def is_drawn(self) -> bool:
        return all(path.is_file() for path in self.paths())

    def _path(self, camera: str) -> Path:
        name = videos.rendered_clip_path(self.trial.episode_index, self.trial.policy_seed, camera, self.sizes[camera])
        return self.renders / name


@contextmanager
def _open_recording(folder: Path) -> Iterator[_Recording]:
    """Open the run or the dataset in a folder, and keep other commands from writing to it."""
    if (folder / FILE_NAME).is_file():
        with open_store(folder, write=True) as store:
            tasks = _open_tasks(stored_config(store.header()))
            yield _Recording(tasks, _trials_of_run(store, tasks), folder / layout.IN_RUN)
    elif LeRobotDataset.exists(folder):
        with locked(folder):
            task = open_task(RunConfig(dataset_path=folder))
            yield _Recording([task], _trials_of_dataset(folder, task), folder)
    else:
        raise InputError(f"{folder} is neither a run nor a dataset. Name a folder with {FILE_NAME} or {layout.INFO}.")


def _open_tasks(config: RunConfig) -> list[Task]:
    """The tasks of a run, in the order in which they take turns."""
    lineup = open_lineup(config)
    if lineup is None:
        return [open_task(config)]
    return [part.task for part in lineup.parts]


def _trials_of_run(store: RunStore, tasks: Sequence[Task], only_successes: bool = False) -> list[_RecordedTrial]:
    """The scored trials of a run. A task's source is opened only for an episode that cannot be restored."""
    source_openers: list[Callable[[], EpisodeSource]] = [cache(task.source) for task in tasks]
    settings_by_task = [visible_settings(task.config.vary, task) for task in tasks]

    @cache
    def cameras_of(place: int) -> tuple[str, ...]:
        return tuple(HasCameras.of(tasks[place]).camera_sizes(None))

    def load(trial_id: int, place: int, own_index: int, sizes: dict[str, tuple[int, int]]) -> DrawCameras:
        (rollout,) = store.rollouts(trial_id=trial_id)
        task = tasks[place]
        episode = None
        if isinstance(task, RestoresEpisodes):
            episode = task.restore(rollout.episode)
        is_restored = episode is not None  # The store has the varied scene, and the source the unvaried one.
        if episode is None:
            episode = source_openers[place]().load(own_index)
            if episode.digest() != rollout.record["episode_sha256"]:
                raise InputError(f"Episode {episode.index} has changed since the run. Put its files back.")

        variation = None
        if settings_by_task[place]:
            variation = RecordedVariation(settings_by_task[place], rollout.record, cameras_of(place), is_restored)
        return DrawCameras(episode, rollout.states, sizes, variation)

    trials = []
    for outcome in store.outcomes():
        if outcome.success is None or (only_successes and not outcome.success):
            continue
        index = outcome.episode_index
        own_index, place = split_index(index, len(tasks))
        loader = partial(load, outcome.id, place, own_index)
        trials.append(_RecordedTrial(tasks[place], index, index, outcome.policy_seed, loader))
    return trials


def _trials_of_dataset(root: Path, task: Task) -> list[_RecordedTrial]:
    """The episodes of a dataset. In one that robotrial wrote, each keeps the name of the trial that it was."""
    recorded = ReadsRecordedStates.of(task).recorded_states()
    original_trials = {}
    provenance = layout.own_provenance(root)
    if provenance:
        _refuse_varied_images(root, provenance, task)
        original_trials = dict(enumerate(trials_of(root)))

    def load(index: int, sizes: dict[str, tuple[int, int]]) -> DrawCameras:
        return DrawCameras(*recorded.load(index), sizes)

    trials = []
    for index in recorded.indices:
        episode_index, policy_seed = original_trials.get(index, (index, 0))
        trials.append(_RecordedTrial(task, index, episode_index, policy_seed, partial(load, index)))
    return trials


def _refuse_varied_images(root: Path, provenance: Mapping[str, Any], task: Task) -> None:
    """A dataset's states do not say how its pictures were varied."""
    settings: list[Setting] = []
    for run in layout.recorded_runs(provenance):
        settings += visible_settings(run.get("args", {}).get("vary"), task)

    for setting in settings:
        if find_axis(setting.axis, task).affects == "images":
            raise InputError(
                f"{root} was recorded with --vary {setting.axis}, which cannot be drawn from a dataset. Render the run "
                "that wrote it, or repeat its robotrial generate with the --image-size that you want."
            )


def _choose_trials(trials: list[_RecordedTrial], listed: str | None, seeds: Sequence[int]) -> list[_RecordedTrial]:
    """The trials that `--episode-indices` and `--policy-seed` name."""
    if not trials:
        raise InputError("The run has no scored trial to draw. Finish it with robotrial resume.")
    absent_seeds = set(seeds) - {trial.policy_seed for trial in trials}
    if absent_seeds:
        raise InputError(f"No scored trial has the policy seed {min(absent_seeds)}. Change --policy-seed.")

    existing_indices = sorted({trial.listed_index for trial in trials})
    chosen_indices = set(select(existing_indices, listed, None))
    chosen = [trial for trial in trials if trial.listed_index in chosen_indices]
    if seeds:
        return [trial for trial in chosen if trial.policy_seed in seeds]
    return chosen


def _draw_missing(requests: list[_CameraClips], config: RunConfig, renders: Path, sizes: Sizes, progress: bool) -> None:
    """Draw the trials that lack a clip, with workers on this machine. The first failure ends the command."""
    check_sizes(sizes)
    machine.check_gpus(config.gpus)
    missing = [request for request in requests if not request.is_drawn()]
    if not missing:
        return

    most_workers = config.num_workers or max(len(config.gpus), machine.room_for_workers())
    num_workers = min(most_workers, len(missing))
    with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
        try:
            with LocalPool(config, num_workers, num_envs=1, folder=renders) as pool:
                Drawing(pool, config, bar, tries=1).run(missing, already_drawn=len(requests) - len(missing))
        except DrawingError as error:
            if isinstance(error.reason, RobotrialError):
                raise error.reason from None
            raise RobotrialError(f"A video could not be drawn. {error.reason} Repeat the command to go on.") from None
        except OSError as error:
            raise RobotrialError(f"{error}. Check the disk of {renders}, then repeat the command.") from error


def _clip_folders(sizes: Sizes) -> dict[str, str]:
    """The folder of each camera's clips, within `renders/`."""
    return {camera: videos.rendered_clip_folder(size) for camera, size in sizes.items()}
