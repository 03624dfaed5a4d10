"""The transforms for GR00T's RoboCasa checkpoints, in the RoboCasa365 fork's scheme and in NVIDIA's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.base import BaseObsTransform

_CAMERAS = {"side_0": "robot0_agentview_left", "side_1": "robot0_agentview_right", "wrist_0": "robot0_eye_in_hand"}
_NVIDIA_VIDEOS = {
    **{f"res256_image_{view}": camera for view, camera in _CAMERAS.items()},
    **{f"res512_image_{view}": camera for view, camera in _CAMERAS.items()},
}
"""The camera for each video in NVIDIA's scheme. In the fork's, a video has the name of its camera."""
_NVIDIA_IMAGE_SIZE = (512, 512)

_SHARED_STATES = {
    "end_effector_position_relative": "base_to_eef_pos",
    "end_effector_rotation_relative": "base_to_eef_quat",
    "gripper_qpos": "gripper_qpos",
    "base_position": "base_pos",
    "base_rotation": "base_quat",
}
"""For each state that both schemes have, its name in the observation."""
_STATES = _SHARED_STATES | {
    "gripper_qvel": "gripper_qvel",
    "end_effector_position_absolute": "eef_pos",
    "end_effector_rotation_absolute": "eef_quat",
    "joint_position": "joint_pos",
    "joint_position_cos": "joint_pos_cos",
    "joint_position_sin": "joint_pos_sin",
    "joint_velocity": "joint_vel",
}

# The parts of an action in their order, with their widths.
_ARM = {"action.end_effector_position": 3, "action.end_effector_rotation": 3, "action.gripper_close": 1}
_ARM_AND_BASE = _ARM | {"action.base_motion": 4, "action.control_mode": 1}
_SWITCH_COLUMNS = (6, 11)
"""The gripper and the control mode, which the model gives from 0 to 1, and the world takes as -1 or 1."""
_SWITCH_THRESHOLD = 0.5


class Gr00tTransform(BaseObsTransform):
    """The transform for GR00T's flat keys, such as `video.X` and `state.X`.

    Attributes:
        keys: The keys that are sent: the metadata's `obs_keys`, or else `default_keys`, those of the RoboCasa365 fork.
    """

    default_keys: tuple[str, ...] = (
        *(f"video.{camera}" for camera in _CAMERAS.values()),
        *(f"state.{name}" for name in _SHARED_STATES),
        "annotation.human.task_description",
    )

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        super().__init__(config, metadata)
        self.keys = metadata.get("obs_keys", self.default_keys)
        if not isinstance(self.keys, list | tuple) or not all(isinstance(key, str) for key in self.keys):
            raise InputError(f"The policy's obs_keys is {self.keys!r}. Make it a list such as ['state.gripper_qpos'].")

        videos = _names_with_prefix(self.keys, "video.")
        states = _names_with_prefix(self.keys, "state.")
        if not videos:
            self.obs_mode = "state"
        elif all(name in _STATES for name in states):
            self.obs_mode = "rgb"
        else:
            self.obs_mode = "rgb+state"

        if any(name in _NVIDIA_VIDEOS for name in videos):
            self.image_size = _NVIDIA_IMAGE_SIZE

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Send each video and state with a time axis of one step. Every other key gets the prompt."""
        request: dict[str, Any] = {}
        for key in self.keys:
            modality, _, name = key.partition(".")
            if modality == "video":
                request[key] = self._video(obs, name)[:, None]
            elif modality == "state":
                request[key] = _state(obs, name)[:, None]
            else:
                request[key] = list(obs["prompt"])
        return request

    def unpack_reply(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Join the `action.` keys of an arm, or of an arm on a mobile base, into one array."""
        parts = {key: value for key, value in reply.items() if str(key).startswith("action.")}
        if not parts or self.config.action_key in reply:
            return reply

        actions = _join_parts(parts)
        if actions is not None:
            return {self.config.action_key: actions}

        received = ", ".join(f"{key} {getattr(value, 'shape', type(value).__name__)}" for key, value in parts.items())
        wanted = ", ".join(f"{key} ({width})" for key, width in _ARM_AND_BASE.items())
        raise InputError(
            f"The policy returned {received}. Return the same number of steps of {wanted}, without the last two for an "
            "arm with no base. For another robot, write an --obs-transform."
        )

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        """Set the gripper and the control mode to -1 or 1."""
        is_switch_column = np.isin(np.arange(actions.shape[-1]), _SWITCH_COLUMNS)
        is_switch = is_switch_column & np.isfinite(actions)  # A NaN must be noticed.
        switched = np.where(actions < _SWITCH_THRESHOLD, -1.0, 1.0)
        return np.where(is_switch, switched, actions)

    def _video(self, obs: dict[str, Any], name: str) -> np.ndarray:
        """The (B, height, width, 3) images for `video.NAME`."""
        camera = _NVIDIA_VIDEOS.get(name, name)
        cameras = obs.get("images", {})
        if camera not in cameras:
            advice = "Leave out --obs-mode"
            if cameras:
                advice = f"This world's cameras are {', '.join(cameras)}"
            raise InputError(f"The policy needs video.{name}, and no camera {camera} is rendered. {advice}.")

        images = cameras[camera]["rgb"]
        if not self.image_size:
            return images
        if images.shape[1:3] != self.image_size:
            raise InputError(f"video.{name} is made from images of 512x512. Leave out --image-size.")
        if name.startswith("res512_"):
            return images
        return _halve(images)


class NvidiaGr00tTransform(Gr00tTransform):
    """The transform for GR00T with NVIDIA's keys as the default, for a server whose metadata lists none."""

    default_keys = (
        *(f"video.{name}" for name in _NVIDIA_VIDEOS),
        *(f"state.{name}" for name in _STATES),
        "annotation.human.action.task_description",
    )


def _names_with_prefix(keys: Sequence[str], prefix: str) -> list[str]:
    return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]


def _join_parts(parts: dict[str, Any]) -> np.ndarray | None:
    """The parts of a reply's actions side by side, or `None` unless they are those of a known robot."""
    widths = _ARM if parts.keys() == _ARM.keys() else _ARM_AND_BASE
    if parts.keys() != widths.keys():
        return None

    try:
        for key, width in widths.items():
            if np.shape(parts[key])[-1:] != (width,):
                return None
        return np.concatenate([parts[key] for key in widths], axis=-1)
    except ValueError:  # The parts disagree on T or B.
        return None


def _state(obs: dict[str, Any], name: str) -> np.ndarray:
    """The (B, n) values for `state.NAME`."""
    observed = obs.get("objects", {}) | obs["agent"]
    source = _STATES.get(name, name)
    if source not in observed:
        advice = "Try --obs-mode rgb+state."
        if "objects" in obs:
            advice = "Write an --obs-transform that supplies it."
        raise InputError(
            f"The policy needs state.{name}, and the observation has no {source}. It has {', '.join(observed)}. "
            f"{advice}"
        )

    values = np.asarray(observed[source], dtype=np.float32)
    return values.reshape(len(values), -1)


def _halve(images: np.ndarray) -> np.ndarray:
    """Images of half the size: the rounded mean of each 2 x 2 block, as OpenCV's resize gives in NVIDIA's wrapper."""
    row_sums = images[:, ::2].astype(np.uint16) + images[:, 1::2]
    block_sums = row_sums[:, :, ::2] + row_sums[:, :, 1::2]
    rounded_means = (block_sums + 2) >> 2
    return rounded_means.astype(np.uint8)
