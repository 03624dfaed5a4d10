"""The keys of GR00T's RoboCasa checkpoints, in the RoboCasa365 fork's scheme and in NVIDIA's."""

from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.base import BaseObsTransform

_CAMERAS = {"side_0": "robot0_agentview_left", "side_1": "robot0_agentview_right", "wrist_0": "robot0_eye_in_hand"}
_NVIDIA_VIDEOS = {f"res{side}_image_{view}": camera for side in (256, 512) for view, camera in _CAMERAS.items()}
_SHARED_STATES = {
    "end_effector_position_relative": "base_to_eef_pos",
    "end_effector_rotation_relative": "base_to_eef_quat",
    "gripper_qpos": "gripper_qpos",
    "base_position": "base_pos",
    "base_rotation": "base_quat",
}
_STATES = _SHARED_STATES | {
    "gripper_qvel": "gripper_qvel",
    "end_effector_position_absolute": "eef_pos",
    "end_effector_rotation_absolute": "eef_quat",
    "joint_position": "joint_pos",
    "joint_position_cos": "joint_pos_cos",
    "joint_position_sin": "joint_pos_sin",
    "joint_velocity": "joint_vel",
}
_ARM = {"action.end_effector_position": 3, "action.end_effector_rotation": 3, "action.gripper_close": 1}
_ARM_AND_BASE = _ARM | {"action.base_motion": 4, "action.control_mode": 1}
_SWITCHES = (6, 11)
"""The columns of the gripper and the mode."""


class Gr00tTransform(BaseObsTransform):
    """Sends the flat keys that the metadata lists under `obs_keys`, or else those of the RoboCasa365 fork."""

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
        videos, states = (
            [key.removeprefix(prefix) for key in self.keys if key.startswith(prefix)] for prefix in ("video.", "state.")
        )
        self.obs_mode = "state" if not videos else "rgb" if set(states) <= _STATES.keys() else "rgb+state"
        if not _NVIDIA_VIDEOS.keys().isdisjoint(videos):
            self.image_size = (512, 512)

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        sent: dict[str, Any] = {}
        for key in self.keys:
            modality, _, name = key.partition(".")
            if modality == "video":
                sent[key] = self._video(obs, name)[:, None]
            elif modality == "state":
                sent[key] = _state(obs, name)[:, None]
            else:
                sent[key] = list(obs["prompt"])
        return sent

    def unpack_reply(self, reply: dict[str, Any]) -> dict[str, Any]:
        parts = {key: value for key, value in reply.items() if str(key).startswith("action.")}
        if not parts or self.config.action_key in reply:
            return reply
        widths = _ARM if parts.keys() == _ARM.keys() else _ARM_AND_BASE
        try:
            if parts.keys() == widths.keys() and all(np.shape(parts[key])[-1:] == (widths[key],) for key in widths):
                return {self.config.action_key: np.concatenate([parts[key] for key in widths], axis=-1)}
        except ValueError:
            pass  # The parts disagree on T or B.
        found = ", ".join(f"{key} {getattr(value, 'shape', type(value).__name__)}" for key, value in parts.items())
        wanted = ", ".join(f"{key} ({width})" for key, width in _ARM_AND_BASE.items())
        raise InputError(
            f"The policy returned {found}. Return the same number of steps of {wanted}, without the last two for an "
            "arm with no base. For another robot, write an --obs-transform."
        )

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        switches = np.isin(np.arange(actions.shape[-1]), _SWITCHES) & np.isfinite(actions)  # A NaN must be noticed.
        return np.where(switches, np.where(actions < 0.5, -1.0, 1.0), actions)

    def _video(self, obs: dict[str, Any], name: str) -> np.ndarray:
        camera, cameras = _NVIDIA_VIDEOS.get(name, name), obs.get("images", {})
        if camera not in cameras:
            mend = f"This world's cameras are {', '.join(cameras)}" if cameras else "Leave out --obs-mode"
            raise InputError(f"The policy needs video.{name}, and no camera {camera} is rendered. {mend}.")
        images = cameras[camera]["rgb"]
        if self.image_size and images.shape[1:3] != self.image_size:
            raise InputError(f"video.{name} is made from images of 512x512. Leave out --image-size.")
        return _halve(images) if self.image_size and not name.startswith("res512_") else images


class NvidiaGr00tTransform(Gr00tTransform):
    """The same, with NVIDIA's keys by default."""

    default_keys = (
        *(f"video.{name}" for name in _NVIDIA_VIDEOS),
        *(f"state.{name}" for name in _STATES),
        "annotation.human.action.task_description",
    )


def _state(obs: dict[str, Any], name: str) -> np.ndarray:
    known = obs.get("objects", {}) | obs["agent"]
    source = _STATES.get(name, name)
    if source not in known:
        raise InputError(
            f"The policy needs state.{name}, and the observation has no {source}. It has {', '.join(known)}. "
            + ("Write an --obs-transform that supplies it." if "objects" in obs else "Try --obs-mode rgb+state.")
        )
    values = np.asarray(known[source], dtype=np.float32)
    return values.reshape(len(values), -1)


def _halve(images: np.ndarray) -> np.ndarray:
    """The rounded mean of each 2 x 2 block, which is what OpenCV's resize gives in NVIDIA's wrapper."""
    rows = images[:, ::2].astype(np.uint16) + images[:, 1::2]
    return ((rows[:, :, ::2] + rows[:, :, 1::2] + 2) >> 2).astype(np.uint8)
