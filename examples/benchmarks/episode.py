"""What is compared of an episode, and the plain loop that plays one."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Choice(NamedTuple):
    """One task of a benchmark, by the names in its TOML file."""

    benchmark: str
    variant: str
    task: str


class Outcome(NamedTuple):
    """An episode, up to the step that decides it."""

    success: bool
    steps: int
    env_return: float


class Rollout(NamedTuple):
    """Each step's reward and success flag."""

    rewards: list[float]
    flags: list[bool]

    def at_last_step(self) -> Outcome:
        """The outcome if only the last step counts."""
        return Outcome(self.flags[-1], len(self.flags), sum(self.rewards))

    def at_goal(self, needed: int = 1) -> Outcome:
        """The outcome if the episode is won as soon as the flag has been true in `needed` steps."""
        goal_steps = [step for step, flag in enumerate(self.flags, start=1) if flag]
        if len(goal_steps) < needed:
            return Outcome(False, len(self.flags), sum(self.rewards))
        steps = goal_steps[needed - 1]
        return Outcome(True, steps, sum(self.rewards[:steps]))


def roll_out(env: Any, seed: int | None, act: Callable[[Any, int], Any], success_key: str) -> Rollout:
    """Reset an environment, and step it with `act(observation, step)` until it ends the episode."""
    observation, _ = env.reset(seed=seed)
    rollout = Rollout([], [])
    is_over = False
    while not is_over:
        action = act(observation, len(rollout.flags))
        observation, reward, terminated, truncated, info = env.step(action)
        rollout.rewards.append(float(reward))
        rollout.flags.append(bool(info[success_key]))
        is_over = terminated or truncated
    return rollout
