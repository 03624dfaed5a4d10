"""Giving an episode another start: other poses for its blocks, and cameras that can follow another pose of its arm."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import Camera


def with_poses(episode: BlocksEpisode, poses: np.ndarray) -> BlocksEpisode:
    """The episode with its blocks at these poses (blocks, 7)."""
    blocks = [
        replace(block, position=tuple(pose[:3]), quaternion=tuple(pose[3:]))
        for block, pose in zip(episode.blocks, poses.tolist(), strict=True)
    ]
    return replace(episode, blocks=tuple(blocks))


def with_positions(episode: BlocksEpisode, positions: np.ndarray) -> BlocksEpisode:
    """The episode with the centres of its blocks at these positions (blocks, 3)."""
    pairs = zip(episode.blocks, positions.tolist(), strict=True)
    return replace(episode, blocks=tuple(replace(block, position=tuple(position)) for block, position in pairs))


def mounted_cameras(episode: BlocksEpisode) -> tuple[Camera, ...]:
    """The episode's cameras, with the wrist camera's pose in the hand's frame.

    A dataset gives that pose in the base frame, where it holds only for the joints of the recorded start.
    """
    return tuple(_fixed_to_mount(camera, episode) for camera in episode.cameras)


def _fixed_to_mount(camera: Camera, episode: BlocksEpisode) -> Camera:
    if camera.name != workcell.WRIST_CAMERA.name or camera.in_hand_frame:
        return camera

    hand_position, hand_axes = kinematics.hand_pose(np.array(episode.joints))
    position = (camera.position - hand_position) @ hand_axes
    rotation = Rotation.from_matrix(hand_axes.T) * workcell.rotation(camera.quaternion)
    quaternion = workcell.quaternion_of(rotation)
    return replace(camera, position=tuple(position.tolist()), quaternion=quaternion, in_hand_frame=True)
