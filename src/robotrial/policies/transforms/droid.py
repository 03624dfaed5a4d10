"""The keys of openpi's DROID checkpoints."""

from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize_with_pad
from robotrial.policies.transforms.base import BaseObsTransform

SIDE = 224
_FULLY_CLOSED = np.float32(np.pi / 4)


class DroidTransform(BaseObsTransform):
    """For checkpoints that return joint velocities in -1..1. Their gripper runs from 0 (open) to 1 (closed)."""

    action_horizon = 8
    control_hz = 15
    control_mode: ControlMode = "arm_relative_joint_gripper_binary"

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        if "images" not in obs:
            raise InputError("The droid transforms need the cameras. Use --obs-mode rgb.")
        joints = obs["agent"]["joint_pos"]
        return {
            "observation/exterior_image_1_left": resize_with_pad(obs["images"]["front_camera"]["rgb"], SIDE),
            "observation/wrist_image_left": resize_with_pad(obs["images"]["gripper_camera"]["rgb"], SIDE),
            "observation/joint_position": joints[:, :7],
            "observation/gripper_position": (joints[:, 7:] / _FULLY_CLOSED).clip(0, 1),
            "prompt": obs["prompt"],
        }

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        return np.concatenate([actions[..., :7], 0.5 - actions[..., 7:8]], axis=-1)


class DroidJointPositionTransform(DroidTransform):
    """For checkpoints that return absolute joint positions."""

    control_mode = "arm_joint_gripper_binary"
