"""A world's observations under the names that LeRobot gives them, which is how a checkpoint asks for them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.capabilities import Capability

STATE = "observation.state"
ENVIRONMENT_STATE = "observation.environment_state"
IMAGE = "observation.image"
"""The name of a world's only camera."""
IMAGES_PREFIX = "observation.images."
"""How the names of a world's cameras begin."""


@dataclass(frozen=True)
class Feature:
    """One input that a world can give a checkpoint."""

    values: np.ndarray
    """(B, height, width, 3) uint8 for a camera, and else (B, size)."""
    source: str
    """What it is made of, for the user to read, as in "the camera agentview, mirrored"."""
    aliases: tuple[str, ...] = ()
    """The other last words under which datasets have it, such as `wrist_image`."""
    object_size: int | None = None
    """For a list of objects that ends in zeros, how many values each has. A checkpoint may have room for fewer."""

    @property
    def is_image(self) -> bool:
        """Whether the values are pictures."""
        return self.values.ndim == 4 and self.values.dtype == np.uint8


def camera_features(observation: dict[str, Any], prefix: str = IMAGES_PREFIX) -> dict[str, Feature]:
    """Each camera of a batched observation as it is, under the prefix and the camera's own name."""
    features = {}
    for name, camera in observation.get("images", {}).items():
        features[prefix + name] = Feature(camera["rgb"], f"the camera {name}")
    return features


class HasFeatures(Capability):
    """A task that knows how LeRobot's datasets and evaluation loop present its observations."""

    @abstractmethod
    def lerobot_features(self, observation: dict[str, Any]) -> dict[str, Feature]:
        """A batched observation of the task's world as features, by their names in LeRobot.

        The observation has only what the `Sensors` asked for, so cameras or objects may be missing.
        """

    def from_lerobot_actions(self, actions: np.ndarray) -> np.ndarray:
        """A checkpoint's (T, B, D) actions as the world takes them, where LeRobot lays them out in another way."""
        return actions
