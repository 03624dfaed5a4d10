"""A ManiSkill environment that gives the observations of two of its modes, and goes on after a success."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
import sapien  # type: ignore[import-not-found]
from mani_skill.envs.utils.observations import parse_obs_mode_to_struct  # type: ignore[import-not-found]
from mani_skill.utils.common import flatten_state_dict  # type: ignore[import-not-found]

from robotrial.worlds.gym.spaces import to_array

_renderers: dict[str, Any] = {}
"""By device, an empty renderer. Without one, SAPIEN drops its compiled shaders whenever the last scene is closed."""


class SingleScene(gymnasium.Wrapper):
    """Takes an environment of one scene under the `obs_mode` state, and leaves out its axis of scenes.

    That mode shows the objects' poses. `agent_pos` has only what a policy gets beside its pictures under the mode rgb.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._scene = env.unwrapped
        self.task_description = env.spec.id
        first = self._by_lerobot_keys(self._scene.get_obs(), self._scene.get_info())
        self.observation_space = gymnasium.spaces.Dict(
            {key: gymnasium.spaces.Box(-np.inf, np.inf, row.shape, dtype=row.dtype) for key, row in first.items()}
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start the scene of this seed."""
        state, info = self.env.reset(seed=seed, options=options)
        return self._by_lerobot_keys(state, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take one step. As in ManiSkill's evaluation, only the step limit ends an episode."""
        state, reward, _, truncated, info = self.env.step(action)
        return self._by_lerobot_keys(state, info), reward, False, bool(truncated), info

    def render(self) -> Any:
        """The frame of the camera that watches the scene from outside."""
        self._keep_shaders()
        return self.env.render()

    def pictures(self) -> dict[str, np.ndarray]:
        """By the name of each camera, (height, width, 3) uint8: its picture under the `obs_mode` rgb."""
        self._keep_shaders()
        with self._in_mode("rgb"):
            cameras = self._scene._get_obs_sensor_data()
        return {name: to_array(textures["rgb"][0]) for name, textures in cameras.items()}

    def _keep_shaders(self) -> None:
        """Compiling them takes longer on a CPU than a whole episode."""
        device = self._scene.backend.render_device
        if device.name not in _renderers:
            _renderers[device.name] = sapien.render.RenderSystem(device)

    def _by_lerobot_keys(self, state: Any, info: dict[str, Any]) -> dict[str, np.ndarray]:
        with self._in_mode("rgb"):
            beside_pictures = flatten_state_dict(self._scene._get_obs_state_dict(info), use_torch=True)
        return {"agent_pos": to_array(beside_pictures[0]), "environment_state": to_array(state[0])}

    @contextmanager
    def _in_mode(self, obs_mode: str) -> Iterator[None]:
        """Observe under another mode for a while. ManiSkill takes a mode only when an environment is built."""
        own_mode = self._scene.obs_mode
        self._set_mode(obs_mode)
        try:
            yield
        finally:
            self._set_mode(own_mode)

    def _set_mode(self, obs_mode: str) -> None:
        self._scene._obs_mode = obs_mode
        self._scene.obs_mode_struct = parse_obs_mode_to_struct(obs_mode)
