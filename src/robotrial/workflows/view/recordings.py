"""Loading a scored trial or a kept branch, with the job from which a worker builds its scene again.

No policy is loaded, and no server is asked.
"""

import json
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from robotrial.core.capabilities import RestoresEpisodes
from robotrial.core.episode import EpisodeSource
from robotrial.core.task import Task
from robotrial.core.trial import Job, Rollout, file_stem
from robotrial.core.variation import Setting, Variation
from robotrial.helpers.errors import InputError
from robotrial.results import videos
from robotrial.results.branches import load_branch
from robotrial.results.store import Header, open_store
from robotrial.runner.benchmarks.joined import split_index
from robotrial.runner.benchmarks.lineup import open_lineup
from robotrial.runner.config import RunConfig
from robotrial.runner.parts import Part
from robotrial.variations.drawing import draw_changes
from robotrial.workflows.diagnose.folder import diagnosed_run
from robotrial.workflows.view.errors import NotFoundError
from robotrial.workflows.view.reading import is_run, read_header, read_undisturbed
from robotrial.worlds.registry import open_task

_TRIAL = re.compile(r"episode_([0-9]{6,18})_seed_(-?[0-9]{1,20})")
_BRANCH = re.compile(r"branch_([0-9]{6,18})")
NAME = f"{_TRIAL.pattern}|{_BRANCH.pattern}"
"""The pattern of the names of trials and of branches."""
_KEPT_RUNS = 16
_opening = threading.Lock()
"""A simulator may change the environment or the import path while its task is opened."""


@dataclass(frozen=True)
class RunTask:
    """One of a run's tasks."""

    task: Task
    config: RunConfig
    """The options of a run of this task alone."""
    source: Callable[[], EpisodeSource]
    task_options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Recording:
    """A scored trial or a kept branch."""

    folder: Path
    """That of its run, or of its diagnosis."""
    name: str
    """The name of its video, without the suffix."""
    header: Header
    """That of the run in which the trial, or the branch's original, was played."""
    rollout: Rollout

    @property
    def key(self) -> str:
        """A name that no other recording has, even after the folder has been used for another run."""
        return f"{self.folder}/{self.name}/{self.header.created}/{self.rollout.record['trajectory_sha256']}"

    @property
    def is_branch(self) -> bool:
        """Whether it is a branch of a diagnosis."""
        return _BRANCH.fullmatch(self.name) is not None

    def duration_s(self) -> float:
        """The length of its video, which has a frame for each state."""
        return len(self.rollout.states) / self.run_task().task.control_hz

    def run_config(self) -> RunConfig:
        """The options of its run."""
        config, _ = self._opened()
        return config

    def run_task(self) -> RunTask:
        """The task that it was played in."""
        _, tasks = self._opened()
        _, place = split_index(self.rollout.record["episode_index"], len(tasks))
        return tasks[place]

    def job(self, settings: tuple[Setting, ...]) -> Job:
        """The job of its scene under these settings of its variation. Raises `InputError` if the episode is gone."""
        record = self.rollout.record
        own = self.run_task()
        episode = None
        if isinstance(own.task, RestoresEpisodes):
            episode = own.task.restore(self.rollout.episode)

        variation = None
        if episode is not None and settings:  # The store has the varied scene, and the source the unvaried one.
            variation = Variation(draw_changes(settings, record["episode_sha256"], own.task), episode)
        if episode is None:
            _, tasks = self._opened()
            own_index, _ = split_index(record["episode_index"], len(tasks))
            with _opening:
                episode = own.source().load(own_index)
            if episode.digest() != record["episode_sha256"]:
                raise InputError(f"Episode {record['episode_index']} has changed since the run. Put its files back.")

        return Job(0, episode, record["policy_seed"], task_options=own.task_options, vary=settings, variation=variation)

    def _opened(self) -> tuple[RunConfig, list[RunTask]]:
        with _opening:
            return _open_tasks(json.dumps(self.header.args), self.header.working_directory)


def load_recording(folder: Path, name: str) -> Recording:
    """The trial of a run, or the branch of a diagnosis, whose video has this name.

    Raises:
        NotFoundError: If the folder has no such recording.
    """
    trial = _TRIAL.fullmatch(name)
    if trial and is_run(folder) and name == file_stem(int(trial[1]), int(trial[2])):
        return read_undisturbed(lambda: _load_trial(folder, int(trial[1]), int(trial[2])), [folder])

    branch = _BRANCH.fullmatch(name)
    if branch and name == Path(videos.branch_path(int(branch[1]))).stem:
        return _load_branch(folder, name, int(branch[1]))
    raise NotFoundError("This folder has no such trial.")


def first_recording(run: Path) -> Recording | None:
    """A run's first scored trial, if it has one."""
    with open_store(run) as store:
        rollout = next(store.rollouts(), None)
        if rollout is None:
            return None
        name = file_stem(rollout.record["episode_index"], rollout.record["policy_seed"])
        return Recording(run, name, store.header(), rollout)


def _load_trial(run: Path, episode_index: int, policy_seed: int) -> Recording:
    with open_store(run) as store:
        header = store.header()
        if episode_index not in header.episode_indices or policy_seed not in header.args["policy_seed"]:
            raise NotFoundError(f"The run has no trial of episode {episode_index} under seed {policy_seed}.")
        trial_id = store.trial_id(episode_index, policy_seed)
        rollouts = [] if trial_id is None else list(store.rollouts(trial_id=trial_id))

    if not rollouts:
        raise NotFoundError("This trial has no score: it has not ended, or it ended in an error.")
    return Recording(run, file_stem(episode_index, policy_seed), header, rollouts[0])


def _load_branch(diagnosis: Path, name: str, branch_id: int) -> Recording:
    run = diagnosed_run(diagnosis)
    if run is None:
        raise NotFoundError("Only a diagnosis has branches.")
    try:
        rollout = read_undisturbed(lambda: load_branch(diagnosis, branch_id), [diagnosis])
    except InputError as error:
        raise NotFoundError(str(error)) from error
    return Recording(diagnosis, name, read_header(run), rollout)


@lru_cache(_KEPT_RUNS)
def _open_tasks(args_json: str, working_directory: str) -> tuple[RunConfig, list[RunTask]]:
    """A run's options for workers on this machine, and its tasks in the order in which they take turns."""
    if working_directory not in sys.path:  # A task of the user's own is looked for there, as on a resume.
        sys.path.append(working_directory)
    config = replace(RunConfig(**json.loads(args_json)), gpus=())

    lineup = open_lineup(config)
    if lineup is None:
        task = open_task(config)
        return config, [RunTask(task, config, cache(task.source))]
    return config, [_task_of_part(part, config) for part in lineup.parts]


def _task_of_part(part: Part, run_config: RunConfig) -> RunTask:
    return RunTask(part.task, part.config, lambda: part.source, part.options_beyond(run_config))
