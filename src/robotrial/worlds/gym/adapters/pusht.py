"""PushT, from the package gym-pusht."""

import os
import warnings
from typing import Any

import numpy as np

from robotrial.helpers import extras
from robotrial.worlds.gym.adapters.base import Adapter, Pixels
from robotrial.worlds.gym.options import GymTaskOptions

_KEYPOINTS = "environment_state_agent_pos"
"""gym-pusht's type of observation with the pusher's position and the T's eight corners."""
_VIDEO_SIZE: dict[str, Any] = {"visualization_width": 384, "visualization_height": 384}
_PICTURE_SIZE = (96, 96)


class PushT(Adapter):
    """A round pusher must move a T until it covers 95% of its goal, within 300 steps."""

    env_id = "gym_pusht:gym_pusht/PushT-v0"
    success_key = "is_success"
    modules = ("pymunk",)

    def __init__(self, config: GymTaskOptions) -> None:
        extras.require("pusht")
        super().__init__(config)
        self._refuse_observation_arguments(("obs_type", "observation_width", "observation_height"))
        # pygame would print a greeting and a warning of its own in every worker.
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        warnings.filterwarnings("ignore", "pkg_resources is deprecated", module="pygame")

    def make(self, arguments: dict[str, Any]) -> Any:
        """Build an environment that observes keypoints, and so draws nothing in a step."""
        import gymnasium

        own_arguments: dict[str, Any] = {"obs_type": _KEYPOINTS, "render_mode": "rgb_array"}
        return gymnasium.make(self.env_id, **(_VIDEO_SIZE | arguments | own_arguments))

    def pixels(self, env: Any, size: tuple[int, int] | None) -> Pixels:
        """gym-pusht's own observation in pixels. The frame of `render()` differs: it marks the last action."""
        pusht = env.unwrapped
        pusht.observation_width, pusht.observation_height = size or _PICTURE_SIZE
        pusht.obs_type = "pixels"
        try:
            return np.asarray(pusht.get_obs())
        finally:
            pusht.obs_type = _KEYPOINTS
