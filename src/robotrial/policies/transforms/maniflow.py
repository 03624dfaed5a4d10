"""The keys of ToyBlocks' ManiFlow server."""

from collections.abc import Callable
from typing import Any

import numpy as np

from robotrial.config import RunConfig
from robotrial.errors import InputError
from robotrial.policies.commands import IMAGE_SIZE
from robotrial.policies.transforms import images
from robotrial.policies.transforms.base import BaseObsTransform

SIDE = 224
MAX_DEPTH = 2.5
HEATMAP_SIGMA = 12.8
_CAMERAS = {"front": "front_camera", "gripper": "gripper_camera"}


def heatmaps(points: np.ndarray) -> np.ndarray:
    """(B, SIDE, SIDE, 1): a Gaussian with its peak of 1 at each of the (B, 2) pixels, or zeros for NaN."""
    offsets = np.arange(SIDE) - (points * SIDE / IMAGE_SIZE)[..., None]
    across, down = np.nan_to_num(np.exp(-0.5 * (offsets / HEATMAP_SIGMA) ** 2)).astype(np.float32).swapaxes(0, 1)
    return (down[:, :, None] * across[:, None])[..., None]


class ManiFlowTransform(BaseObsTransform):
    """The server's metadata gives the size of the state (`state_dim`) and the further inputs (`obs_keys`)."""

    action_horizon = 25
    batched = True

    def __init__(self, config: RunConfig, metadata: dict[str, Any]) -> None:
        super().__init__(config, metadata)
        self._keys = set(metadata.get("obs_keys") or ())
        self._state_dim = metadata.get("state_dim") or 19
        self._crop = int(SIDE * (config.center_crop_ratio or 0.95))
        self._depth_cameras = [name for name in _CAMERAS if f"{name}_depth" in self._keys]
        self.depth = bool(self._depth_cameras)
        if self._state_dim not in (8, 9, 19):
            raise InputError(
                f"The server has a state_dim of {self._state_dim}, and maniflow sends 8, 9 or 19 values. "
                "Write an --obs-transform for it."
            )

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        if "images" not in obs:
            raise InputError("The maniflow transform needs the cameras. Use --obs-mode rgb.")
        sent = {"agent_pos": self._state(obs["agent"]), "task_name": obs["prompt"]}
        if "command" in obs:
            sent["target_heatmap"] = self._fit(heatmaps(obs["command"]["point"]), images.resize_nearest).repeat(3, 2)
        for name, camera in _CAMERAS.items():
            view = obs["images"][camera]
            sent[f"{name}_rgb"] = self._fit(view["rgb"], images.resize) / np.float32(255)
            if name in self._depth_cameras:
                depth = self._fit(view["depth"], images.resize_nearest)
                sent[f"{name}_depth"] = np.where((depth > 0) & (depth <= MAX_DEPTH), depth, np.float32(0))
            elif f"{name}_ptmap" in self._keys:
                sent[f"{name}_ptmap"] = np.zeros_like(sent[f"{name}_rgb"])
        if self._depth_cameras:
            rows = [self._intrinsics(obs["images"][_CAMERAS[name]]) for name in self._depth_cameras]
            sent["camera_intrinsics"] = np.stack(rows, axis=1)[:, None]
        return sent

    def _state(self, agent: dict[str, np.ndarray]) -> np.ndarray:
        arm, finger = agent["joint_pos"][:, :7], agent["joint_pos"][:, 7:]
        motion = [agent["joint_vel"][:, :7], agent["ee_pos"]] if self._state_dim == 19 else []
        mode = [agent.get("mode", np.ones_like(finger))] if self._state_dim > 8 else []
        return np.concatenate([arm, *motion, finger, *mode], axis=1)[:, None]

    def _fit(self, frames: np.ndarray, resize: Callable[[np.ndarray, int, int], np.ndarray]) -> np.ndarray:
        """Squash to a square, crop its centre and scale that back. Returns (B, 1, C, SIDE, SIDE)."""
        frames = resize(frames, SIDE, SIDE)
        if self._crop < SIDE:
            kept = slice((SIDE - self._crop) // 2, (SIDE - self._crop) // 2 + self._crop)
            frames = resize(frames[:, kept, kept], SIDE, SIDE)
        return np.ascontiguousarray(frames.transpose(0, 3, 1, 2))[:, None]

    def _intrinsics(self, view: dict[str, np.ndarray]) -> np.ndarray:
        """fx, fy, cx, cy of the images that are sent."""
        height, width = view["rgb"].shape[1:3]
        squashed = view["intrinsics"][:, [0, 1, 0, 1], [0, 1, 2, 2]] * SIDE / np.array([width, height] * 2)
        margin = (SIDE - self._crop) // 2
        return ((squashed - (0, 0, margin, margin)) * SIDE / self._crop).astype(np.float32)
