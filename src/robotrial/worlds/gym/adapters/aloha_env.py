"""An ALOHA environment that steps without drawing."""

from typing import Any

import gymnasium
import numpy as np


class WithoutPictures(gymnasium.ObservationWrapper):
    """Observes the joints and the objects. Left alone, gym-aloha draws three cameras in every step.

    Attributes:
        physics: dm_control's simulation, which can draw the cameras.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        simulation = env.unwrapped._env
        self.physics = simulation.physics
        self._task = simulation.task
        self._task.get_observation = self._raw_observation

        objects_shape = self._task.get_env_state(self.physics).shape
        self.observation_space = gymnasium.spaces.Dict(
            agent_pos=env.observation_space["agent_pos"],
            environment_state=gymnasium.spaces.Box(-np.inf, np.inf, objects_shape, dtype=np.float64),
        )

    def observation(self, observation: Any) -> dict[str, np.ndarray]:
        """gym-aloha's joints, and the objects' poses."""
        return {"agent_pos": observation["agent_pos"], "environment_state": self._task.get_env_state(self.physics)}

    def _raw_observation(self, physics: Any) -> dict[str, Any]:
        """The keys that gym-aloha reads of its task's observation, with an empty picture."""
        return {"qpos": self._task.get_qpos(physics), "images": {"top": np.zeros(0, dtype=np.uint8)}}
