"""The contract of an actor, which is what the rollout loop asks for actions.

An actor is the client of a model, or a built-in policy that looks at the world itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.episode import Episode
from robotrial.core.world import Sensors, World
from robotrial.helpers.clock import clock
from robotrial.helpers.nested import KeyPath

_T = TypeVar("_T")

Asking = Generator[Callable[[], Any], Any, _T]
"""Work that can pause while a model is asked. It yields each call as a function, and is sent what that returns.

The function may run on another thread, so it must touch nothing but its request and its client.
"""


def answered(asking: Asking[_T]) -> _T:
    """Do such work without a pause, and make its calls on this thread."""
    reply = None
    with closing(asking):
        while True:
            try:
                call = asking.send(reply)
            except StopIteration as stop:
                return stop.value
            reply = call()


def _unvaried(slots: np.ndarray, values: dict[str, Any]) -> dict[str, Any]:
    return values


@dataclass(frozen=True)
class Turn:
    """The trials that need actions. Each array has one entry per trial."""

    slots: np.ndarray
    """Where in the world each trial runs."""
    trial_ids: np.ndarray
    steps: np.ndarray
    """How many steps each trial has taken."""
    seeds: np.ndarray
    """The seeds for the noise of this call."""
    group: int | None = None
    """The number of their group, if the trials of other groups are stepped and observed while these wait."""
    needs_tails: bool = False
    """Whether `Chunk.tails` would be played, as under a delay."""
    vary: Callable[[np.ndarray, dict[str, Any]], dict[str, Any]] = field(default=_unvaried, compare=False)
    """Applies the variations of some slots to a batch that an actor has got from the world without `observe`."""
    own_prompts: Mapping[int, str] = field(default_factory=dict)
    """For each slot whose prompt is varied, the one that its world gave at the start."""

    def __getitem__(self, rows: np.ndarray) -> "Turn":
        return replace(
            self, slots=self.slots[rows], trial_ids=self.trial_ids[rows], steps=self.steps[rows], seeds=self.seeds[rows]
        )

    @property
    def is_overlapped(self) -> bool:
        """Whether other trials go on while these wait for a model."""
        return self.group is not None

    @clock.timing("rendering")
    def observe(self, world: World, sensors: Sensors) -> dict[str, Any]:
        """The observation of these trials, in arrays that stay as they are until the model has answered."""
        observation = world.observe(self.slots, sensors)
        if self.is_overlapped:  # A world may write its next observation into the same buffers.
            return deepcopy(observation)
        return observation


@dataclass(frozen=True)
class Chunk:
    """The actions that are played before the actor is asked again."""

    actions: np.ndarray
    """(steps, trials, action size)"""
    lengths: np.ndarray | None = None
    """How many of the steps each trial plays. Unset: all."""
    done: np.ndarray | None = None
    """For each trial, whether the actor has nothing to do after this chunk."""
    tails: Sequence[np.ndarray] | None = None
    """For each trial, the (steps, action size) actions that would follow those it plays. Unset: there are none."""

    def played(self) -> np.ndarray:
        """How many of the chunk's steps each trial plays."""
        if self.lengths is not None:
            return self.lengths
        num_steps, num_trials = self.actions.shape[:2]
        return np.full(num_trials, num_steps)


class Actor(ABC):
    """Gives the actions for the trials of one worker."""

    control_mode: ControlMode | None = None
    """How the world must read the actions. Unset: the world's default."""
    success_steps: int | None = 1
    """For how many steps in a row the goal must hold to end a trial. Unset: the actor says when it is done."""
    metadata: dict[str, Any] | None = None
    """What a model says about itself. Unset for a built-in."""
    high_level_metadata: dict[str, Any] | None = None
    """What a separate high-level model says about itself."""
    has_high_oracle: bool = False
    """Whether its commands come from the task's oracle."""
    is_memoryless: bool = False
    """Whether its chunk depends on none of the trial's calls between the first and the present one."""
    watched_steps: int = 0
    """Before how many of a chunk's last steps `watch` is called. It is not before the first, which `act` has seen."""

    @abstractmethod
    def act(self, world: World, turn: Turn) -> Chunk:
        """The next actions of the trials in `turn`."""

    def acting(self, world: World, turn: Turn) -> Asking[Chunk]:
        """As `act`, with a pause at each call to a model. Several turns, of other slots, may be under way at once."""
        yield from ()
        return self.act(world, turn)

    def watch(self, world: World, slots: np.ndarray) -> None:  # noqa: B027
        """Look at these slots while their chunk is played."""

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether its policy may get any of the values under these keys of an observation, which has one row."""
        return True

    def run_notes(self) -> list[str]:
        """What a reader of the results should know about how the policy is played. It is asked after the first step."""
        return []

    def report(self, slot: int) -> dict[str, Any]:
        """Further keys for the record of a slot's trial, when it ends."""
        return {}

    def review(self, episode: Episode, states: np.ndarray) -> dict[str, Any]:
        """Further keys for the record of a scored trial, from its recorded states."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release any connection."""
