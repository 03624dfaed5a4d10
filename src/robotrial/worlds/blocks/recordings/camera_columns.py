"""The poses and intrinsics of a trial's cameras in ToyBlocks' columns.

They are stored as float64, so that the pictures come out the same when the dataset is read back.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.columns import Column, Repeated
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.workcell import POSE_SIZE, Camera, Vector


def camera_columns(
    rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode], lengths: np.ndarray
) -> dict[str, Column]:
    """Build the columns of the front and the wrist camera. A pose of zeros stands for the wrist's standard mount.

    Args:
        rollouts: The trials, whose rows follow each other in the columns.
        episodes: The episode of each trial.
        lengths: The number of rows of each trial.
    """
    front_cameras, wrist_cameras = zip(*(episode.cameras for episode in episodes), strict=True)
    return {
        **_columns_of(front_cameras, _front_poses(front_cameras, lengths), lengths),
        **_columns_of(wrist_cameras, _wrist_poses(wrist_cameras, rollouts, lengths), lengths),
    }


def wrist_mount(camera: Camera, hand_position: np.ndarray, hand_axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position and the optical axes of a wrist camera in the hand's frame, given the hand's pose at the start."""
    position = np.array(camera.position)
    axes = workcell.rotation_matrix(camera.quaternion)
    if camera.in_hand_frame:
        return position, axes
    return (position - hand_position) @ hand_axes, hand_axes.T @ axes


def _columns_of(cameras: Sequence[Camera], poses: Column, lengths: np.ndarray) -> dict[str, Column]:
    """The two columns of one camera, given that camera in each episode."""
    key = f"camera:{cameras[0].name}"
    matrices = np.array([_camera_matrix(camera) for camera in cameras])
    return {
        column_names.CAMERA_POSE_PREFIX + key: poses,
        column_names.INTRINSICS_PREFIX + key: Repeated(matrices, lengths),
    }


def _camera_matrix(camera: Camera) -> Vector:
    """The 3 by 3 matrix of a camera's intrinsics, row by row."""
    fx, fy, cx, cy = camera.intrinsics
    return fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0


def _front_poses(cameras: Sequence[Camera], lengths: np.ndarray) -> Column:
    positions = np.array([camera.position for camera in cameras])
    quaternions = np.array([camera.quaternion for camera in cameras])
    return Repeated(_recorded_poses(positions, workcell.rotation(quaternions)), lengths)


def _wrist_poses(cameras: Sequence[Camera], rollouts: Sequence[Rollout], lengths: np.ndarray) -> Column:
    if all(_has_standard_mount(camera) for camera in cameras):
        return Repeated(np.zeros((len(cameras), POSE_SIZE)), lengths)

    poses_by_trial = []
    for camera, rollout in zip(cameras, rollouts, strict=True):
        if _has_standard_mount(camera):
            poses_by_trial.append(np.zeros((len(rollout.states), POSE_SIZE)))
        else:
            poses_by_trial.append(_follow_hand(camera, rollout.states))
    return np.concatenate(poses_by_trial)


def _has_standard_mount(camera: Camera) -> bool:
    standard = workcell.WRIST_CAMERA
    return camera.position == standard.position and camera.quaternion == standard.quaternion


def _follow_hand(camera: Camera, states: np.ndarray) -> np.ndarray:
    """The poses (rows, 7) in the base frame of a camera that is fixed to the hand."""
    joints = states[:, state_layout.ARM_ANGLES].astype(float)
    hand_positions, hand_axes = kinematics.hand_pose(joints)

    mount_position, mount_axes = wrist_mount(camera, hand_positions[0], hand_axes[0])
    positions = hand_positions + hand_axes @ mount_position
    return _recorded_poses(positions, Rotation.from_matrix(hand_axes @ mount_axes))


def _recorded_poses(positions: np.ndarray, optical_axes: Rotation) -> np.ndarray:
    """Poses (n, 7) with the axes that datasets use: x forward, y left and z up."""
    recorded_axes = optical_axes * column_names.OPTICAL_AXES.inv()
    return np.hstack([positions, recorded_axes.as_quat(scalar_first=True)])
