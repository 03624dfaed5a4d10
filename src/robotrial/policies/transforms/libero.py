"""The transform for openpi's LIBERO checkpoints."""

from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize_with_pad
from robotrial.helpers.rotations import axis_angle
from robotrial.policies.transforms.base import BaseObsTransform

SIDE = 224
"""The width and height of the images that are sent, in pixels."""

_CAMERAS = {"observation/image": "agentview", "observation/wrist_image": "robot0_eye_in_hand"}


class LiberoTransform(BaseObsTransform):
    """The transform for openpi's LIBERO checkpoints.

    They were trained on upside-down renders that were turned by 180 degrees, which are upright images in a mirror.
    """

    action_horizon = 5
    control_hz = 20

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Send both cameras mirrored, and a state of the hand's position, its rotation and the fingers."""
        cameras = obs.get("images", {})
        agent = obs.get("agent", {})
        has_cameras = all(name in cameras for name in _CAMERAS.values())
        if not has_cameras or "eef_quat" not in agent:
            raise InputError(
                "The libero transform needs the cameras agentview and robot0_eye_in_hand, and a robosuite arm. "
                "Use it with --obs-mode rgb and a task such as --task libero_spatial."
            )

        request = {}
        for key, name in _CAMERAS.items():
            mirrored = cameras[name]["rgb"][:, :, ::-1]
            request[key] = resize_with_pad(mirrored, SIDE)

        rotation = axis_angle(agent["eef_quat"])
        request["observation/state"] = np.concatenate([agent["eef_pos"], rotation, agent["gripper_qpos"]], axis=1)
        request["prompt"] = obs["prompt"]
        return request
