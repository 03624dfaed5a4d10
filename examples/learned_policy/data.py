"""Demonstrations in memory, read straight from the files of LeRobot datasets."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from examples.learned_policy.network import CHUNK, SIDE, SKILLS
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.kinematics import hand_pose

CAMERAS = {"front": "observation.images.camera:front_camera", "wrist": "observation.images.camera:gripper_camera"}
_STATE = "observation.state."
_SHAKEN_COPIES = 4


def read_rows(roots: Sequence[Path], device: torch.device) -> dict[str, torch.Tensor]:
    """One entry per row of the datasets."""
    parts = [_rows(pq.read_table(path)) for root in roots for path in sorted(root.glob("data/*/*.parquet"))]
    return {key: torch.tensor(np.concatenate([part[key] for part in parts]), device=device) for key in parts[0]}


def read_images(roots: Sequence[Path], rows: int, device: torch.device) -> dict[str, torch.Tensor]:
    images = {name: torch.empty((rows, SIDE, SIDE, 3), dtype=torch.uint8, device=device) for name in CAMERAS}
    files, start = defaultdict(list), 0
    for root in roots:
        for episode in pq.read_table(sorted(root.glob("meta/episodes/*/*.parquet"))).to_pylist():
            for name, key in CAMERAS.items():
                chunk, file = (episode[f"videos/{key}/{part}_index"] for part in ("chunk", "file"))
                path = root / f"videos/{key}/chunk-{chunk:03d}/file-{file:03d}.mp4"
                files[path].append((episode[f"videos/{key}/from_timestamp"], images[name][start:][: episode["length"]]))
            start += episode["length"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(_decode, files, files.values()))
    return images


def _decode(path: Path, clips: list[tuple[float, torch.Tensor]]) -> None:
    with av.open(path) as video:
        video.streams.video[0].thread_count, scaler = 1, av.video.reformatter.VideoReformatter()
        frames = np.stack([scaler.reformat(frame, SIDE, SIDE, "rgb24").to_ndarray() for frame in video.decode(video=0)])
    for seconds, target in clips:
        target.copy_(torch.from_numpy(frames[round(seconds * workcell.CONTROL_HZ) :][: len(target)]))


def _rows(table: pa.Table) -> dict[str, np.ndarray]:
    def column(name: str) -> np.ndarray:
        values = table[name].combine_chunks()
        values = values.flatten() if pa.types.is_nested(values.type) else values
        return values.to_numpy(zero_copy_only=False).reshape(len(table), -1)

    skill = np.array([SKILLS.index(name) if name in SKILLS else -1 for name in table["goal.action"].to_pylist()])
    point, joints = column("goal.position"), column(_STATE + "joint_position")
    valid = column("action.is_valid")[:, 0] & (skill >= 0) & np.isfinite(point).all(axis=1)

    # A chunk ends with its skill, because the next command is not known yet. It then repeats its last action.
    rows, same = np.arange(len(table)), np.diff(np.column_stack([skill, valid, column("episode_index")]), axis=0) == 0
    ends = np.append(np.flatnonzero(~same.all(axis=1)), len(table) - 1)
    steps = np.minimum(rows[:, None] + np.arange(CHUNK), ends[np.searchsorted(ends, rows), None])
    actions = np.hstack([column("action.joint_target"), 1 - 2 * column("action.gripper_position")])

    # With shaken joints and the same targets, the hand learns to come back to the path.
    random = np.random.default_rng(0)
    shakes = random.normal(size=(len(table), _SHAKEN_COPIES, 7)) * (1, 1, 0.3, 1, 0.3, 1, 3)
    shaken = joints[:, None] + shakes * np.linspace(0, 0.025, _SHAKEN_COPIES)[:, None]
    velocity, finger = (column(_STATE + name)[:, None] for name in ("joint_velocity", "gripper_position"))
    parts = [shaken, velocity.repeat(_SHAKEN_COPIES, 1), hand_pose(shaken)[0], finger.repeat(_SHAKEN_COPIES, 1)]
    states = np.concatenate(parts, axis=-1)

    names = [name for name in table.column_names if name.startswith(_STATE + "object_pose.block")]
    poses = np.stack([column(name) for name in names], axis=1)
    percept = _percept(poses, column(_STATE + "cube_scale"), point, skill, hand_pose(joints))
    numbers = {"states": states, "chunk": actions[steps], "point": point, "percept": percept}
    return {key: np.nan_to_num(values).astype(np.float32) for key, values in numbers.items()} | {
        "skill": skill,
        "valid": valid,
    }


def _percept(
    poses: np.ndarray, edge: np.ndarray, point: np.ndarray, skill: np.ndarray, hand: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """What the eyes are to find. Only training sees the true poses."""

    def nearest(places: np.ndarray, place: np.ndarray) -> np.ndarray:
        distances = np.nan_to_num(np.linalg.norm(places - place[:, None], axis=-1), nan=np.inf)
        return poses[np.arange(len(poses)), distances.argmin(axis=1)]

    target = nearest(workcell.FRONT_CAMERA.project(poses[..., :3]), np.nan_to_num(point))
    axes = workcell.rotation(target[:, 3:]).as_matrix()
    level = np.take_along_axis(axes, np.abs(axes[:, 2:]).argmin(axis=2, keepdims=True), axis=2)[..., 0]
    yaw = 4 * np.arctan2(level[:, 1], level[:, 0])
    fingertips = hand[0] + 0.15 * hand[1][..., 2]
    grip = (nearest(poses[..., :3], fingertips)[:, :2] - fingertips[:, :2]).clip(-0.03, 0.03)
    return np.column_stack(
        [target[:, :3], edge, np.cos(yaw), np.sin(yaw), grip * (skill != SKILLS.index("pick"))[:, None]]
    )
