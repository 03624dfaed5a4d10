"""A high level that says what to do next, over a low level that moves the robot."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.policies.actor import Actor, Chunk, Turn
from robotrial.worlds.base import World

PICK, PLACE, PLACE_ON_TABLE = "pick", "place", "place on table"
DONE = "done"
"""The high level has reached the goal, or sees no way to get closer to it."""


@dataclass(frozen=True)
class Command:
    skill: str
    position: tuple[float, ...] | None = None
    """The centre of the block to pick or to place on, or where the held block's centre is to go."""


class HighLevel(ABC):
    @abstractmethod
    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        """The next command of each trial. It is asked for at the start, and whenever a skill has ended."""


class LowLevel(ABC):
    @abstractmethod
    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        """Actions towards each command. `new` marks those that begin now; `Chunk.done`, those that end."""


class TwoLevelActor(Actor):
    success_steps = 10
    """A goal can hold in passing, in the middle of a plan."""

    def __init__(self, high: HighLevel, low: LowLevel) -> None:
        self._high, self._low = high, low
        self._commands: dict[int, Command] = {}

    def act(self, world: World, turn: Turn) -> Chunk:
        slots = turn.slots.tolist()
        new = (turn.steps == 0) | np.array([slot not in self._commands for slot in slots])
        if new.any():
            self._commands |= dict(zip(turn.slots[new].tolist(), self._high.command(world, turn[new]), strict=True))
        commands = [self._commands[slot] for slot in slots]
        chunk = self._low.execute(world, turn, commands, new)
        if chunk.done is not None:
            for slot in turn.slots[chunk.done].tolist():
                del self._commands[slot]
        return Chunk(chunk.actions, chunk.lengths, np.array([command.skill == DONE for command in commands]))
