"""Playing episodes with fixed random actions, in the order of calls that the loop uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.task import Task
from robotrial.core.world import Sensors, World, WorldOptions
from robotrial.helpers.errors import RobotrialError
from robotrial.workflows.check_world.snapshots import Snapshot, difference, judged, observed, recorded

SLOTS = 3
Trace = list[Snapshot]


class Rig:
    """A world whose slots play the bench's episodes, which go by their numbers 0, 1 and 2."""

    def __init__(self, bench: "Bench", num_envs: int) -> None:
        self._bench = bench
        self.world: World = bench.task.make_world(WorldOptions(num_envs, control_mode=bench.task.config.control_mode))
        self.running: dict[int, np.random.Generator] = {}

    def reset(self, episodes: Mapping[int, int]) -> None:
        slots = sorted(episodes)
        if faults := self.world.reset(np.array(slots), [self._bench.episodes[episodes[slot]] for slot in slots]):
            raise RobotrialError(next(iter(faults.values())))
        self.running |= {slot: np.random.default_rng(episodes[slot]) for slot in slots}
        self.evaluation = self.world.evaluate()

    def step(self, slots: Sequence[int], still: bool = False) -> None:
        """Slots whose episode has ended are left out."""
        if not (moving := sorted(set(slots) & set(self.running))):
            return
        low, high = self.world.action_space.low, self.world.action_space.high
        low, high = np.nan_to_num(low, neginf=-1), np.nan_to_num(high, posinf=1)
        actions = np.array([self.running[slot].uniform(low, high) for slot in moving])
        faults = self.world.step(np.array(moving), self.world.hold(np.array(moving)) if still else actions)
        if faults:
            raise RobotrialError(f"A step with actions from the action space failed. {next(iter(faults.values()))}")
        self.evaluation = self.world.evaluate()
        for slot in moving:
            if self.evaluation.over is not None and self.evaluation.over[slot]:
                del self.running[slot]

    def look(self, slot: int, among: Sequence[int] = ()) -> Snapshot:
        return observed(self.world, slot, self._bench.sensors, among)

    def state(self, slot: int) -> Snapshot:
        return recorded(self.world, slot) | judged(self.evaluation, slot)

    def play(self, episodes: Mapping[int, int], slot: int = 0, between: Callable[[int], object] | None = None) -> Trace:
        """The trace of `slot`, which is observed at its start and its end. `between` is called before each step."""
        self.reset(episodes)
        trace = [self.state(slot) | self.look(slot)]
        for step in range(self._bench.steps):
            if slot in self.running:
                if between:
                    between(step)
                self.step(list(episodes))
                trace.append(self.state(slot))
        trace[-1] |= self.look(slot)
        return trace


@dataclass
class Bench:
    task: Task
    episodes: Sequence[Episode]
    sensors: Sensors
    steps: int
    tolerance: float

    def rig(self, num_envs: int = 1) -> Rig:
        return Rig(self, num_envs)

    @cached_property
    def alone(self) -> Trace:
        """Episode 0 in a new world of one slot."""
        return self.rig().play({0: 0})

    @cached_property
    def in_batch(self) -> Trace:
        """Episode 0 in the first slot of a new world, whose other slots are empty."""
        return self.rig(SLOTS).play({0: 0})

    def differ(self, one: Snapshot, other: Snapshot) -> str | None:
        return difference(one, other, self.tolerance)

    def diverge(self, one: Trace, other: Trace) -> str | None:
        if len(one) != len(other):
            return f"The episode ends after {len(one) - 1} steps, and after {len(other) - 1}."
        for step, pair in enumerate(zip(one, other, strict=True)):
            if found := self.differ(*pair):
                return f"At step {step}, {found}."
        return None
