"""The rollout loop, which plays trials. It knows no simulator and no model."""

from collections.abc import Callable, Sequence

import numpy as np

from robotrial.core.actor import Actor
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.core.world import World
from robotrial.helpers.clock import clock
from robotrial.rollout.options import RolloutOptions
from robotrial.rollout.slots import Slots


class Loop:
    """Runs trials side by side, in rounds. A round asks the actor once and plays its chunk.

    A slot whose trial ends is not stepped again, and takes a new trial before the next round. So every
    trial's chunks begin at its own step 0, and every request carries a full batch.

    Args:
        world: The world, each of whose slots runs one trial at a time.
        actor: What gives the actions.
        config: The run's options.
        control_hz: How many of the world's steps make a second.
        after_first_step: Called once, when the world has taken its first step and so has finished its start-up.
    """

    def __init__(
        self,
        world: World,
        actor: Actor,
        config: RolloutOptions,
        control_hz: float,
        after_first_step: Callable[[], None] | None = None,
    ) -> None:
        self._world = world
        self._actor = actor
        self._slots = Slots(world, actor, config, control_hz, after_first_step)
        self._refused: list[Trial] = []

    def add(self, jobs: Sequence[Job]) -> None:
        """Start trials in free slots. One whose scene is not as it should be ends as an error in the next round."""
        if not jobs:
            return
        free_slots = np.setdiff1d(np.arange(self._world.num_envs), self._slots.running())
        self._refused += self._slots.start(free_slots[: len(jobs)], jobs)

    def clear(self, reason: str = "") -> dict[int, Attempt]:
        """Drop the running trials. Returns the attempt that each has lost for this `reason`, by trial."""
        return self._slots.clear(reason)

    def play_round(self) -> list[Trial]:
        """Ask the actor for one chunk, and play it. Returns the trials that have ended."""
        if self._refused:
            refused = self._refused
            self._refused = []
            return refused

        slots = self._slots.running()
        with clock.timing("policy"):
            chunk = self._actor.act(self._world, self._slots.turn(slots))
        return self._slots.play(slots, chunk)
