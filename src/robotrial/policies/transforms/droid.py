"""The transforms for openpi's DROID checkpoints."""

from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize_with_pad
from robotrial.policies.transforms.base import BaseObsTransform

SIDE = 224
"""The width and height of the images that are sent, in pixels."""

_FINGER_CLOSED_RAD = np.float32(np.pi / 4)
_ARM = slice(0, 7)
_GRIPPER = slice(7, 8)
_GRIPPER_HALF_CLOSED = 0.5


class DroidTransform(BaseObsTransform):
    """The transform for DROID checkpoints that return joint velocities from -1 to 1."""

    action_horizon = 8
    control_hz = 15
    control_mode: ControlMode = "arm_relative_joint_gripper_binary"

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Send both cameras, the arm's joints, and the gripper from 0 (open) to 1 (closed)."""
        if "images" not in obs:
            raise InputError("The droid transforms need the cameras. Use --obs-mode rgb.")
        cameras = obs["images"]
        joints = obs["agent"]["joint_pos"]
        finger = joints[:, _ARM.stop :]
        return {
            "observation/exterior_image_1_left": resize_with_pad(cameras["front_camera"]["rgb"], SIDE),
            "observation/wrist_image_left": resize_with_pad(cameras["gripper_camera"]["rgb"], SIDE),
            "observation/joint_position": joints[:, _ARM],
            "observation/gripper_position": (finger / _FINGER_CLOSED_RAD).clip(0, 1),
            "prompt": obs["prompt"],
        }

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        """Turn the model's gripper, which closes towards 1, into the world's, which closes below 0."""
        closure = actions[..., _GRIPPER]
        return np.concatenate([actions[..., _ARM], _GRIPPER_HALF_CLOSED - closure], axis=-1)


class DroidJointPositionTransform(DroidTransform):
    """The transform for DROID checkpoints that return absolute joint positions."""

    control_mode = "arm_joint_gripper_binary"
