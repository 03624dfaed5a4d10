"""The transform for ToyBlocks' ManiFlow server."""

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
"""The width and height of the images that are sent, in pixels."""
MAX_DEPTH = 2.5
"""The greatest depth that is sent, in metres."""
HEATMAP_SIGMA = 12.8
"""The standard deviation of the Gaussian around a command's point, in pixels of the sent image."""
PREVIOUS_FRAME = "prev_front_rgb"
"""The key of the front image from which the command was given."""

_CAMERAS = {"front": "front_camera", "gripper": "gripper_camera"}
_DEPTH_RANGES_M = {"front": (0.4, 1.0), "gripper": (0.1, 0.8)}
"""Training drops the depths outside these ranges, unless the checkpoint has bounds of its own."""
_DEFAULT_CROP_RATIO = 0.95
_ARM_JOINTS = 7
_DEPTH_AUG_NOTE = (
    "--depth-aug ejbl adds the depth noise of ManiFlow's published training code. "
    "ToyBlocks' own also has a random elastic warp, which is not published and is left out."
)

_JOINTS_STATE_DIM = 8
"""The size of a state that holds the arm's joints and the finger."""
_MODE_STATE_DIM = 9
"""The size of a state that also holds the mode."""
_FULL_STATE_DIM = 19
"""The size of a state that also holds the arm's velocities and the hand's position."""


def heatmaps(points: np.ndarray) -> np.ndarray:
    """Draw a Gaussian with a peak of 1 at each point.

    Args:
        points: (B, 2) pixels of the full front image, as x and y. NaN gives a map of zeros.

    Returns:
        (B, SIDE, SIDE, 1) maps.
    """
    centres = points * SIDE / IMAGE_SIZE
    offsets = np.arange(SIDE) - centres[..., None]
    profiles = np.exp(-0.5 * (offsets / HEATMAP_SIGMA) ** 2)
    profiles = np.nan_to_num(profiles).astype(np.float32)

    along_x = profiles[:, 0]
    along_y = profiles[:, 1]
    maps = along_y[:, :, None] * along_x[:, None, :]
    return maps[..., None]


def crops(frames: np.ndarray, points: np.ndarray, percent_below: int) -> np.ndarray:
    """Cut a window around a point out of each frame. It is black beyond the frame.

    Args:
        frames: (B, height, width, 3) images.
        points: (B, 2) pixels, as x and y. NaN gives a black window.
        percent_below: How much of the window lies below the point.

    Returns:
        (B, SIDE, SIDE, 3) windows.
    """
    pixels_left = SIDE // 2
    pixels_above = round(SIDE * (100 - percent_below) / 100)
    has_point = np.isfinite(points).all(axis=1)

    windows = np.zeros((len(frames), SIDE, SIDE, 3), dtype=np.uint8)
    for row in np.flatnonzero(has_point):
        x, y = np.rint(points[row]).astype(int)
        left = x - pixels_left
        top = y - pixels_above
        window = Image.fromarray(frames[row]).crop((left, top, left + SIDE, top + SIDE))
        windows[row] = np.asarray(window)
    return windows


class ManiFlowTransform(BaseObsTransform):
    """The transform for ManiFlow, whose metadata gives the state's size (`state_dim`) and its inputs (`obs_keys`)."""

    action_horizon = 25
    batched = True

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        super().__init__(config, metadata)
        self._keys = set(metadata.get("obs_keys") or ())
        self._depth_cameras = [name for name in _CAMERAS if f"{name}_depth" in self._keys]
        self.depth = bool(self._depth_cameras)
        if config.depth_aug:
            if not self.depth:
                raise InputError("The checkpoint reads no depth. Leave out --depth-aug.")
            self.run_notes = [_DEPTH_AUG_NOTE]

        crop_ratio = config.center_crop_ratio or _DEFAULT_CROP_RATIO
        self._centre_crop_side = int(SIDE * crop_ratio)
        self._percent_below_target = int(metadata.get("use_target_front_crop", -1))
        self._reads_target_crop = self._percent_below_target >= 0

        self._state_dim = metadata.get("state_dim") or _FULL_STATE_DIM
        if self._state_dim not in (_JOINTS_STATE_DIM, _MODE_STATE_DIM, _FULL_STATE_DIM):
            raise InputError(
                f"The server has a state_dim of {self._state_dim}, and maniflow sends 8, 9 or 19 values. "
                "Write an --obs-transform for it."
            )

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Send the state, the prompt and the pictures that the checkpoint reads. Arrays get a time axis of one step."""
        if "images" not in obs:
            raise InputError("The maniflow transform needs the cameras. Use --obs-mode rgb.")
        request = {"agent_pos": self._state(obs["agent"]), "task_name": obs["prompt"]}
        request |= self._command_pictures(obs)

        intrinsics = []
        for name, camera in _CAMERAS.items():
            view = obs["images"][camera]
            picture = self.picture(view["rgb"])
            request[f"{name}_rgb"] = picture
            if name in self._depth_cameras:
                request[f"{name}_depth"] = self._depth_map(view, name)
                intrinsics.append(_squashed_intrinsics(view))
            elif f"{name}_ptmap" in self._keys:
                request[f"{name}_ptmap"] = np.zeros_like(picture)

        if intrinsics:
            request["camera_intrinsics"] = np.stack(intrinsics, axis=1)[:, None]
        return request

    def picture(self, frames: np.ndarray) -> np.ndarray:
        """Turn (B, height, width, 3) uint8 frames into the model's (B, 1, 3, SIDE, SIDE) floats from 0 to 1."""
        return self._fit(frames, images.resize) / np.float32(255)

    def depth_picture(self, depth: np.ndarray) -> np.ndarray:
        """Turn (B, height, width, 1) depths into the model's (B, 1, 1, SIDE, SIDE), without mixing any two."""
        return self._fit(depth, images.resize_nearest)

    def _command_pictures(self, obs: dict[str, Any]) -> dict[str, np.ndarray]:
        """The pictures that depend on the command. A server with its own high level makes them itself."""
        front = obs["images"]["front_camera"]["rgb"]
        height, width = front.shape[1:3]
        if self._reads_target_crop and (width, height) != IMAGE_SIZE:
            raise InputError("This checkpoint reads a crop of the full front image. Leave out --image-size.")

        command = obs.get("command")
        if command is None:
            needs_command = self._reads_target_crop or PREVIOUS_FRAME in self._keys
            if needs_command and not has_high_level(self.metadata):
                raise InputError("This checkpoint reads a picture that depends on the command. Name a --high-level.")
            if self._reads_target_crop:
                return {"native_front_rgb": front}
            return {}

        heatmap = self._fit(heatmaps(command["point"]), images.resize_nearest)
        pictures = {"target_heatmap": heatmap.repeat(3, axis=2)}
        if self._reads_target_crop:
            windows = crops(front, command["point"], self._percent_below_target)
            pictures["target_front_crop_rgb"] = self.picture(windows)
        if PREVIOUS_FRAME in self._keys:
            pictures[PREVIOUS_FRAME] = self.picture(command["front_rgb"])
        return pictures

    def _depth_map(self, view: dict[str, np.ndarray], name: str) -> np.ndarray:
        """A camera's depth at the model's size, with zeros outside the range that it was trained on."""
        depth = _noisy_depth(view) if self.config.depth_aug else view["depth"]
        depth = self.depth_picture(depth)
        near, far = self._depth_range(name)
        is_in_range = (depth >= near) & (depth <= far)
        return np.where(is_in_range, depth, np.float32(0))

    def _depth_range(self, name: str) -> tuple[float, float]:
        near, far = _DEPTH_RANGES_M[name]
        bounds_by_camera = self.metadata.get("per_camera_ptmap_bounds") or {}
        xyz_bounds = bounds_by_camera.get(f"{name}_depth")
        if xyz_bounds:
            near = xyz_bounds["min"][2]
            far = xyz_bounds["max"][2]
        return max(near, 0), min(far, MAX_DEPTH)

    def _state(self, agent: dict[str, np.ndarray]) -> np.ndarray:
        """The (B, 1, state_dim) state."""
        arm = agent["joint_pos"][:, :_ARM_JOINTS]
        finger = agent["joint_pos"][:, _ARM_JOINTS:]

        columns = [arm]
        if self._state_dim == _FULL_STATE_DIM:
            columns.append(agent["joint_vel"][:, :_ARM_JOINTS])
            columns.append(agent["ee_pos"])
        columns.append(finger)
        if self._state_dim != _JOINTS_STATE_DIM:
            columns.append(agent.get("mode", np.ones_like(finger)))
        return np.concatenate(columns, axis=1)[:, None]

    def _fit(self, frames: np.ndarray, resize: Callable[[np.ndarray, int, int], np.ndarray]) -> np.ndarray:
        """Squash frames to a square, crop its centre and scale that back. Returns (B, 1, channels, SIDE, SIDE)."""
        frames = resize(frames, SIDE, SIDE)
        if self._centre_crop_side < SIDE:
            margin = round((SIDE - self._centre_crop_side) / 2)
            centre = slice(margin, margin + self._centre_crop_side)
            frames = resize(frames[:, centre, centre], SIDE, SIDE)

        channels_first = np.ascontiguousarray(frames.transpose(0, 3, 1, 2))
        return channels_first[:, None]


def _noisy_depth(view: dict[str, np.ndarray]) -> np.ndarray:
    """A camera's (B, SIDE, SIDE, 1) depth under `--depth-aug`. As in training, the noise comes before the crop."""
    from robotrial.policies.transforms.depth_noise import with_stereo_noise  # SciPy's filters are slow to import.

    depths = images.resize_nearest(view["depth"], SIDE, SIDE)[..., 0]
    depths = np.where(depths <= MAX_DEPTH, depths, np.float32(0))
    pictures = images.resize(view["rgb"], SIDE, SIDE)
    return np.stack(list(map(with_stereo_noise, depths, pictures)))[..., None]


def _squashed_intrinsics(view: dict[str, np.ndarray]) -> np.ndarray:
    """The (B, 4) fx, fy, cx and cy of a camera's squashed images. As in training, the crop is not accounted for."""
    height, width = view["rgb"].shape[1:3]
    matrices = view["intrinsics"]
    fx_fy_cx_cy = np.stack([matrices[:, 0, 0], matrices[:, 1, 1], matrices[:, 0, 2], matrices[:, 1, 2]], axis=1)
    squashed = fx_fy_cx_cy * SIDE / np.array([width, height, width, height])
    return squashed.astype(np.float32)
