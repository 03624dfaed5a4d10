"""When a trial ends, and what it scores."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.record import RESERVED_KEYS, Score
from robotrial.core.rules import Rules
from robotrial.core.world import Evaluation
from robotrial.goals import progress
from robotrial.rollout import metrics
from robotrial.rollout.tape import NamedTape


class BoardSnapshot(NamedTuple):
    """What a `Scoreboard` knows about one trial after some step."""

    counts: list[Any]
    rows: list[np.ndarray]


class Scoreboard:
    """Follows the trial in each slot, says when it ends, and scores it.

    Args:
        num_envs: The number of slots.
        rules: The time limit, and what else ends a trial.
        success_steps: For how many steps in a row the goal must hold to end a trial. `None`: the goal ends none.

    Attributes:
        steps: How many steps each slot's trial has taken.
    """

    def __init__(self, num_envs: int, rules: Rules, success_steps: int | None = 1) -> None:
        self._rules = rules
        self._success_steps = success_steps

        self.steps = np.zeros(num_envs, dtype=np.int64)
        self._step_limits = np.zeros(num_envs, dtype=np.int64)
        self._success_streaks = np.zeros(num_envs, dtype=np.int64)
        self._goal_steps = np.zeros(num_envs, dtype=np.int64)

        self._outcomes = NamedTape(num_envs)
        self._stages = NamedTape(num_envs)
        self._stats = NamedTape(num_envs)

        self._has_reward = np.zeros(num_envs, dtype=bool)
        self._returns = np.zeros(num_envs)
        self._max_rewards = np.zeros(num_envs)

    def start(self, slots: np.ndarray, episodes: list[Episode], evaluation: Evaluation) -> None:
        """Begin to follow new trials in these slots, from the evaluation after their reset."""
        self._step_limits[slots] = [self._rules.step_limit(episode) for episode in episodes]
        self.steps[slots] = 0
        self._success_streaks[slots] = 0
        self._goal_steps[slots] = 0
        self._has_reward[slots] = evaluation.reward is not None
        self._returns[slots] = 0
        self._max_rewards[slots] = -np.inf
        self._write(slots, evaluation)

    def advance(self, slots: np.ndarray, evaluation: Evaluation) -> np.ndarray:
        """Take the evaluation after a step of these slots. Returns which of them have ended."""
        self.steps[slots] += 1
        if self._rules.min_goal_steps > 1:
            evaluation = self._once_held_enough(slots, evaluation)
        self._write(slots, evaluation)
        if evaluation.reward is not None:
            rewards = evaluation.reward[slots]
            self._has_reward[slots] = True
            self._returns[slots] += rewards
            self._max_rewards[slots] = np.maximum(self._max_rewards[slots], rewards)

        streaks = np.where(evaluation.success[slots], self._success_streaks[slots] + 1, 0)
        self._success_streaks[slots] = streaks

        has_ended = self.steps[slots] >= self._step_limits[slots]
        if self._rules.episode_end == "goal" and self._success_steps is not None:
            has_ended |= streaks >= self._success_steps
        if self._rules.collision == "end" and evaluation.disturbed is not None:
            has_ended |= evaluation.disturbed[slots] > 0
        if evaluation.over is not None:
            has_ended |= evaluation.over[slots]
        return has_ended

    def history(self, slot: int) -> dict[str, np.ndarray]:
        """Each metric of a slot's trial, at the start and after every step."""
        return self._stats.read(slot, self.steps[slot] + 1)

    def score(
        self, slot: int, episode: Episode, invalid_action: str | None = None, outcome_at_start: bool | None = None
    ) -> Score:
        """Score a trial that has ended.

        Args:
            slot: The trial's slot.
            episode: Its episode.
            invalid_action: What was wrong with the action that ended it. The trial then fails.
            outcome_at_start: Its success, if the world knows that this was settled before the policy acted.
        """
        steps = int(self.steps[slot])
        outcomes = self._outcomes.read(slot, steps + 1)
        goal_held = outcomes["success"][1:] > 0
        goal_at_end = invalid_action is None and bool(goal_held[-1])
        reached_limit = bool(steps >= self._step_limits[slot])

        if outcomes["success"][0] > 0:
            outcome_at_start = True
        elif "over" in outcomes and outcomes["over"][0] > 0 and not goal_at_end:
            outcome_at_start = False

        collision_count = None
        if "disturbed" in outcomes:
            collision_count = int(outcomes["disturbed"][-1])

        env_return, env_max_reward = self._rewards(slot)
        return Score(
            goal_at_end=goal_at_end,
            goal_steps=int(goal_held.sum()),
            first_success_step=progress.first_true_step(goal_held),
            collision_count=collision_count,
            invalid_action=invalid_action,
            timed_out=reached_limit and not goal_at_end,
            outcome_at_start=outcome_at_start,
            steps=steps,
            control_hz=self._rules.control_hz,
            stages=self._stages_reached(slot),
            env_return=env_return,
            env_max_reward=env_max_reward,
            measures=self._measures(slot, episode),
        )

    def stage_steps(self, slot: int) -> dict[str, int | None]:
        """For each stage of a slot's trial, the first step after which it held, if any."""
        stages = self._stages.read(slot, self.steps[slot] + 1)
        return {_stage_name(name): progress.first_true_step(values[1:] > 0) for name, values in stages.items()}

    def snapshot(self, slot: int) -> BoardSnapshot:
        """A copy of all that is known about a slot's trial so far."""
        counts = [values[slot] for values in self._counts()]
        rows = [named.tape.copy_of(slot, self.steps[slot] + 1) for named in self._tapes()]
        return BoardSnapshot(counts, rows)

    def restore_snapshot(self, slot: int, snapshot: BoardSnapshot) -> None:
        """Go on from a snapshot, in a slot that has started the same episode."""
        for values, count in zip(self._counts(), snapshot.counts, strict=True):
            values[slot] = count
        for named, rows in zip(self._tapes(), snapshot.rows, strict=True):
            named.tape.restore(slot, rows)

    def _counts(self) -> list[np.ndarray]:
        """The arrays with one value for each slot that change with a step."""
        return [self.steps, self._success_streaks, self._goal_steps, self._has_reward, self._returns, self._max_rewards]

    def _tapes(self) -> list[NamedTape]:
        return [self._outcomes, self._stages, self._stats]

    def _once_held_enough(self, slots: np.ndarray, evaluation: Evaluation) -> Evaluation:
        """The evaluation after a step, without success for the trials whose goal has held after too few steps."""
        holds = np.asarray(evaluation.success, dtype=bool)
        self._goal_steps[slots] += holds[slots]
        return replace(evaluation, success=holds & (self._goal_steps >= self._rules.min_goal_steps))

    def _rewards(self, slot: int) -> tuple[float | None, float | None]:
        """The sum and the greatest of a trial's rewards. Each is `None` where there is none."""
        if not self._has_reward[slot]:
            return None, None
        total = float(self._returns[slot])
        if self.steps[slot] == 0:
            return total, None
        return total, float(self._max_rewards[slot])

    def _stages_reached(self, slot: int) -> dict[str, bool]:
        """Whether each stage held after any step of a trial. One that was NaN throughout is none of its stages."""
        reached = {}
        for name, values in self._stages.read(slot, self.steps[slot] + 1).items():
            held = values[1:] > 0
            reached[_stage_name(name)] = bool(held.any())
        return reached

    def _measures(self, slot: int, episode: Episode) -> dict[str, Any]:
        """A trial's progress towards its goal, and the summary of its metrics."""
        history = self.history(slot)
        if self.steps[slot] == 0:  # The first action was invalid, so the start is all there is to sum up.
            history = {name: values.repeat(2) for name, values in history.items()}
        return progress.goal_record(episode.conjuncts, history) | metrics.summarize(history)

    def _write(self, slots: np.ndarray, evaluation: Evaluation) -> None:
        """Keep an evaluation as that of the slots' present steps."""
        outcomes = {"success": evaluation.success}
        if evaluation.over is not None:
            outcomes["over"] = evaluation.over
        if evaluation.disturbed is not None and self._rules.collision != "off":
            outcomes["disturbed"] = evaluation.disturbed

        steps = self.steps[slots]
        self._outcomes.write(slots, steps, outcomes)
        self._stages.write(slots, steps, evaluation.stages)
        self._stats.write(slots, steps, evaluation.stats)


def _stage_name(name: str) -> str:
    """A stage's name in the results, where stages get columns beside those of the score."""
    if name in RESERVED_KEYS:
        return f"stage/{name}"
    return name
