"""A Gymnasium observation under the names that LeRobot's evaluation loop gives its parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrial.core.features import ENVIRONMENT_STATE, IMAGE, IMAGES_PREFIX, STATE, Feature
from robotrial.helpers import nested
from robotrial.worlds.gym.spaces import is_picture

PIXELS = "pixels"
"""The key of a picture, or of a dict of pictures, in the environments that LeRobot runs."""
_RENAMED = {PIXELS: IMAGE, "agent_pos": STATE, "environment_state": ENVIRONMENT_STATE}


def lerobot_features(observation: Mapping[str, Any]) -> dict[str, Feature]:
    """The features of a batch from `GymWorld.observe`. The rendered frame is one only if there is no other picture."""
    features = _own_features(observation["observation"])
    has_picture = any(feature.is_image for feature in features.values())
    if "images" in observation and not has_picture:
        features[IMAGE] = Feature(observation["images"]["render"]["rgb"], "the frame of render()")
    return features


def _own_features(own: Any) -> dict[str, Feature]:
    """The features in the environment's own observation."""
    if isinstance(own, np.ndarray):
        feature = _feature(own, "the environment's observation")
        name = IMAGE if feature.is_image else STATE
        return {name: feature}

    if not isinstance(own, Mapping):  # The observation is a text.
        return {}

    features: dict[str, Feature] = {}
    for path, values in nested.paths(own):
        if not isinstance(values, np.ndarray):
            continue
        key = ".".join(path)
        feature = _feature(values, f"the environment's {key}")
        if key in _RENAMED:
            features[_RENAMED[key]] = feature
        elif path[0] == PIXELS:
            features[IMAGES_PREFIX + ".".join(path[1:])] = feature
        else:  # A key such as `state` gives way to `agent_pos`, as it does in LeRobot.
            features.setdefault(f"observation.{key}", feature)
    return features


def _feature(values: np.ndarray, source: str) -> Feature:
    """A batch of pictures as it is, and any other as one row for each environment."""
    if is_picture(values.shape[1:], values.dtype):
        return Feature(values, source)
    return Feature(values.reshape(len(values), -1), source)
