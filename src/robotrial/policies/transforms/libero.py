"""The keys of openpi's LIBERO checkpoints."""

from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize_with_pad
from robotrial.policies.transforms.base import BaseObsTransform

SIDE = 224
_CAMERAS = {"observation/image": "agentview", "observation/wrist_image": "robot0_eye_in_hand"}


class LiberoTransform(BaseObsTransform):
    """They were trained on robosuite's upside-down images turned by 180 degrees: the mirror image of upright ones."""

    action_horizon = 5
    control_hz = 20

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        cameras, agent = obs.get("images", {}), obs.get("agent", {})
        if not cameras.keys() >= {*_CAMERAS.values()} or "eef_quat" not in agent:
            raise InputError(
                "The libero transform needs the cameras agentview and robot0_eye_in_hand, and a robosuite arm. "
                "Use it with --obs-mode rgb and a task such as --task libero_spatial."
            )
        sent = {key: resize_with_pad(cameras[name]["rgb"][:, :, ::-1], SIDE) for key, name in _CAMERAS.items()}
        state = np.concatenate([agent["eef_pos"], axis_angle(agent["eef_quat"]), agent["gripper_qpos"]], axis=1)
        return sent | {"observation/state": state, "prompt": obs["prompt"]}


def axis_angle(quaternions: np.ndarray) -> np.ndarray:
    """From xyzw, with angles up to 2 pi. The hand is near half a turn, where SciPy's shortest rotation flips sign."""
    vectors, scalars = np.split(quaternions.astype(np.float64), [3], axis=1)
    sines = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors * 2 * np.arctan2(sines, scalars) / np.where(sines > 0, sines, 1)
