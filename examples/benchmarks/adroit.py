"""DAPG's experts from the folder weights/, which `examples.dapg.convert` writes, under DAPG's rule of success."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium
import gymnasium_robotics
import numpy as np

from examples.benchmarks.episode import Choice, Outcome, roll_out
from examples.dapg.network import Network


def act(prompt: str, observation: Any, step: int) -> np.ndarray:
    """The expert's sampled action for one observation. Its noise follows the step."""
    return _expert(prompt).sampled_action(observation, step).astype(np.float32)


def play(choice: Choice, episodes: int) -> list[Outcome]:
    """Play a task's first episodes in one environment. The goal must hold in more than a number of steps."""
    steps, more_than = (100, 20) if choice.task == "pen" else (200, 25)
    gymnasium.register_envs(gymnasium_robotics)
    env = gymnasium.make(f"AdroitHand{choice.task.title()}-v1", max_episode_steps=steps)
    rollouts = [roll_out(env, seed, partial(act, choice.task), "success") for seed in range(episodes)]
    return [rollout.at_goal(more_than + 1) for rollout in rollouts]


@cache
def _expert(task: str) -> Network:
    return Network.load(Path("weights", f"{task}-v0.npz"))
