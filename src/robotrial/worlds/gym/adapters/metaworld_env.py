"""A Meta-World environment that looks as in LeRobot's evaluation, and starts as there or as in Meta-World's own."""

from functools import cache
from typing import Any
from unittest.mock import patch

import gymnasium
import metaworld  # type: ignore[import-not-found]
import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS  # type: ignore[import-not-found]

_CAMERA = "corner2"
_CAMERA_POSITION = (0.75, 0.075, 0.7)
"""Where LeRobot puts that camera. Meta-World has it further from the table."""
_ROBOT_VALUES = 4
"""An observation begins with the hand's position and the gripper's opening."""


class SeededTask(gymnasium.Wrapper):
    """A task whose reset seed draws the scene. Meta-World's own `reset` ignores it.

    Args:
        env_name: Meta-World's name of the task, as in push-v3.
        prompt: The instruction to the policy.
        max_steps: A step limit in place of Meta-World's 500.
    """

    def __init__(self, env_name: str, prompt: str, max_steps: int | None) -> None:
        sawyer = ALL_V3_ENVIRONMENTS[env_name](render_mode="rgb_array", camera_name=_CAMERA)
        sawyer.model.camera(_CAMERA).pos = _CAMERA_POSITION
        sawyer.max_path_length = max_steps or sawyer.max_path_length

        # The public way, MT1 and set_task, first resets the scene 50 times, for goals that would not be used.
        sawyer._set_task_called = True
        sawyer._partially_observable = False
        vars(sawyer).pop("sawyer_observation_space", None)  # The cached bounds would clip the goal to zero.
        sawyer._freeze_rand_vec = False
        sawyer.seeded_rand_vec = True

        super().__init__(sawyer)
        self._sawyer = sawyer
        self.task_description = prompt
        whole = sawyer.sawyer_observation_space
        robot = gymnasium.spaces.Box(whole.low[:_ROBOT_VALUES], whole.high[:_ROBOT_VALUES], dtype=np.float64)
        self.observation_space = gymnasium.spaces.Dict(agent_pos=robot, environment_state=whole)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start the scene of this seed."""
        if seed is not None:
            self._sawyer.seed(seed)
        observation, info = self.env.reset()
        return _by_lerobot_keys(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take one step."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        return _by_lerobot_keys(observation), reward, terminated, truncated, info

    def render(self) -> Any:
        """The camera's picture, the right way up. The camera is mounted upside down."""
        return np.ascontiguousarray(self._sawyer.render()[::-1, ::-1])


class ListedGoals(gymnasium.Wrapper):
    """A task whose reset seed is the number of one of its goals in MT10 or MT50. It also observes which task it is.

    Args:
        env: The task.
        env_name: Meta-World's name of the task.
        goal_set: MT10 or MT50.
        goal_seed: The seed under which Meta-World draws that set's goals.
    """

    def __init__(self, env: SeededTask, env_name: str, goal_set: str, goal_seed: int) -> None:
        super().__init__(env)
        self._env_name = env_name
        self._goal_set = goal_set
        self._goal_seed = goal_seed
        names = getattr(metaworld.env_dict, f"{goal_set}_V3")
        self._one_hot = np.array([name == env_name for name in names], dtype=np.float64)

        parts: Any = env.observation_space
        one_hot_space = gymnasium.spaces.Box(0, 1, self._one_hot.shape, dtype=np.float64)
        self.observation_space = gymnasium.spaces.Dict(**parts, task_one_hot=one_hot_space)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start at the goal of this number."""
        drawn = _draw_goals(self._goal_set, self._goal_seed)
        goals = [goal for goal in drawn.train_tasks if goal.env_name == self._env_name]
        sawyer: Any = self.unwrapped
        sawyer.set_task(goals[seed or 0])
        observation, info = self.env.reset()
        return observation | {"task_one_hot": self._one_hot}, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take one step."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation | {"task_one_hot": self._one_hot}, reward, terminated, truncated, info


@cache
def _draw_goals(goal_set: str, goal_seed: int) -> Any:
    """Meta-World's MT10 or MT50 under a seed.

    It draws each goal by a reset, whose time goes into moving the hand to its start. No goal depends on that.
    """
    with patch.object(metaworld.SawyerXYZEnv, "do_simulation", _place_bodies):
        return getattr(metaworld, goal_set)(seed=goal_seed)


def _place_bodies(sawyer: Any, *_: Any) -> None:
    """Stands in for the steps of a reset. The observation that follows needs each body to have a pose."""
    mujoco.mj_kinematics(sawyer.model, sawyer.data)


def _by_lerobot_keys(observation: np.ndarray) -> dict[str, np.ndarray]:
    return {"agent_pos": observation[:_ROBOT_VALUES], "environment_state": observation}
