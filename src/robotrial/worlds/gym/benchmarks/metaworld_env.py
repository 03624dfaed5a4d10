"""A Meta-World environment that starts and looks as it does in LeRobot's evaluation."""

from typing import Any

import gymnasium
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


def _by_lerobot_keys(observation: np.ndarray) -> dict[str, np.ndarray]:
    return {"agent_pos": observation[:_ROBOT_VALUES], "environment_state": observation}
