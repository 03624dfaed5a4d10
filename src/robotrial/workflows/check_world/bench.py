"""Playing episodes with fixed random actions, in the order of calls that the rollout loop uses."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.core.capabilities import TakesSnapshots
from robotrial.core.episode import Episode
from robotrial.core.task import Task
from robotrial.core.world import Sensors, World, WorldOptions
from robotrial.helpers.errors import RobotrialError
from robotrial.workflows.check_world.snapshots import (
    Snapshot,
    difference,
    evaluation_snapshot,
    observation_snapshot,
    record_snapshot,
)

SLOTS = 3
"""The size of the batches that are checked, and the number of episodes that they play."""

Trace = list[Snapshot]
"""A slot's snapshots after its reset and after each of its steps."""


class Rig:
    """A new world, with the calls that play a bench's episodes in it.

    The episodes go by their numbers 0, 1 and 2. An episode gets the same random actions whenever it is played.

    Attributes:
        world: The world under test.
        running: The generator of random actions of each slot whose episode has not ended.
        evaluation: The world's evaluation after the last reset or step.
    """

    def __init__(self, bench: "Bench", num_envs: int) -> None:
        self._bench = bench
        options = WorldOptions(num_envs, control_mode=bench.task.config.control_mode)
        self.world: World = bench.task.make_world(options)
        self.running: dict[int, np.random.Generator] = {}

    def reset(self, episodes: Mapping[int, int]) -> None:
        """Start episodes. `episodes` has the number of the episode for each slot that is reset."""
        slots = sorted(episodes)
        starts = [self._bench.episodes[episodes[slot]] for slot in slots]
        faults = self.world.reset(np.array(slots), starts)
        if faults:
            raise RobotrialError(next(iter(faults.values())))

        for slot in slots:
            self.running[slot] = np.random.default_rng(seed=episodes[slot])
        self.evaluation = self.world.evaluate()

    def step(self, slots: Sequence[int], still: bool = False) -> None:
        """Step those of the slots whose episode has not ended, with random actions or holding `still`."""
        moving = sorted(set(slots) & set(self.running))
        if not moving:
            return

        actions = self._draw_actions(moving)
        if still:
            actions = self.world.hold(np.array(moving))
        faults = self.world.step(np.array(moving), actions)
        if faults:
            raise RobotrialError(f"A step with actions from the action space failed. {next(iter(faults.values()))}")

        self.evaluation = self.world.evaluate()
        for slot in moving:
            if self.evaluation.over is not None and self.evaluation.over[slot]:
                del self.running[slot]

    def look(self, slot: int, among: Sequence[int] = ()) -> Snapshot:
        """A slot's observation, asked for alone or in one call with the slots `among`."""
        return observation_snapshot(self.world, slot, self._bench.sensors, among)

    def state(self, slot: int) -> Snapshot:
        """A slot's recorded state and its evaluation."""
        return record_snapshot(self.world, slot) | evaluation_snapshot(self.evaluation, slot)

    def save(self, slot: int) -> tuple[Any, np.random.Generator]:
        """The world's own snapshot of a running slot, and where the slot is in its random actions."""
        return TakesSnapshots.of(self.world).snapshot(slot), deepcopy(self.running[slot])

    def restore(self, slot: int, saved: tuple[Any, np.random.Generator]) -> None:
        """Go on from what `save` has returned, in a slot that has just been reset to the same episode."""
        world_snapshot, generator = saved
        TakesSnapshots.of(self.world).restore_snapshot(slot, world_snapshot)
        self.running[slot] = deepcopy(generator)
        self.evaluation = self.world.evaluate()

    def play(self, episodes: Mapping[int, int], slot: int = 0, between: Callable[[int], object] | None = None) -> Trace:
        """Start episodes, and step them for the bench's number of steps.

        Args:
            episodes: The number of the episode for each slot that plays.
            slot: The slot to trace. Playing stops when its episode ends.
            between: Is called before each step, with the step's number.

        Returns:
            The trace of `slot`. Only its first and last snapshots include an observation.
        """
        self.reset(episodes)
        trace = [self.state(slot) | self.look(slot)]
        for step in range(self._bench.steps):
            if slot not in self.running:
                break
            if between is not None:
                between(step)
            self.step(list(episodes))
            trace.append(self.state(slot))

        trace[-1] |= self.look(slot)
        return trace

    def _draw_actions(self, slots: Sequence[int]) -> np.ndarray:
        """The next random action of each slot."""
        low, high = self.world.action_space.random_range()
        return np.array([self.running[slot].uniform(low, high) for slot in slots])


@dataclass
class Bench:
    """What all checks of one task share: their settings, and the two traces that they compare others with."""

    task: Task
    episodes: Sequence[Episode]
    """One for each of the `SLOTS`."""
    sensors: Sensors
    steps: int
    """How many random actions each episode gets."""
    tolerance: float
    """The largest difference that counts as none."""
    takes_snapshots: bool = field(default=False, init=False)
    """Whether the worlds that have been built so far take snapshots."""

    def rig(self, num_envs: int = 1) -> Rig:
        """A new world of the task, with this many slots."""
        rig = Rig(self, num_envs)
        self.takes_snapshots = isinstance(rig.world, TakesSnapshots)
        return rig

    @cached_property
    def alone(self) -> Trace:
        """The trace of episode 0 in a new world of one slot."""
        return self.rig().play({0: 0})

    @cached_property
    def in_batch(self) -> Trace:
        """The trace of episode 0 in the first slot of a new world, whose other slots are empty."""
        return self.rig(SLOTS).play({0: 0})

    def differ(self, one: Snapshot, other: Snapshot) -> str | None:
        """A clause that describes the first difference between two snapshots, or `None` if they agree."""
        return difference(one, other, self.tolerance)

    def diverge(self, one: Trace, other: Trace, first_step: int = 0) -> str | None:
        """A sentence that describes the first difference between two traces, or `None` if they agree."""
        if len(one) != len(other):
            return f"The episode ends after {first_step + len(one) - 1} steps, and after {first_step + len(other) - 1}."

        for step, pair in enumerate(zip(one, other, strict=True), first_step):
            mismatch = self.differ(*pair)
            if mismatch:
                return f"At step {step}, {mismatch}."
        return None
