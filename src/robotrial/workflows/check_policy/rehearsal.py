"""Playing the beginning of a few trials with the run's own loop, and keeping all that passes to and from the policy."""

import time
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.policy import TRIAL_ID
from robotrial.core.trial import Job, Trial
from robotrial.core.world import World
from robotrial.helpers.clock import clock
from robotrial.policies.model.listener import ModelListener
from robotrial.policies.probes.prober import Sample, model_of
from robotrial.rollout.loop import Loop
from robotrial.runner.plan import Plan

KEPT_CALLS = 3
"""How many of each trial's first calls are kept, to be replayed."""
_MAX_ROUNDS = 300


@dataclass
class Exchange:
    """One call to the model, for a batch."""

    turn: Turn
    observation: dict[str, Any]
    """What the world has shown, before the transform."""
    further: dict[str, Any] | None
    """The keys that were added after the transform."""
    request: dict[str, Any] = field(default_factory=dict)
    actions: list[np.ndarray] = field(default_factory=list)
    """The (T, D) actions of each row, as the model has returned them."""


@dataclass(frozen=True)
class Played:
    """The actions that one trial was given in one round."""

    actions: np.ndarray
    """(steps, action size), as the world gets them."""
    still: np.ndarray
    """The action that would have held the robot still before them."""
    step: int


class Rehearsal(ModelListener):
    """Plays a few trials for a while.

    Attributes:
        began: When the first round was over, and with it the start-up, by `time.monotonic`.
        exchanges: The first calls of each trial. Empty if the actions come from no model.
        played: What each trial was given in each round.
        ended: The trials that have ended.
        notes: What the actor has said about the run and about the trials.
        policy_seconds: How long the policy took in each round, with the number of its trials.
        world_seconds: How long the world took for physics and rendering after the first round.
        timed_steps: How many steps the trials were given in that time.
    """

    def __init__(self, plan: Plan, world: World, actor: Actor) -> None:
        self.world = world
        self.began = np.inf
        self.exchanges: list[Exchange] = []
        self.played: list[Played] = []
        self.ended: list[Trial] = []
        self.notes: list[str] = []
        self.policy_seconds: list[tuple[float, int]] = []
        self.world_seconds = 0.0
        self.timed_steps = 0

        self._actor = actor
        self._pending: Exchange | None = None
        self._last_turn: Turn | None = None
        recorded_actor = cast(Actor, _RecordedActor(actor, self))
        self._loop = Loop(world, recorded_actor, plan.config, plan.task.control_hz)

    def play(self, jobs: Sequence[Job], seconds: float) -> None:
        """Play the jobs, as many at once as the world has slots, until they end or the time is up."""
        model = model_of(self._actor)
        if model is not None:
            model.listener = self

        size = self.world.num_envs
        waves = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        try:
            for wave in waves:
                if time.monotonic() > self.began + seconds:
                    break
                self._play_wave(wave, seconds / len(waves))
        finally:
            self.notes = [*self._actor.run_notes(), *self.notes]
            if model is not None:
                model.listener = ModelListener()

    def samples(self) -> list[list[Sample]]:
        """For each trial that the model was asked about, its rows in the kept requests."""
        by_trial: dict[int, list[Sample]] = {}
        for exchange in self.exchanges:
            for row, trial_id in enumerate(exchange.request[TRIAL_ID].tolist()):
                by_trial.setdefault(trial_id, []).append(Sample(exchange.request, row))
        return list(by_trial.values())

    def observed(self, turn: Turn, observation: dict[str, Any], further: dict[str, Any] | None) -> None:
        """Begin an exchange, if it is among the first of its trials."""
        self._pending = None
        kept = [exchange for exchange in self.exchanges if turn.trial_ids[0] in exchange.turn.trial_ids]
        if len(kept) < KEPT_CALLS:
            self._pending = Exchange(turn, deepcopy(observation), deepcopy(further))

    def sent(self, request: dict[str, Any]) -> None:
        """Add the request to the exchange."""
        if self._pending is not None:
            self._pending.request = deepcopy(request)

    def received(self, actions: Iterable[np.ndarray], shape: tuple[int, ...] = ()) -> None:
        """Complete the exchange, and keep it."""
        if self._pending is not None:
            self._pending.actions = [chunk.copy() for chunk in actions]
            self.exchanges.append(self._pending)

    def keep(self, turn: Turn, chunk: Chunk, still: np.ndarray) -> None:
        """Keep what the actor has given the trials of a turn."""
        self._last_turn = turn
        for row, length in enumerate(chunk.played().tolist()):
            self.played.append(Played(chunk.actions[:length, row].copy(), still[row], int(turn.steps[row])))

    def _play_wave(self, jobs: Sequence[Job], seconds: float) -> None:
        """Play trials side by side. The first round, which loads the kernels, is not counted against the time."""
        self._loop.add(jobs)
        running = {job.id for job in jobs}
        deadline = np.inf
        for _ in range(_MAX_ROUNDS):
            if not running or time.monotonic() > deadline:
                break
            running -= {trial.id for trial in self._play_round()}
            if self._last_turn is not None:
                self.began = min(self.began, time.monotonic())
                deadline = min(deadline, time.monotonic() + seconds)

        if running and self._last_turn is not None:
            is_running = np.isin(self._last_turn.trial_ids, list(running))
            for slot in self._last_turn.slots[is_running].tolist():
                self.notes += self._actor.report(slot).get("notes", ())
        self._loop.clear()

    def _play_round(self) -> list[Trial]:
        num_before = len(self.played)
        clock.take()
        ended = self._loop.play_round()
        seconds = clock.take()

        played = self.played[num_before:]
        if played:
            self.policy_seconds.append((seconds["policy"], len(played)))
        if played and num_before > 0:
            self.world_seconds += seconds.get("physics", 0) + seconds.get("rendering", 0)
            self.timed_steps += sum(len(own.actions) for own in played)

        self.ended += ended
        for trial in ended:
            self.notes += trial.record.get("notes", ())
        return ended


class _RecordedActor:
    """Stands in for an actor, and hands its chunks to a rehearsal."""

    def __init__(self, actor: Actor, rehearsal: Rehearsal) -> None:
        self._actor = actor
        self._rehearsal = rehearsal

    def __getattr__(self, name: str) -> Any:
        return getattr(self._actor, name)

    def act(self, world: World, turn: Turn) -> Chunk:
        still = np.array(world.hold(turn.slots))
        chunk = self._actor.act(world, turn)
        self._rehearsal.keep(turn, chunk, still)
        return chunk
