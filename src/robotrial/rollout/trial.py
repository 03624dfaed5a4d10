"""A trial before it is run, and after it has ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robotrial.episodes.base import Episode
from robotrial.results.formats import strict
from robotrial.rollout.record import ERROR as ERROR
from robotrial.rollout.record import SCORED as SCORED
from robotrial.rollout.record import Attempt, Playthrough, TrialRecord, plain_groups


@dataclass(frozen=True)
class Job:
    id: int
    """The trial's place in the run's list, which is ordered by episode and seed."""
    episode: Episode
    policy_seed: int
    earlier_attempts: tuple[Attempt, ...] = ()
    after_reconnect: bool = False
    """Whether its worker connected to the policy later than the run's first workers."""


@dataclass(frozen=True)
class Trial:
    id: int
    record: TrialRecord
    states: np.ndarray | None = None
    """(1 + steps, width): the start, and the state after each step."""
    actions: np.ndarray | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths in the run folder."""

    @classmethod
    def failed(cls, job: Job, error: str) -> "Trial":
        """A trial that is given up, as its attempts keep being lost."""
        return cls(job.id, new_record(job, error))

    @classmethod
    def refused(cls, job: Job, error: str, findings: Mapping[str, Any] | None = None) -> "Trial":
        """A trial that could not start, so that the policy never saw it. `findings` are the world's about its scene."""
        record = replace(new_record(job, error), playthrough=Playthrough())
        return cls(job.id, record.extended("world", findings or {}))


def new_record(job: Job, error: str | None = None) -> TrialRecord:
    """A record of all that is known about a trial before it is played."""
    episode = job.episode
    record = TrialRecord(
        episode_index=int(episode.index),
        policy_seed=job.policy_seed,
        episode_sha256=episode.digest(),
        prompt=episode.prompt,
        groups=plain_groups(episode.groups()),
        error=error,
        earlier_attempts=job.earlier_attempts,
    )
    return record.extended("episode", strict({**episode.details(), **episode.provenance}))


def file_stem(episode_index: int, policy_seed: int) -> str:
    return f"episode_{episode_index:06d}_seed_{policy_seed}"
