"""When a trial ends, and what it scores."""

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.record import RESERVED_KEYS, Score
from robotrial.core.rules import Rules
from robotrial.core.world import Evaluation
from robotrial.goals import progress
from robotrial.rollout import metrics
from robotrial.rollout.tape import NamedTape


class Scoreboard:
    """Follows the trials of all slots."""

    def __init__(self, num_envs: int, rules: Rules, success_steps: int | None = 1) -> None:
        self._rules, self._success_steps = rules, success_steps
        self.steps = np.zeros(num_envs, dtype=np.int64)
        self._limits, self._streaks = np.zeros((2, num_envs), dtype=np.int64)
        self._outcomes, self._stages, self._stats = (NamedTape(num_envs) for _ in range(3))
        self._has_reward = np.zeros(num_envs, dtype=bool)
        self._returns = np.zeros(num_envs)
        self._max_rewards = np.zeros(num_envs)

    def start(self, slots: np.ndarray, episodes: list[Episode], evaluation: Evaluation) -> None:
        self._limits[slots] = [self._rules.step_limit(episode) for episode in episodes]
        self.steps[slots] = self._streaks[slots] = 0
        self._has_reward[slots] = evaluation.reward is not None
        self._returns[slots] = 0
        self._max_rewards[slots] = -np.inf
        self._write(slots, evaluation)

    def advance(self, slots: np.ndarray, evaluation: Evaluation) -> np.ndarray:
        """Take the evaluation after a step of these slots. Returns which of them have ended."""
        self.steps[slots] += 1
        self._write(slots, evaluation)
        if evaluation.reward is not None:
            rewards = evaluation.reward[slots]
            self._has_reward[slots] = True
            self._returns[slots] += rewards
            self._max_rewards[slots] = np.maximum(self._max_rewards[slots], rewards)
        self._streaks[slots] = np.where(evaluation.success[slots], self._streaks[slots] + 1, 0)
        ended = self.steps[slots] >= self._limits[slots]
        if self._rules.episode_end == "goal" and self._success_steps is not None:
            ended |= self._streaks[slots] >= self._success_steps
        if self._rules.collision == "end" and evaluation.disturbed is not None:
            ended |= evaluation.disturbed[slots] > 0
        if evaluation.over is not None:
            ended |= evaluation.over[slots]
        return ended

    def history(self, slot: int) -> dict[str, np.ndarray]:
        """Each metric at the start and after every step."""
        return self._stats.read(slot, self.steps[slot] + 1)

    def score(
        self, slot: int, episode: Episode, invalid_action: str | None = None, outcome_at_start: bool | None = None
    ) -> Score:
        """The score of a slot's trial, which has ended.

        Args:
            invalid_action: What was wrong with the action that ended it. The trial then fails.
            outcome_at_start: Its success, if the world knows that this was settled before the policy acted.
        """
        steps = int(self.steps[slot])
        outcomes = self._outcomes.read(slot, steps + 1)
        stages = self._stages.read(slot, steps + 1)
        held = outcomes["success"][1:] > 0
        goal_at_end = invalid_action is None and bool(held[-1])

        history = self.history(slot)
        if not steps:  # The first action was invalid, so the start is all there is to sum up.
            history = {name: values.repeat(2) for name, values in history.items()}
        if outcomes["success"][0] > 0:
            outcome_at_start = True
        elif "over" in outcomes and outcomes["over"][0] > 0 and not goal_at_end:
            outcome_at_start = False

        has_reward = self._has_reward[slot]
        return Score(
            goal_at_end=goal_at_end,
            goal_steps=int(held.sum()),
            first_success_step=progress.first_true_step(held),
            collision_count=int(outcomes["disturbed"][-1]) if "disturbed" in outcomes else None,
            invalid_action=invalid_action,
            timed_out=bool(steps >= self._limits[slot]) and not goal_at_end,
            outcome_at_start=outcome_at_start,
            steps=steps,
            control_hz=self._rules.control_hz,
            stages={_stage_name(name): bool((values[1:] > 0).any()) for name, values in stages.items()},
            env_return=float(self._returns[slot]) if has_reward else None,
            env_max_reward=float(self._max_rewards[slot]) if has_reward and steps else None,
            measures=progress.goal_record(episode.conjuncts, history) | metrics.summarize(history),
        )

    def _write(self, slots: np.ndarray, evaluation: Evaluation) -> None:
        outcomes, steps = {"success": evaluation.success}, self.steps[slots]
        if evaluation.over is not None:
            outcomes["over"] = evaluation.over
        if evaluation.disturbed is not None and self._rules.collision != "off":
            outcomes["disturbed"] = evaluation.disturbed
        self._outcomes.write(slots, steps, outcomes)
        self._stages.write(slots, steps, evaluation.stages)
        self._stats.write(slots, steps, evaluation.stats)


def _stage_name(name: str) -> str:
    """A stage's name in the results, where stages get columns beside those of the score."""
    return f"stage/{name}" if name in RESERVED_KEYS else name
