"""Keeping the wrist camera on its mount when an episode gets another start for its arm."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import Camera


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
