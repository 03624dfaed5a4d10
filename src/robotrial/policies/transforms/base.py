"""The interface of an observation transform."""

from typing import Any

import numpy as np

from robotrial.config.common import ControlMode, ObsMode
from robotrial.policies.options import PolicyOptions


class BaseObsTransform:
    """Changes nothing. The class attributes are defaults, which the model's metadata and the flags override.

    Example:
        class FrontOnly(BaseObsTransform):
            def transform(self, obs):
                return {"image": obs["images"]["front_camera"]["rgb"], "prompt": obs["prompt"]}
    """

    obs_mode: ObsMode = "rgb"
    depth: bool = False
    image_size: tuple[int, int] | None = None
    """The width and height of the images that it is given."""
    action_horizon: int | None = None
    control_mode: ControlMode | None = None
    control_hz: float | None = None
    """How many of the model's actions make a second. Unset: one for each step of the world."""
    batched: bool = False
    """Whether the server takes batches. A stock openpi server does not, and does not say so."""

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        self.config, self.metadata = config, metadata

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Takes and returns a batch, even for a server that is then sent one row at a time."""
        return obs

    def unpack_reply(self, reply: dict[str, Any]) -> dict[str, Any]:
        """For a model that returns its actions in parts: join them under `config.action_key`."""
        return reply

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        """From the model's (T, B, D) actions to the world's. It is given 1 for a NaN or infinity, whose trial fails."""
        return actions
