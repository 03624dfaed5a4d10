"""The keys of ToyBlocks' ManiFlow server."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from robotrial.core.commands import IMAGE_SIZE
from robotrial.helpers import images
from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions
from robotrial.policies.toyblocks import has_high_level
from robotrial.policies.transforms.base import BaseObsTransform

SIDE = 224
MAX_DEPTH = 2.5
HEATMAP_SIGMA = 12.8
_CAMERAS = {"front": "front_camera", "gripper": "gripper_camera"}
_DEPTH_RANGES = {"front": (0.4, 1.0), "gripper": (0.1, 0.8)}
"""In metres. Training drops what lies outside, unless the checkpoint has bounds of its own."""
PREVIOUS_FRAME = "prev_front_rgb"


def heatmaps(points: np.ndarray) -> np.ndarray:
    """(B, SIDE, SIDE, 1): a Gaussian with its peak of 1 at each of the (B, 2) pixels, or zeros for NaN."""
    offsets = np.arange(SIDE) - (points * SIDE / IMAGE_SIZE)[..., None]
    across, down = np.nan_to_num(np.exp(-0.5 * (offsets / HEATMAP_SIGMA) ** 2)).astype(np.float32).swapaxes(0, 1)
    return (down[:, :, None] * across[:, None])[..., None]


def crops(frames: np.ndarray, points: np.ndarray, percent_below: int) -> np.ndarray:
    """(B, SIDE, SIDE, 3): a window of each frame around its point. It is black beyond the frame, and for NaN."""
    windows = np.zeros((len(frames), SIDE, SIDE, 3), dtype=np.uint8)
    for row in np.flatnonzero(np.isfinite(points).all(axis=1)):
        left, top = np.rint(points[row]).astype(int) - (SIDE // 2, round(SIDE * (100 - percent_below) / 100))
        windows[row] = np.asarray(Image.fromarray(frames[row]).crop((left, top, left + SIDE, top + SIDE)))
    return windows


class ManiFlowTransform(BaseObsTransform):
    """The server's metadata gives the size of the state (`state_dim`) and the further inputs (`obs_keys`)."""

    action_horizon = 25
    batched = True

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        super().__init__(config, metadata)
        self._keys = set(metadata.get("obs_keys") or ())
        self._state_dim = metadata.get("state_dim") or 19
        self._crop = int(SIDE * (config.center_crop_ratio or 0.95))
        self._percent_below = int(metadata.get("use_target_front_crop", -1))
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
        sent = {"agent_pos": self._state(obs["agent"]), "task_name": obs["prompt"]} | self._target(obs)
        for name, camera in _CAMERAS.items():
            view = obs["images"][camera]
            sent[f"{name}_rgb"] = self.picture(view["rgb"])
            if name in self._depth_cameras:
                depth = self._fit(view["depth"], images.resize_nearest)
                near, far = self._depth_range(name)
                sent[f"{name}_depth"] = np.where((depth >= near) & (depth <= far), depth, np.float32(0))
            elif f"{name}_ptmap" in self._keys:
                sent[f"{name}_ptmap"] = np.zeros_like(sent[f"{name}_rgb"])
        if self._depth_cameras:
            rows = [self._intrinsics(obs["images"][_CAMERAS[name]]) for name in self._depth_cameras]
            sent["camera_intrinsics"] = np.stack(rows, axis=1)[:, None]
        return sent

    def picture(self, frames: np.ndarray) -> np.ndarray:
        return self._fit(frames, images.resize) / np.float32(255)

    def _target(self, obs: dict[str, Any]) -> dict[str, np.ndarray]:
        """The pictures that depend on the command. A server with its own high level makes them itself."""
        front, wants_crop = obs["images"]["front_camera"]["rgb"], self._percent_below >= 0
        if wants_crop and front.shape[2:0:-1] != IMAGE_SIZE:
            raise InputError("This checkpoint reads a crop of the full front image. Leave out --image-size.")
        if (command := obs.get("command")) is None:
            if (wants_crop or PREVIOUS_FRAME in self._keys) and not has_high_level(self.metadata):
                raise InputError("This checkpoint reads a picture that depends on the command. Name a --high-level.")
            return {"native_front_rgb": front} if wants_crop else {}
        sent = {"target_heatmap": self._fit(heatmaps(command["point"]), images.resize_nearest).repeat(3, 2)}
        if wants_crop:
            sent["target_front_crop_rgb"] = self.picture(crops(front, command["point"], self._percent_below))
        if PREVIOUS_FRAME in self._keys:
            sent[PREVIOUS_FRAME] = self.picture(command["front_rgb"])
        return sent

    def _depth_range(self, name: str) -> tuple[float, float]:
        bounds = (self.metadata.get("per_camera_ptmap_bounds") or {}).get(f"{name}_depth")
        near, far = (bounds["min"][2], bounds["max"][2]) if bounds else _DEPTH_RANGES[name]
        return max(near, 0), min(far, MAX_DEPTH)

    def _state(self, agent: dict[str, np.ndarray]) -> np.ndarray:
        arm, finger = agent["joint_pos"][:, :7], agent["joint_pos"][:, 7:]
        motion = [agent["joint_vel"][:, :7], agent["ee_pos"]] if self._state_dim == 19 else []
        mode = [agent.get("mode", np.ones_like(finger))] if self._state_dim > 8 else []
        return np.concatenate([arm, *motion, finger, *mode], axis=1)[:, None]

    def _fit(self, frames: np.ndarray, resize: Callable[[np.ndarray, int, int], np.ndarray]) -> np.ndarray:
        """Squash to a square, crop its centre and scale that back. Returns (B, 1, C, SIDE, SIDE)."""
        frames = resize(frames, SIDE, SIDE)
        if self._crop < SIDE:
            margin = round((SIDE - self._crop) / 2)
            kept = slice(margin, margin + self._crop)
            frames = resize(frames[:, kept, kept], SIDE, SIDE)
        return np.ascontiguousarray(frames.transpose(0, 3, 1, 2))[:, None]

    def _intrinsics(self, view: dict[str, np.ndarray]) -> np.ndarray:
        """fx, fy, cx, cy of the squashed images. As in training, the crop is not accounted for."""
        height, width = view["rgb"].shape[1:3]
        squashed = view["intrinsics"][:, [0, 1, 0, 1], [0, 1, 2, 2]] * SIDE / np.array([width, height] * 2)
        return squashed.astype(np.float32)
