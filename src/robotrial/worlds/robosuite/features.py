"""Observations and actions of LIBERO and RoboCasa, as lerobot's own environments and datasets lay them out."""

from typing import Any

import numpy as np

from robotrial.core.features import IMAGES_PREFIX, STATE, Feature, camera_features
from robotrial.helpers.rotations import axis_angle

_LIBERO_CAMERAS = {"agentview": "image", "robot0_eye_in_hand": "image2"}
_KITCHEN_STATE = ("base_pos", "base_quat", "base_to_eef_pos", "base_to_eef_quat", "gripper_qpos")

_KITCHEN_COLUMNS = (5, 6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4)
"""For each column of a mobile arm's action, its place in lerobot's, where the base and the mode come first."""
_SWITCH_COLUMNS = [6, 11]
"""The gripper and the control mode, which RoboCasa's Gymnasium wrapper sets to -1 or 1."""
_SWITCH_THRESHOLD = 0.5


def libero_features(observation: dict[str, Any]) -> dict[str, Feature]:
    """The state and the cameras of LIBERO. lerobot turns the upside-down renders by 180 degrees, which mirrors them."""
    agent = observation["agent"]
    state = np.concatenate([agent["eef_pos"], axis_angle(agent["eef_quat"]), agent["gripper_qpos"]], axis=1)
    features = {STATE: Feature(state, "the hand's position, its axis-angle and the fingers")}

    for name, camera in observation.get("images", {}).items():
        mirrored = camera["rgb"][:, :, ::-1]
        feature = Feature(mirrored, f"the camera {name}, mirrored", aliases=(name, f"{name}_image"))
        features[IMAGES_PREFIX + _LIBERO_CAMERAS.get(name, name)] = feature
    return features


def robosuite_features(observation: dict[str, Any]) -> dict[str, Feature]:
    """The upright cameras, and the state of an arm on a mobile base. lerobot has no state for any other robot."""
    features = camera_features(observation)

    agent = observation["agent"]
    if all(name in agent for name in _KITCHEN_STATE):
        state = np.concatenate([agent[name] for name in _KITCHEN_STATE], axis=1)
        features[STATE] = Feature(state, "the base's pose, the hand's pose above it and the fingers")
    return features


def from_lerobot_actions(actions: np.ndarray) -> np.ndarray:
    """A mobile arm's actions in robosuite's order. Those of another width stay as they are."""
    if actions.shape[-1] != len(_KITCHEN_COLUMNS):
        return actions
    ordered = actions[..., _KITCHEN_COLUMNS]
    ordered[..., _SWITCH_COLUMNS] = np.where(ordered[..., _SWITCH_COLUMNS] < _SWITCH_THRESHOLD, -1.0, 1.0)
    return ordered
