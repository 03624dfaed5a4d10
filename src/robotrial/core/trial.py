"""A trial before it is run, and after it has ended."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.episode import Episode
from robotrial.core.record import ERROR as ERROR
from robotrial.core.record import SCORED as SCORED
from robotrial.core.record import Attempt, Playthrough, TrialRecord, plain_groups
from robotrial.core.variation import InvalidScene, Setting, Variation
from robotrial.helpers.formats import strict

_NPY_MAGIC_END = 8
_NPY_LENGTH_END = 10


@dataclass(frozen=True, eq=False)
class Branch:
    """How a trial follows an earlier one for some steps, and then goes on in another way."""

    actions: np.ndarray
    """(steps, action size): the earlier trial's actions up to the branch. They are played whatever the actor says."""
    seed: int
    """The policy seed from `asked_at` on."""
    asked_at: int
    """The step of the call whose chunk holds the branch's first action of its own."""
    noise: np.ndarray | None = None
    """For each column, the standard deviation of the noise that is added to its own actions."""
    noise_level: float = 0.0
    """With `noise`, in a space of choices alone: the share of its own actions that are drawn at random."""
    skips_calls: bool = False
    """Whether the actor is spared the calls between its first and `asked_at`, as it remembers none."""
    is_takeover: bool = False
    """Whether another actor plays from the branch on. For it, the trial begins there."""
    control_mode: ControlMode | None = None
    """In a takeover: how the world read the earlier trial's actions."""

    @property
    def step(self) -> int:
        """For how many steps it follows the earlier trial."""
        return len(self.actions)


@dataclass(frozen=True)
class Job:
    """A trial that waits to be run: one episode under one policy seed."""

    id: int
    """The trial's place in the run's list, which is ordered by episode and seed."""
    episode: Episode
    policy_seed: int
    earlier_attempts: tuple[Attempt, ...] = ()
    after_reconnect: bool = False
    """Whether its worker connected to the policy later than the run's first workers."""
    task_options: Mapping[str, Any] = field(default_factory=dict)
    """In a benchmark or a mix: how the options of the episode's task differ from those of the run."""
    vary: tuple[Setting, ...] = ()
    """How its episode is to be varied. Jobs that differ only in this can share a world."""
    variation: Variation | None = None
    """What its worker has drawn for those settings."""
    branch: Branch | None = None
    """Where it leaves the trial of this episode and policy seed, if it is a branch of that."""

    @property
    def scene(self) -> Episode:
        """The episode as the world is to play it. `episode` is the unvaried one, which identifies the trial."""
        if self.variation is None:
            return self.episode
        return self.variation.scene


@dataclass(frozen=True)
class Trial:
    """A trial that has ended, with its record and what was played."""

    id: int
    record: TrialRecord
    states: np.ndarray | None = None
    """(1 + steps, width): the start, and the state after each step."""
    actions: np.ndarray | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    """The files to keep with it, by their paths in the run folder."""

    @classmethod
    def failed(cls, job: Job, error: str) -> "Trial":
        """A trial that is given up, as its attempts keep being lost."""
        return cls(job.id, new_record(job, error))

    @classmethod
    def refused(cls, job: Job, error: str, findings: Mapping[str, Any] | None = None) -> "Trial":
        """A trial that could not start, so that the policy never saw it. `findings` are the world's about its scene."""
        record = replace(new_record(job, error), playthrough=Playthrough(), left_out=isinstance(error, InvalidScene))
        return cls(job.id, record.extended("world", findings or {}))


class Rollout:
    """A scored trial as it is stored. Each part is decoded when it is first used."""

    def __init__(self, record: str, episode: str, states: bytes, actions: bytes) -> None:
        self._record = record
        self._episode = episode
        self._states = states
        self._actions = actions

    @cached_property
    def record(self) -> dict[str, Any]:
        """The trial's record."""
        return json.loads(self._record)

    @cached_property
    def episode(self) -> dict[str, Any]:
        """The `content()` of the trial's episode."""
        return json.loads(self._episode)

    @cached_property
    def states(self) -> np.ndarray:
        """The start, and the state after each step, as a read-only array of (1 + steps, width)."""
        return view_array(self._states)

    @cached_property
    def actions(self) -> np.ndarray:
        """The actions that were played, as a read-only array of (steps, action size)."""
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
        variations=None if job.variation is None else job.variation.to_record(),
    )
    return record.extended("episode", strict({**episode.details(), **episode.provenance}))


def chunk_lengths(steps_of_calls: Sequence[int], episode_len: int) -> list[list[int]]:
    """The lengths of a trial's chunks as they were played, each with how many of that length came in a row."""
    borders = sorted({*steps_of_calls, episode_len})
    lengths = [end - start for start, end in pairwise(borders)]
    return [[length, len(list(repeats))] for length, repeats in groupby(lengths)]


def call_steps(record: Mapping[str, Any]) -> list[int] | None:
    """The steps at which a trial's policy gave the chunks that were played. `None` if its record does not say."""
    if record.get("chunk_lengths") is None:
        return None
    lengths = [length for length, repeats in record["chunk_lengths"] for _ in range(repeats)]
    return [0, *accumulate(lengths[:-1])]


def file_stem(episode_index: int, policy_seed: int) -> str:
    """The name of a trial's files, without a suffix."""
    return f"episode_{episode_index:06d}_seed_{policy_seed}"


def rollout_folder(episode_index: int, policy_seed: int, seeds: Sequence[int]) -> str:
    """A trial's folder in the layout of the exact-replay protocol. That knows one seed, so only others are named."""
    folder = f"rollouts/episode_{episode_index:06d}"
    if policy_seed == min(seeds):
        return folder
    return f"{folder}_seed_{policy_seed}"


def view_array(stored: bytes) -> np.ndarray:
    """A read-only view of the array in the bytes of an `.npy` file.

    `np.load` spends most of its time on parsing the header, which many trials share, so that is cached here.
    """
    header_length = int.from_bytes(stored[_NPY_MAGIC_END:_NPY_LENGTH_END], "little")
    data_start = _NPY_LENGTH_END + header_length
    shape, fortran_order, dtype = _array_header(stored[_NPY_MAGIC_END:data_start])
    flat = np.frombuffer(stored, dtype, offset=data_start)
    return flat.reshape(shape, order="F" if fortran_order else "C")


@lru_cache(maxsize=4096)
def _array_header(header: bytes) -> tuple[Any, ...]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(header))
