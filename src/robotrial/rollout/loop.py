"""The rollout loop, which plays trials. It knows no simulator and no model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from robotrial.core.actor import Actor
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.core.variation import InvalidScene
from robotrial.core.world import World
from robotrial.helpers.clock import clock
from robotrial.rollout.calls import Calls
from robotrial.rollout.grouping import Grouping
from robotrial.rollout.options import RolloutOptions
from robotrial.rollout.slots import Slots


class Loop:
    """Runs trials side by side, in rounds. A round plays one chunk of the actor's.

    A slot whose trial ends is not stepped again, and takes a new trial before the next round. So every
    trial's chunks begin at its own step 0, and every request carries a full batch.

    With a `grouping`, the slots are dealt out to groups in turn. A round plays the group that has waited the longest,
    while the calls of the others run on background threads. They go on between rounds. The world is only used on the
    caller's thread.

    Args:
        world: The world, each of whose slots runs one trial at a time.
        actor: What gives the actions.
        config: The run's options.
        control_hz: How many of the world's steps make a second.
        after_first_step: Called once, when the world has taken its first step and so has finished its start-up.
        grouping: How many groups there are. Unset: the world and the actor take turns.
    """

    def __init__(
        self,
        world: World,
        actor: Actor,
        config: RolloutOptions,
        control_hz: float,
        after_first_step: Callable[[], None] | None = None,
        grouping: Grouping | None = None,
    ) -> None:
        self._world = world
        self._actor = actor
        self._slots = Slots(world, actor, config, control_hz, after_first_step)
        self._refused: list[Trial] = []

        self._grouping = grouping
        self._calls = Calls(grouping.calls_at_once if grouping else 1)
        self._asking = np.zeros(world.num_envs, dtype=bool)

    def add(self, jobs: Sequence[Job]) -> None:
        """Start trials in free slots. One whose scene is not as it should be ends as an error in the next round."""
        fair = []
        for job in jobs:
            if job.variation is not None and job.variation.left_out is not None:
                self._refused.append(Trial.refused(job, InvalidScene(job.variation.left_out)))
            else:
                fair.append(job)
        if fair:
            self._refused += self._slots.start(self._slots.free()[: len(fair)], fair)

    def clear(self, reason: str = "") -> dict[int, Attempt]:
        """Drop the running trials. Returns the attempt that each has lost for this `reason`, by trial."""
        self._calls.clear()
        self._asking[:] = False
        return self._slots.clear(reason)

    def settle(self) -> None:
        """Wait until no call runs in the background, so that the caller may ask the model itself."""
        self._calls.settle()

    def play_round(self) -> list[Trial]:
        """Ask the actor for one chunk, and play it. Returns the trials that have ended.

        If very many have, the next rounds return the rest of them, and play nothing.
        """
        ended = self._refused + self._slots.finish()
        self._refused = []
        if ended:
            return ended

        running = self._slots.running()
        if self._grouping is not None:
            return self._play_group(self._grouping, running)
        with clock.timing("policy"), self._slots.shown_to_actor():
            chunk = self._actor.act(self._world, self._slots.turn(running))
        return self._slots.play(running, chunk)

    def _play_group(self, grouping: Grouping, running: np.ndarray) -> list[Trial]:
        start = time.perf_counter()
        waited_before_s = self._calls.waited_s
        with clock.timing("policy"), self._slots.shown_to_actor():
            self._ask_in_groups(grouping.num_groups, running)
            slots, chunk = self._calls.take()

        self._asking[slots] = False
        ended = self._slots.play(slots, chunk)

        seconds = time.perf_counter() - start
        grouping.count_round(len(slots), len(running), seconds, self._calls.waited_s - waited_before_s)
        return ended

    def _ask_in_groups(self, num_groups: int, running: np.ndarray) -> None:
        """Begin a turn for each group that has trials, and none that waits for a chunk."""
        for group in range(num_groups):
            slots = running[running % num_groups == group]
            if len(slots) == 0 or self._asking[slots].any():
                continue

            turn = self._slots.turn(slots)
            if num_groups > 1:
                turn = replace(turn, group=group)
            self._asking[slots] = True
            self._calls.begin(slots, self._actor.acting(self._world, turn))
