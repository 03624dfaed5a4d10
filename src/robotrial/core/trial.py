"""A trial before it is run, and after it has ended."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.record import ERROR as ERROR
from robotrial.core.record import SCORED as SCORED
from robotrial.core.record import Attempt, Playthrough, TrialRecord, plain_groups
from robotrial.helpers.formats import strict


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


class Rollout:
    """A scored trial as it is stored. Each part is decoded when it is first used."""

    def __init__(self, record: str, episode: str, states: bytes, actions: bytes) -> None:
        self._record, self._episode, self._states, self._actions = record, episode, states, actions

    @cached_property
    def record(self) -> dict[str, Any]:
        return json.loads(self._record)

    @cached_property
    def episode(self) -> dict[str, Any]:
        """Its `content()`."""
        return json.loads(self._episode)

    @cached_property
    def states(self) -> np.ndarray:
        return view_array(self._states)

    @cached_property
    def actions(self) -> np.ndarray:
        return view_array(self._actions)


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


def rollout_folder(episode_index: int, policy_seed: int, seeds: Sequence[int]) -> str:
    """The exact-replay protocol's folder of a trial. It knows one seed, so the others are named."""
    return f"rollouts/episode_{episode_index:06d}" + ("" if policy_seed == min(seeds) else f"_seed_{policy_seed}")


def view_array(stored: bytes) -> np.ndarray:
    """Read-only. `np.load` spends most of its time on the header, which many trials share."""
    start = 10 + int.from_bytes(stored[8:10], "little")
    shape, fortran_order, dtype = _array_header(stored[8:start])
    return np.frombuffer(stored, dtype, offset=start).reshape(shape, order="F" if fortran_order else "C")


@lru_cache(maxsize=4096)
def _array_header(header: bytes) -> tuple[Any, ...]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(header))
