"""The interface of an observation transform."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode, ObsMode
from robotrial.core.task import Task
from robotrial.core.world import ActionSpace
from robotrial.policies.options import PolicyOptions


class BaseObsTransform:
    """The base of the transforms between a world and a model. By itself it changes nothing.

    The class attributes are defaults, which the model's metadata and the flags override.

    Args:
        config: The run's options.
        metadata: What the model says about itself.

    Example:
        class FrontOnly(BaseObsTransform):
            def transform(self, obs):
                return {"image": obs["images"]["front_camera"]["rgb"], "prompt": obs["prompt"]}
    """

    obs_mode: ObsMode = "rgb"
    """What the transform is given besides the robot's joints."""
    depth: bool = False
    """Whether each camera's image comes with its depth and intrinsics."""
    image_size: tuple[int, int] | None = None
    """The width and height of the images that the transform is given."""
    reads_features: bool = False
    """Whether it reads only the task's features for lerobot, so that a world need draw nothing else."""
    action_horizon: int | None = None
    """How many actions of a chunk are played. Unset: the task's number, else all."""
    control_mode: ControlMode | None = None
    """How the world must read the actions. Unset: the world's default."""
    control_hz: float | None = None
    """How many of the model's actions make a second. Unset: one for each step of the world."""
    batched: bool = False
    """Whether the server takes batches. A stock openpi server does not, and does not say so."""
    history_steps: int | None = None
    """How many consecutive transformed observations are sent, as (B, steps, ...). Unset: one, without that axis."""
    run_notes: Sequence[str] = ()
    """What the run prints and keeps about the transform. It is read after the first step."""

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        self.config = config
        self.metadata = metadata

    def bind_world(self, task: Task | None, action_space: ActionSpace) -> None:
        """Learn what the model is to play, before the first observation. Raises `InputError` if it cannot."""

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Turn an observation into a request. Both are batches, even if the server is then sent one row at a time."""
        return obs

    def unpack_reply(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Join the actions under `config.action_key`, if the model returns them in parts."""
        return reply

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        """Turn the model's (T, B, D) actions into the world's. A NaN or infinity arrives as 1, and fails its trial."""
        return actions
