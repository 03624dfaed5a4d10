"""Meta-World's experts with a shaking hand, in Meta-World's own loop and in lerobot's environment."""

import warnings
from functools import cache, partial
from typing import Any

import gymnasium
import metaworld
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from examples.benchmarks.episode import Choice, Outcome, roll_out

_GOAL_SEED = 42
_FIRST_SEED = 1000
_SHAKE = 0.9
"""The standard deviation of the noise on the hand's velocity. Without it, the experts hardly ever fail."""

warnings.filterwarnings("ignore", r"Constant\(s\) may be too high")  # The experts rely on clipping.


def act(prompt: str, observation: Any, step: int) -> np.ndarray:
    """The action for one observation. The task is known by its one-hot vector, or else by the prompt."""
    if "task_one_hot" in observation:
        one_hot = observation["task_one_hot"]
        task = _names(len(one_hot))[one_hot.argmax()]
    else:
        task = _task_of(prompt)
    return _shaking_expert(task, observation["environment_state"], step)


def play(choice: Choice, episodes: int) -> list[Outcome]:
    """Play a task's first episodes in one environment."""
    if choice.variant == "metaworld":
        return _play_goals(choice.task, episodes, choice.benchmark)
    return _play_in_lerobot(choice.task, episodes)


def _play_goals(task: str, episodes: int, benchmark: str) -> list[Outcome]:
    """The loop of Meta-World's manual: one episode for each goal, which ends at its success."""
    drawn = _drawn(benchmark.upper())
    env = metaworld.wrappers.AutoTerminateOnSuccessWrapper(drawn.train_classes[task]())
    goals = [goal for goal in drawn.train_tasks if goal.env_name == task]
    outcomes = []
    for goal in goals[:episodes]:
        env.unwrapped.set_task(goal)
        outcomes.append(roll_out(env, None, partial(_shaking_expert, task), "success").at_goal())
    return outcomes


def _play_in_lerobot(task: str, episodes: int) -> list[Outcome]:
    from lerobot.envs.metaworld import MetaworldEnv

    env = MetaworldEnv(task, obs_type="pixels_agent_pos")
    env._format_raw_obs = lambda whole: whole  # The expert reads all 39 values, and no picture.
    limited = gymnasium.wrappers.TimeLimit(env, env._max_episode_steps)
    seeds = range(_FIRST_SEED, _FIRST_SEED + episodes)
    expert = partial(_shaking_expert, _task_of(env.task_description))
    return [roll_out(limited, seed, expert, "is_success").at_goal() for seed in seeds]


def _shaking_expert(task: str, state: np.ndarray, step: int) -> np.ndarray:
    action = ENV_POLICY_MAP[task]().get_action(state.copy())  # Some experts write to the observation.
    shake = np.random.default_rng(step).normal(0, _SHAKE, 3)
    return (action + np.append(shake, 0)).astype(np.float32)


@cache
def _drawn(goal_set: str) -> Any:
    return getattr(metaworld, goal_set)(seed=_GOAL_SEED)


def _names(num_tasks: int) -> list[str]:
    return list(getattr(metaworld.env_dict, f"MT{num_tasks}_V3"))


def _task_of(prompt: str) -> str:
    """The task that a prompt names, or the first that has it as its sentence. lerobot gives two tasks the same."""
    if prompt in ENV_POLICY_MAP:
        return prompt
    from lerobot.envs.metaworld import TASK_DESCRIPTIONS

    return next(task for task, sentence in TASK_DESCRIPTIONS.items() if sentence == prompt)
