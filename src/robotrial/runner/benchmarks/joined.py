"""The episodes of several tasks as one list, in which the tasks take turns.

A task plays its own episodes under their own indices, so a trial is the same as when its task is run alone.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.trial import Job, Trial
from robotrial.helpers.hashing import digest
from robotrial.results.averaging import SUITE, TASK
from robotrial.runner.benchmarks.benchmark import Entry

_TRIAL_FILE = re.compile(r"(?P<folder>rollouts|step_metrics)/episode_\d+")
"""How the paths begin that robotrial gives the files of one trial."""


@dataclass(frozen=True, kw_only=True)
class JoinedEpisode(Episode):
    """An episode of one task, under its index in the whole list. Its content and its hash are those of `own`."""

    own: Episode
    task: str
    suite: str | None

    def content(self) -> dict[str, Any]:
        """All that defines the task's own episode."""
        return self.own.content()

    def digest(self) -> str:
        """The hash of the task's own episode."""
        return self.own.digest()

    def details(self) -> dict[str, Any]:
        """The task's own keys for the record, and the episode's index in that task."""
        return self.own.details() | {"task_episode_index": self.own.index}

    def groups(self) -> dict[str, Any]:
        """The suite and the task, and then the episode's own groups."""
        return self._placed(self.own.groups())

    def adopt(self, trial: Trial) -> Trial:
        """A trial of the task's own episode, with the record and the files of this one."""
        record = replace(trial.record, episode_index=self.index, groups=self._placed(trial.record.groups))
        record = record.extended("episode", {"task_episode_index": self.own.index})
        files = {self._path_of(path): content for path, content in trial.files.items()}
        return replace(trial, record=record, files=files)

    def _placed(self, own_groups: Mapping[str, Any]) -> dict[str, Any]:
        """An entry whose episodes name tasks of their own, as LIBERO's do, is a suite."""
        task = self.task
        suite = self.suite
        inner_task = self.own.groups().get(TASK)
        if inner_task is not None:
            task = f"{self.task} {inner_task}"
            suite = suite or self.task

        place = {TASK: task} if suite is None else {SUITE: suite, TASK: task}
        return place | {kind: name for kind, name in own_groups.items() if kind not in (SUITE, TASK)}

    def _path_of(self, path: str) -> str:
        """A trial's files get the index that its record has. Any other file is kept apart from those of other tasks."""
        if _TRIAL_FILE.match(path):
            return _TRIAL_FILE.sub(rf"\g<folder>/episode_{self.index:06d}", path, count=1)
        folder = re.sub(r"[^\w-]", "_", self.task)
        return f"tasks/{folder}/{path}"


def own_job(job: Job) -> Job:
    """A job as its task's world knows it."""
    if isinstance(job.episode, JoinedEpisode):
        return replace(job, episode=job.episode.own)
    return job


def joined_index(own_index: int, place: int, num_tasks: int) -> int:
    """The index in the whole list of an episode of the task at this place."""
    return own_index * num_tasks + place


def split_index(index: int, num_tasks: int) -> tuple[int, int]:
    """For an episode of the whole list: its index in its own task, and that task's place."""
    return divmod(index, num_tasks)


def own_indices(indices: Sequence[int], num_tasks: int) -> list[list[int]]:
    """For each task, its own indices of these episodes of the whole list."""
    by_place: list[list[int]] = [[] for _ in range(num_tasks)]
    for index in indices:
        own_index, place = split_index(index, num_tasks)
        by_place[place].append(own_index)
    return by_place


class JoinedSource(EpisodeSource):
    """The episodes of these entries, each of which has the source at its place."""

    def __init__(self, name: str, entries: Sequence[Entry], sources: Sequence[EpisodeSource]) -> None:
        self.name = name
        self._entries = entries
        self._sources = sources

    def load(self, index: int) -> JoinedEpisode:
        """The episode with this index in the whole list."""
        own_index, place = split_index(index, len(self._entries))
        entry = self._entries[place]
        own = self._sources[place].load(own_index)
        return JoinedEpisode(
            index=index,
            prompt=own.prompt,
            expert_seconds=own.expert_seconds,
            provenance=own.provenance,
            own=own,
            task=entry.name,
            suite=entry.suite,
        )

    def fingerprint(self) -> str:
        """A hash of the fingerprints of all sources."""
        return digest([source.fingerprint() for source in self._sources])

    def provenance(self) -> dict[str, Any]:
        """The provenance of each source that has any, by the name of its entry."""
        by_name = {entry.name: source.provenance() for entry, source in zip(self._entries, self._sources, strict=True)}
        return {name: provenance for name, provenance in by_name.items() if provenance}
