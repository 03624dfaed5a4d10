"""The loop. It knows no simulator and no model."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Turn
from robotrial.core.record import Attempt, Playthrough
from robotrial.core.rules import Rules
from robotrial.core.trial import Job, Trial, file_stem, new_record
from robotrial.core.world import Evaluation, InvalidAction, World
from robotrial.helpers.clock import clock
from robotrial.rollout.metrics import UserMetrics, step_table
from robotrial.rollout.options import RolloutOptions
from robotrial.rollout.scoring import Scoreboard
from robotrial.rollout.seeds import request_seeds
from robotrial.rollout.tape import Tape

_NOT_FINITE = InvalidAction("The policy returned a NaN or infinite action. Check its weights and its normalisation.")


class Loop:
    """Runs trials side by side, in rounds. A round asks the actor once and plays its chunk.

    A slot whose trial ends is not stepped again, and takes a new trial before the next round. So every
    trial's chunks begin at its own step 0, and every request carries a full batch.
    """

    def __init__(
        self,
        world: World,
        actor: Actor,
        config: RolloutOptions,
        control_hz: float,
        after_first_step: Callable[[], None] | None = None,
    ) -> None:
        self._world, self._actor, self._config, self._after_first_step = world, actor, config, after_first_step
        self._metrics = UserMetrics(config.metric)
        self._board = Scoreboard(world.num_envs, Rules.of(config, control_hz), actor.success_steps)
        self._states, self._actions = Tape(world.num_envs), Tape(world.num_envs)
        self._jobs: dict[int, Job] = {}
        self._refused: list[Trial] = []
        self._verified: dict[int, dict[str, Any]] = {}
        counters = np.zeros((5, world.num_envs), dtype=np.int64)
        self._ids, self._indices, self._seeds, self._calls, self._uses = counters

    @clock.timing("resets")
    def add(self, jobs: Sequence[Job]) -> None:
        """Start trials in free slots."""
        if not jobs:
            return
        free = [slot for slot in range(self._world.num_envs) if slot not in self._jobs][: len(jobs)]
        self._jobs |= dict(zip(free, jobs, strict=True))
        slots, episodes = np.array(free), [job.episode for job in jobs]
        self._ids[slots], self._seeds[slots] = [job.id for job in jobs], [job.policy_seed for job in jobs]
        self._indices[slots], self._calls[slots] = [episode.index for episode in episodes], 0
        self._uses[slots] += 1
        faults = self._world.reset(slots, episodes) or {}
        found = self._world.verify(slots[~np.isin(slots, list(faults))])
        self._verified |= {slot: found[slot].to_record() if slot in found else {} for slot in free}
        faults |= {slot: error for slot, verification in found.items() if (error := verification.error)}
        for slot, reason in faults.items():
            self._refused.append(Trial.refused(self._jobs.pop(slot), reason, self._verified[slot]))
        if sound := [slot for slot in free if slot not in faults]:
            self._board.start(np.array(sound), [self._jobs[slot].episode for slot in sound], self._evaluate())
            self._record(np.array(sound))

    def clear(self, reason: str = "") -> dict[int, Attempt]:
        """Drop the running trials. Returns the attempt that each has lost for this `reason`, by trial."""
        lost = {job.id: Attempt.after(self._played(slot), reason) for slot, job in self._jobs.items()}
        self._jobs.clear()
        return lost

    @clock.timing("scoring")
    def play_round(self) -> list[Trial]:
        """Returns the trials that have ended."""
        if self._refused:
            refused, self._refused = self._refused, []
            return refused
        slots = np.array(sorted(self._jobs))
        steps = self._board.steps[slots]
        seeds = request_seeds(self._seeds[slots], self._indices[slots], steps, self._config.seed_stride)
        with clock.timing("policy"):
            chunk = self._actor.act(self._world, Turn(slots, self._ids[slots], steps, seeds))
        self._calls[slots] += 1
        lengths = chunk.played()
        ended = np.zeros(len(slots), dtype=bool)
        reasons: dict[int, str] = {}
        for index, actions in enumerate(chunk.actions):
            rows = np.flatnonzero(~ended & (index < lengths))
            if len(rows):
                ended[rows] = self._step(slots[rows], actions[rows], reasons)
        if chunk.done is not None and self._config.episode_end != "horizon":
            ended |= chunk.done & (self._board.steps[slots] > 0)
        return [self._finish(slot, reasons.get(slot)) for slot in slots[ended].tolist()]

    def _step(self, slots: np.ndarray, actions: np.ndarray, reasons: dict[int, str]) -> np.ndarray:
        """Returns which of the slots have ended, and adds to `reasons` why any could not take the step."""
        sound = np.isfinite(actions).all(axis=1)
        reasons |= dict.fromkeys(slots[~sound].tolist(), _NOT_FINITE)
        with clock.timing("physics"):
            faults = self._world.step(slots[sound], actions[sound]) if sound.any() else {}
        if self._after_first_step is not None:
            self._after_first_step()
            self._after_first_step = None
        if faults:
            reasons |= faults
            sound &= ~np.isin(slots, list(faults))
        ended = ~sound
        if sound.any():
            moved = slots[sound]
            self._actions.write(moved, self._board.steps[moved], actions[sound])
            ended[sound] = self._board.advance(moved, self._evaluate())
            self._record(moved)
        return ended

    def _evaluate(self) -> Evaluation:
        evaluation = self._world.evaluate()
        return replace(evaluation, stats=self._metrics.add_to(evaluation.stats, self._world))

    def _record(self, slots: np.ndarray) -> None:
        self._states.write(slots, self._board.steps[slots], self._world.record()[slots])

    def _played(self, slot: int) -> np.ndarray:
        """The actions that a slot's trial has played so far."""
        steps = int(self._board.steps[slot])
        if not steps:
            return np.zeros((0, len(self._world.action_space.low)))
        return self._actions.read(slot, steps)[0]

    def _finish(self, slot: int, reason: str | None) -> Trial:
        """End a slot's trial. `reason` says why its last step could not be taken, if it could not."""
        job = self._jobs.pop(slot)
        actions = self._played(slot)
        states = self._states.read(slot, len(actions) + 1)[0]
        invalid_action = str(reason) if isinstance(reason, InvalidAction) else None
        error = reason if invalid_action is None else None

        record = new_record(job, error)
        record = record.extended("world", self._verified[slot])
        record = record.extended("world", self._world.report(slot))
        record = record.extended("policy", self._actor.report(slot))
        if reason is None:
            record = record.extended("policy", self._actor.review(job.episode, states))
        playthrough = Playthrough(
            sim_env_idx=slot,
            episode_idx_for_sim_env=int(self._uses[slot]) - 1,
            episode_len=len(actions),
            policy_steps=int(self._calls[slot]),
        )
        record = replace(record, playthrough=playthrough)

        files = self._world.files(slot)
        if error is None:
            score = self._board.score(slot, job.episode, invalid_action, self._world.outcome_at_start(slot))
            trajectory_sha256 = hashlib.sha256(states.tobytes() + actions.tobytes()).hexdigest()
            record = replace(record, score=score, trajectory_sha256=trajectory_sha256)
            if self._config.save_step_metrics:
                name = f"step_metrics/{file_stem(job.episode.index, job.policy_seed)}.csv"
                files = files | {name: step_table(self._board.history(slot))}
        return Trial(job.id, record, states.astype(np.float32), actions, files)
