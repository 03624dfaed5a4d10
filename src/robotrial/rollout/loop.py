"""The rollout loop, which plays trials. It knows no simulator and no model."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from robotrial.core.actor import Actor
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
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

    With `calls_at_once`, the trials form groups. A round plays the group that has waited the longest, while the calls
    of the others run on background threads. They go on between rounds. The world is only used on the caller's thread.

    Args:
        world: The world, each of whose slots runs one trial at a time.
        actor: What gives the actions.
        config: The run's options.
        control_hz: How many of the world's steps make a second.
        after_first_step: Called once, when the world has taken its first step and so has finished its start-up.
        calls_at_once: How many calls to a model may run in the background. 0: the world and the actor take turns.
        is_batched: Whether the model gets a group's trials in one call. If not, it gains nothing from a larger group.
    """

    def __init__(
        self,
        world: World,
        actor: Actor,
        config: RolloutOptions,
        control_hz: float,
        after_first_step: Callable[[], None] | None = None,
        calls_at_once: int = 0,
        is_batched: bool = True,
    ) -> None:
        self._world = world
        self._actor = actor
        self._slots = Slots(world, actor, config, control_hz, after_first_step)
        self._refused: list[Trial] = []

        self._overlaps = calls_at_once > 0
        self._calls = Calls(max(1, calls_at_once))
        self._grouping = Grouping(max_groups=max(2, calls_at_once), may_join=is_batched)
        self._asking = np.zeros(world.num_envs, dtype=bool)
        self._last_played = np.zeros(world.num_envs, dtype=np.int64)
        """For each slot, the number of the last round that played it."""

    def add(self, jobs: Sequence[Job]) -> None:
        """Start trials in free slots. One whose scene is not as it should be ends as an error in the next round."""
        if not jobs:
            return
        self._refused += self._slots.start(self._slots.free()[: len(jobs)], jobs)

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
        if self._overlaps:
            return self._play_group(running)
        with clock.timing("policy"):
            chunk = self._actor.act(self._world, self._slots.turn(running))
        return self._slots.play(running, chunk)

    def _play_group(self, running: np.ndarray) -> list[Trial]:
        start = time.perf_counter()
        waited_before_s = self._calls.waited_s
        with clock.timing("policy"):
            self._ask_in_groups(running)
            slots, chunk = self._calls.take()

        self._asking[slots] = False
        self._last_played[slots] = self._last_played.max() + 1
        ended = self._slots.play(slots, chunk)

        seconds = time.perf_counter() - start
        self._grouping.count_round(len(slots), len(running), seconds, self._calls.waited_s - waited_before_s)
        return ended

    def _ask_in_groups(self, running: np.ndarray) -> None:
        """Begin turns until all groups are under way. The slots that have been ready the longest come first."""
        num_groups = self._grouping.num_groups
        group_size = math.ceil(len(running) / num_groups)
        ready = running[~self._asking[running]]
        ready = ready[np.argsort(self._last_played[ready], kind="stable")]

        while len(ready) > 0 and len(self._calls) < num_groups:
            slots = np.sort(ready[:group_size])
            ready = ready[group_size:]
            turn = replace(self._slots.turn(slots), is_overlapped=num_groups > 1)
            self._asking[slots] = True
            self._calls.begin(slots, self._actor.acting(self._world, turn))
