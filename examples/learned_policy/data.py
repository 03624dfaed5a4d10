"""Demonstrations in memory, read straight from the files of LeRobot datasets."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from examples.learned_policy.network import ARM_JOINTS, CHUNK, SIDE, SKILLS, YAW_SYMMETRY, skill_index
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.kinematics import hand_pose

CAMERAS = {"front": "observation.images.camera:front_camera", "wrist": "observation.images.camera:gripper_camera"}

_STATE = "observation.state."
_NOISY_COPIES = 4
_MAX_JOINT_NOISE_RAD = 0.025
_JOINT_NOISE_WEIGHTS = (1, 1, 0.3, 1, 0.3, 1, 3)
_HAND_TO_FINGERTIPS_M = 0.15
_MAX_GRIP_OFFSET_M = 0.03


class _Clip(NamedTuple):
    """One episode's part of a video file, and the rows that its frames go to."""

    start_s: float
    destination: torch.Tensor


def read_rows(roots: Sequence[Path], device: torch.device) -> dict[str, torch.Tensor]:
    """Read all but the images, for the N rows of the datasets.

    Returns:
        states: (N, 4, STATE). The first copy is the recorded state, and the others have ever more noise.
        chunk: (N, CHUNK, ACTION), the actions from this row on.
        point: (N, 2), the command's pixel in the front image.
        percept: (N, PERCEPT), from the true poses.
        skill: (N,) indices into `SKILLS`, or -1.
        valid: (N,), whether the row can be trained on.
    """
    files = []
    for root in roots:
        for path in sorted(root.glob("data/*/*.parquet")):
            files.append(_training_rows(pq.read_table(path)))

    rows = {}
    for key in files[0]:
        values = np.concatenate([file[key] for file in files])
        rows[key] = torch.tensor(values, device=device)
    return rows


def read_images(roots: Sequence[Path], rows: int, device: torch.device) -> dict[str, torch.Tensor]:
    """Decode the datasets' videos into (rows, SIDE, SIDE, 3) uint8 for each of `CAMERAS`."""
    images = {camera: torch.empty((rows, SIDE, SIDE, 3), dtype=torch.uint8, device=device) for camera in CAMERAS}

    clips_by_video = defaultdict(list)
    first_row = 0
    for root in roots:
        episodes = pq.read_table(sorted(root.glob("meta/episodes/*/*.parquet")))
        for episode in episodes.to_pylist():
            end_row = first_row + episode["length"]
            for camera, key in CAMERAS.items():
                chunk = episode[f"videos/{key}/chunk_index"]
                file = episode[f"videos/{key}/file_index"]
                path = root / f"videos/{key}/chunk-{chunk:03d}/file-{file:03d}.mp4"
                start_s = episode[f"videos/{key}/from_timestamp"]
                clips_by_video[path].append(_Clip(start_s, images[camera][first_row:end_row]))
            first_row = end_row

    with ThreadPoolExecutor() as pool:
        list(pool.map(_decode, clips_by_video.keys(), clips_by_video.values()))
    return images


def _decode(path: Path, clips: list[_Clip]) -> None:
    """Decode one video file at the network's size, and copy each clip's frames to its destination."""
    with av.open(path) as video:
        video.streams.video[0].thread_count = 1
        scaler = av.video.reformatter.VideoReformatter()
        scaled = (scaler.reformat(frame, SIDE, SIDE, "rgb24") for frame in video.decode(video=0))
        frames = np.stack([frame.to_ndarray() for frame in scaled])

    for clip in clips:
        first = round(clip.start_s * workcell.CONTROL_HZ)
        end = first + len(clip.destination)
        clip.destination.copy_(torch.from_numpy(frames[first:end]))


def _column(table: pa.Table, name: str) -> np.ndarray:
    """Return a column of numbers or of lists, of shape (rows, width)."""
    values = table[name].combine_chunks()
    if pa.types.is_nested(values.type):
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(len(table), -1)


def _training_rows(table: pa.Table) -> dict[str, np.ndarray]:
    """Turn one data file into the arrays that `read_rows` describes."""
    skill = np.array([skill_index(name) for name in table["goal.action"].to_pylist()])
    point = _column(table, "goal.position")
    has_action = _column(table, "action.is_valid")[:, 0]
    has_command = (skill >= 0) & np.isfinite(point).all(axis=1)
    valid = has_action & has_command

    numbers = {
        "states": _noisy_states(table),
        "chunk": _action_chunks(table, skill, valid),
        "point": point,
        "percept": _true_percepts(table, point, skill),
    }
    rows = {key: np.nan_to_num(values).astype(np.float32) for key, values in numbers.items()}
    return rows | {"skill": skill, "valid": valid}


def _action_chunks(table: pa.Table, skill: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return the chunk of actions that starts at each row.

    A chunk ends with its skill, because the next command is not known yet. It then repeats its last action.
    """
    gripper_command = 1 - 2 * _column(table, "action.gripper_position")
    actions = np.hstack([_column(table, "action.joint_target"), gripper_command])

    segment_keys = np.column_stack([skill, valid, _column(table, "episode_index")])
    differs_from_next = np.diff(segment_keys, axis=0).any(axis=1)
    segment_ends = np.append(np.flatnonzero(differs_from_next), len(table) - 1)

    rows = np.arange(len(table))
    last_rows = segment_ends[np.searchsorted(segment_ends, rows)]
    chunk_rows = np.minimum(rows[:, None] + np.arange(CHUNK), last_rows[:, None])
    return actions[chunk_rows]


def _noisy_states(table: pa.Table) -> np.ndarray:
    """Return copies of each row's state, with ever more noise in the joints.

    From noisy joints and the same targets, the action head learns to come back to the path.
    """
    random = np.random.default_rng(0)
    noise = random.normal(size=(len(table), _NOISY_COPIES, ARM_JOINTS)) * _JOINT_NOISE_WEIGHTS
    noise_levels = np.linspace(0, _MAX_JOINT_NOISE_RAD, _NOISY_COPIES)
    joints = _column(table, _STATE + "joint_position")[:, None] + noise * noise_levels[:, None]
    hand_positions, _ = hand_pose(joints)

    velocities = _column(table, _STATE + "joint_velocity")[:, None].repeat(_NOISY_COPIES, axis=1)
    finger = _column(table, _STATE + "gripper_position")[:, None].repeat(_NOISY_COPIES, axis=1)
    return np.concatenate([joints, velocities, hand_positions, finger], axis=-1)


def _true_percepts(table: pa.Table, point: np.ndarray, skill: np.ndarray) -> np.ndarray:
    """Return what the encoder is to estimate. Only training sees the true poses."""
    pose_columns = [name for name in table.column_names if name.startswith(_STATE + "object_pose.block")]
    poses = np.stack([_column(table, name) for name in pose_columns], axis=1)
    poses[poses[..., 2] <= workcell.FLOOR] = np.nan  # A block that the episode lacks is parked under the floor.
    positions = poses[..., :3]
    rows = np.arange(len(table))

    # The target is the block that appears nearest to the command's point.
    pixels = workcell.FRONT_CAMERA.project(positions)
    target = poses[rows, _nearest(pixels, np.nan_to_num(point))]
    yaw = YAW_SYMMETRY * _yaw(target[:, 3:])

    # The held block is the one nearest to the fingertips. During a pick there is none.
    hand_position, hand_axes = hand_pose(_column(table, _STATE + "joint_position"))
    fingertips = hand_position + _HAND_TO_FINGERTIPS_M * hand_axes[..., 2]
    held = positions[rows, _nearest(positions, fingertips)]
    grip_offset = (held[:, :2] - fingertips[:, :2]).clip(-_MAX_GRIP_OFFSET_M, _MAX_GRIP_OFFSET_M)
    is_holding = skill != SKILLS.index("pick")

    edge = _column(table, _STATE + "cube_scale")
    return np.column_stack([target[:, :3], edge, np.cos(yaw), np.sin(yaw), grip_offset * is_holding[:, None]])


def _nearest(blocks: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return which of each row's (blocks, D) places is nearest to its (D,) point. An absent block's place is NaN."""
    distances = np.linalg.norm(blocks - point[:, None], axis=-1)
    return np.nan_to_num(distances, nan=np.inf).argmin(axis=1)


def _yaw(quaternions: np.ndarray) -> np.ndarray:
    """Return the heading of each cube's most level axis, in radians."""
    axes = workcell.rotation(quaternions).as_matrix()
    most_level = np.abs(axes[:, 2:]).argmin(axis=2, keepdims=True)
    axis = np.take_along_axis(axes, most_level, axis=2)[..., 0]
    return np.arctan2(axis[:, 1], axis[:, 0])
