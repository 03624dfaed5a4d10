"""The trials in a world's slots: starting them, stepping them, and making their records."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.capabilities import KeepsFiles, KnowsOutcomeAtStart, VerifiesScenes
from robotrial.core.record import Attempt, Playthrough, TrialRecord
from robotrial.core.rules import Rules
from robotrial.core.trial import Job, Trial, chunk_lengths, file_stem, new_record
from robotrial.core.verification import Verification
from robotrial.core.world import Evaluation, InvalidAction, World
from robotrial.helpers.clock import clock
from robotrial.rollout.branching import Branching
from robotrial.rollout.fast_forward import FastForward
from robotrial.rollout.metrics import UserMetrics, step_table
from robotrial.rollout.options import RolloutOptions
from robotrial.rollout.scoring import Scoreboard
from robotrial.rollout.seeds import request_seeds
from robotrial.rollout.tape import Tape
from robotrial.rollout.varied_trials import VariedTrials

_NOT_FINITE = InvalidAction("The policy returned a NaN or infinite action. Check its weights and its normalisation.")
_FINISHED_AT_ONCE = 128
"""How many records are made in one go. Thousands of trials can end in one step: their records would double a worker's
memory, and none could be stored before the last was made."""


class Slots:
    """Follows the trial in each slot of a world, from its reset to its record.

    Any of the running slots may be played together, in any order. A slot whose trial ends is not stepped again,
    and is free once the trial has been returned.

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
        self._watched_steps = actor.watched_steps
        self._config = config
        self._after_first_step = after_first_step
        self._metrics = UserMetrics(config.metric)

        # The world as each capability that the loop uses, or `None` if it lacks it.
        self._scene_verifier = world if isinstance(world, VerifiesScenes) else None
        self._file_keeper = world if isinstance(world, KeepsFiles) else None
        self._outcome_knower = world if isinstance(world, KnowsOutcomeAtStart) else None

        num_envs = world.num_envs
        self._board = Scoreboard(num_envs, Rules.of(config, control_hz), actor.success_steps)
        self._states = Tape(num_envs)
        self._actions = Tape(num_envs)
        self._call_steps = Tape(num_envs)
        self._varied = VariedTrials(world, actor, self._board.steps)
        self._branching = Branching(world, actor, self._board)
        self._fast_forward = FastForward(world, self._board, self._states, self._actions)

        # By slot.
        self._jobs: dict[int, Job] = {}
        self._ended: dict[int, str | None] = {}
        """The trials that wait for their records, each with why its last step could not be taken, if it could not."""
        self._verification_records: dict[int, dict[str, Any]] = {}
        self._trial_ids = np.zeros(num_envs, dtype=np.int64)
        self._episode_indices = np.zeros(num_envs, dtype=np.int64)
        self._policy_seeds = np.zeros(num_envs, dtype=np.int64)
        self._policy_calls = np.zeros(num_envs, dtype=np.int64)
        self._trials_started = np.zeros(num_envs, dtype=np.int64)

    def running(self) -> np.ndarray:
        """The slots whose trials have not ended, in rising order."""
        return np.array(sorted(self._jobs.keys() - self._ended.keys()), dtype=np.int64)

    def free(self) -> np.ndarray:
        """The slots that can take a trial, in rising order."""
        return np.array([slot for slot in range(self._world.num_envs) if slot not in self._jobs], dtype=np.int64)

    @clock.timing("resets")
    def start(self, slots: np.ndarray, jobs: Sequence[Job]) -> list[Trial]:
        """Start `jobs[i]` in the free slot `slots[i]`. Returns the trials whose scenes are not as they should be."""
        self._assign(slots, jobs)

        faults = self._world.reset(slots, [job.scene for job in jobs]) or {}
        faults |= self._verify_scenes(slots, faults)
        faults |= self._varied.start({slot: self._jobs[slot] for slot in slots.tolist() if slot not in faults})
        refused = []
        for slot, reason in faults.items():
            job = self._jobs.pop(slot)
            refused.append(Trial.refused(job, reason, self._verification_records[slot]))

        started = slots[~np.isin(slots, list(faults))]
        if len(started) > 0:
            episodes = [self._jobs[slot].scene for slot in started.tolist()]
            self._board.start(started, episodes, self._evaluate())
            self._record_states(started)
            self._branching.start({slot: self._jobs[slot] for slot in started.tolist()})
            for control_mode, taken_over in self._branching.takeovers(started).items():
                with self._branching.reading_actions_as(control_mode):
                    self._skip_to_calls(taken_over)
        return refused

    def clear(self, reason: str = "") -> dict[int, Attempt]:
        """Drop the running trials. Returns the attempt that each has lost for this `reason`, by trial."""
        lost = {job.id: Attempt.after(self._played_actions(slot), reason) for slot, job in self._jobs.items()}
        self._jobs.clear()
        self._ended.clear()
        self._varied.clear()
        self._branching.clear()
        return lost

    def turn(self, slots: np.ndarray) -> Turn:
        """What the actor is told when it is asked for the next chunk of these slots."""
        steps = self._board.steps[slots]
        policy_seeds = self._policy_seeds[slots]
        if self._branching:
            steps, policy_seeds = self._branching.as_told_to_actor(slots, steps, policy_seeds)
        seeds = request_seeds(policy_seeds, self._episode_indices[slots], steps, self._config.seed_stride)
        return Turn(
            slots,
            self._trial_ids[slots],
            steps,
            seeds,
            needs_tails=self._varied.needs_tails(slots),
            vary=self._varied.vary_aside,
            own_prompts=self._varied.own_prompts,
        )

    def shown_to_actor(self) -> AbstractContextManager[None]:
        """The context in which the actor must run, so that it gets each trial's varied observation."""
        return self._varied.shown()

    @clock.timing("scoring")
    def play(self, slots: np.ndarray, chunk: Chunk) -> list[Trial]:
        """Play the actor's chunk for these slots. Returns the first of the trials that have ended, as `finish` does."""
        self._call_steps.write(slots, self._policy_calls[slots], self._board.steps[slots, None])
        self._policy_calls[slots] += 1
        chunk = self._varied.vary_chunk(slots, chunk)
        if self._branching:
            is_skipping = self._branching.skips_ahead(slots)
            self._skip_to_calls(slots[is_skipping])
            chunk = self._branching.steer(slots, chunk, is_skipping)
        lengths = chunk.played()

        has_ended = np.zeros(len(slots), dtype=bool)
        faults: dict[int, str] = {}
        for index, actions in enumerate(chunk.actions):
            rows = np.flatnonzero(~has_ended & (index < lengths))
            if self._watched_steps and index > 0:
                self._show_actor(slots[rows], lengths[rows] - index)
            if len(rows) > 0:
                has_ended[rows] = self._step(slots[rows], actions[rows], faults)

        if chunk.done is not None and self._config.episode_end != "horizon":
            has_taken_step = self._board.steps[slots] > 0
            has_ended |= chunk.done & has_taken_step
        self._ended |= {slot: faults.get(slot) for slot in slots[has_ended].tolist()}
        return self.finish()

    @clock.timing("scoring")
    def finish(self) -> list[Trial]:
        """Return the next of the trials that have ended, and free their slots. The list is empty if none is left."""
        slots = list(islice(self._ended, _FINISHED_AT_ONCE))
        return [self._finish_trial(slot, self._ended.pop(slot)) for slot in slots]

    def _assign(self, slots: np.ndarray, jobs: Sequence[Job]) -> None:
        for slot, job in zip(slots.tolist(), jobs, strict=True):
            self._jobs[slot] = job
            self._trial_ids[slot] = job.id
            self._episode_indices[slot] = job.episode.index
            self._policy_seeds[slot] = job.policy_seed
            self._policy_calls[slot] = 0
            self._trials_started[slot] += 1

    def _verify_scenes(self, slots: np.ndarray, reset_faults: dict[int, str]) -> dict[int, str]:
        """Compare the scenes that were reset without a fault with their recordings. Returns the errors, by slot."""
        verifications: dict[int, Verification] = {}
        if self._scene_verifier is not None:
            has_fault = np.isin(slots, list(reset_faults))
            verifications = self._scene_verifier.verify(slots[~has_fault])

        for slot in slots.tolist():
            self._verification_records[slot] = {}
        errors = {}
        for slot, verification in verifications.items():
            self._verification_records[slot] = verification.to_record()
            error = verification.error
            if error:
                errors[slot] = error
        return errors

    def _skip_to_calls(self, slots: np.ndarray) -> None:
        """Play these branches' recorded actions, without asking the actor, up to the call at which each goes on."""
        jobs = {slot: self._jobs[slot] for slot in slots.tolist()}
        for due, actions, steps_left in self._fast_forward.steps(jobs, self._watched_steps, ended=self._ended):
            if self._watched_steps:
                has_moved = self._board.steps[due] > 0
                self._show_actor(due[has_moved], steps_left[has_moved])
            faults: dict[int, str] = {}
            has_ended = self._step(due, actions, faults)
            self._ended |= {slot: faults.get(slot) for slot in due[has_ended].tolist()}

    def _show_actor(self, slots: np.ndarray, steps_left: np.ndarray) -> None:
        """Let the actor watch those slots that are near the end of their chunks."""
        watched = slots[steps_left <= self._watched_steps]
        if len(watched) > 0:
            with self.shown_to_actor():
                self._actor.watch(self._world, watched)

    def _step(self, slots: np.ndarray, actions: np.ndarray, faults: dict[int, str]) -> np.ndarray:
        """Play one action in each slot. Returns which have ended, and adds to `faults` why any could not step."""
        can_step = np.isfinite(actions).all(axis=1)
        faults |= dict.fromkeys(slots[~can_step].tolist(), _NOT_FINITE)

        world_faults = None
        with clock.timing("physics"):
            if can_step.any():
                world_faults = self._world.step(slots[can_step], actions[can_step])
        if self._after_first_step is not None:
            self._after_first_step()
            self._after_first_step = None
        if world_faults:
            faults |= world_faults
            can_step &= ~np.isin(slots, list(world_faults))

        has_ended = ~can_step
        if can_step.any():
            stepped = slots[can_step]
            self._actions.write(stepped, self._board.steps[stepped], actions[can_step])
            has_ended[can_step] = self._board.advance(stepped, self._evaluate())
            self._record_states(stepped)
        return has_ended

    def _evaluate(self) -> Evaluation:
        """The world's evaluation, with the user's metrics among its stats."""
        evaluation = self._world.evaluate()
        stats = self._metrics.add_to(evaluation.stats, self._world)
        return replace(evaluation, stats=stats)

    def _record_states(self, slots: np.ndarray) -> None:
        states = self._world.record()[slots]
        self._states.write(slots, self._board.steps[slots], states)

    def _played_actions(self, slot: int) -> np.ndarray:
        """The (steps, action size) actions that a slot's trial has played so far."""
        steps = int(self._board.steps[slot])
        if steps == 0:
            return np.zeros((0, len(self._world.action_space.low)))
        actions, _ = self._actions.read(slot, steps)
        return actions

    def _finish_trial(self, slot: int, fault: str | None) -> Trial:
        """End a slot's trial. `fault` says why its last step could not be taken, if it could not."""
        job = self._jobs.pop(slot)
        actions = self._played_actions(slot)
        states, _ = self._states.read(slot, len(actions) + 1)

        # An invalid action is the policy's own failure, and is scored. Any other fault is an error.
        invalid_action = None
        error = fault
        if isinstance(fault, InvalidAction):
            invalid_action = str(fault)
            error = None

        branch_keys = self._branching.finish(slot, actions, self._varied.is_varied(slot))
        record = self._reported_record(slot, job, error).extended("branch", branch_keys)
        if fault is None:
            record = record.extended("policy", self._actor.review(job.scene, states))
        call_steps, _ = self._call_steps.read(slot, self._policy_calls[slot])
        playthrough = Playthrough(
            sim_env_idx=slot,
            episode_idx_for_sim_env=int(self._trials_started[slot]) - 1,
            episode_len=len(actions),
            policy_steps=int(self._policy_calls[slot]),
            chunk_lengths=chunk_lengths(call_steps.ravel().astype(int).tolist(), len(actions)),
        )
        record = replace(record, playthrough=playthrough)

        files = self._world_files(slot)
        if error is None:
            score = self._board.score(slot, job.scene, invalid_action, self._outcome_at_start(slot))
            trajectory_hash = hashlib.sha256(states.data)
            trajectory_hash.update(actions.data)
            record = replace(record, score=score, trajectory_sha256=trajectory_hash.hexdigest())
            if self._config.save_step_metrics:
                name = f"step_metrics/{file_stem(job.episode.index, job.policy_seed)}.csv"
                files = files | {name: step_table(self._board.history(slot))}
        if not self._config.metric:  # A user's metric goes on reading every slot.
            self._world.vacate(slot)
        return Trial(job.id, record, states.astype(np.float32), actions, files)

    def _reported_record(self, slot: int, job: Job, error: str | None) -> TrialRecord:
        """A new record of a slot's trial, with the keys that the world and the actor report."""
        varied_keys = self._varied.finish(slot)  # It completes what the record says of the variation.
        record = new_record(job, error)
        record = record.extended("world", self._verification_records[slot])
        record = record.extended("world", self._world.report(slot))
        record = record.extended("variation", varied_keys)
        policy_keys = {}
        if self._policy_calls[slot] > 0:  # A takeover can end before its actor has met it.
            policy_keys = self._actor.report(slot)
        if "episode_prompt" in varied_keys:  # The actor has taken the varied prompt for the episode's.
            policy_keys = policy_keys | {"episode_prompt": varied_keys["episode_prompt"]}
        return record.extended("policy", policy_keys)

    def _world_files(self, slot: int) -> dict[str, bytes]:
        if self._file_keeper is None:
            return {}
        return self._file_keeper.files(slot)

    def _outcome_at_start(self, slot: int) -> bool | None:
        if self._outcome_knower is None:
            return None
        return self._outcome_knower.outcome_at_start(slot)
