"""The two levels of a policy. These run inside the worker and may look at the world, as the oracles do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.actor import Asking, Chunk, Turn
from robotrial.core.commands import Command
from robotrial.core.world import World
from robotrial.helpers.nested import KeyPath

ORACLE_SUCCESS_STEPS = 10
"""How long the goal must hold under the high-level oracle. It can hold in passing, in the middle of a plan."""


class Level:
    """What the high level and the low level of a policy have in common."""

    metadata: dict[str, Any] | None = None
    """What a model says about itself."""

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether it may use any of the values under these keys of an observation, which has one row."""
        return True

    def report(self, slot: int) -> dict[str, Any]:
        """Further keys for the record of a slot's trial, when it ends."""
        return {}

    def close(self) -> None:
        """Release any connection."""


class HighLevel(Level, ABC):
    """The level that decides what to do next, and says so in a `Command`."""

    @abstractmethod
    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        """The command of each trial. A trial is new where `turn.steps` is 0."""

    def commanding(self, world: World, turn: Turn) -> Asking[Sequence[Command]]:
        """As `command`, with a pause at each call to a model."""
        yield from ()
        return self.command(world, turn)


class HighOracle(HighLevel):
    """A task's scripted high level, which plans from the true state."""

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """It uses no observation."""
        return False

    @abstractmethod
    def expected_calls(self, world: World, slot: int) -> int:
        """How many commands, `done` included, solve the episode that has just begun in this slot."""


class LowLevel(Level, ABC):
    """The level that moves the robot to carry out a `Command`."""

    control_mode: ControlMode | None = None
    paces: bool = True
    """Whether the high level is asked only when a skill has ended. If not, it is asked before every chunk."""

    @abstractmethod
    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        """Actions towards each command. `new` marks those that were just given; `Chunk.done`, those that end."""

    def executing(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Asking[Chunk]:
        """As `execute`, with a pause at each call to a model."""
        yield from ()
        return self.execute(world, turn, commands, new)


def count_new_answers(answers: Sequence[Mapping[str, Any]]) -> int:
    """How many of a record's `hl_answers` differ from the one before. The first counts too."""
    commands = [(answer["skill"], answer["point"]) for answer in answers]
    return len(list(groupby(commands)))
