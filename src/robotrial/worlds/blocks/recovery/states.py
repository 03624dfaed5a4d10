"""One recorded state of a trial, as the start of a new episode."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import TwoModeEpisode
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.gain_switch import modes_of
from robotrial.worlds.blocks.physics.scene import ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import Camera

_GRIPPER, _PD_MODE = 7, 8
"""Columns of an action."""


def episode_at(episode: BlocksEpisode, states: np.ndarray, actions: np.ndarray, step: int) -> BlocksEpisode:
    """A start has no velocities, and its joint targets are its joints. The gripper keeps its last command."""
    qpos, played = states[step, 7:].astype(float), actions[:step]
    poses = qpos[ROBOT_JOINTS:].reshape(-1, 7).tolist()
    commanded = len(played) > 0 and played.shape[1] > _GRIPPER
    return replace(
        _in_last_mode(episode, played),
        blocks=tuple(
            replace(block, position=tuple(pose[:3]), quaternion=tuple(pose[3:]))
            for block, pose in zip(episode.blocks, poses, strict=True)
        ),
        joints=tuple(qpos[:7].tolist()),
        finger=float(qpos[7]),
        gripper_closed=bool(played[-1, _GRIPPER] < 0) if commanded else episode.gripper_closed,
        unsettled=True,
        cameras=tuple(_mounted(camera, episode) for camera in episode.cameras),
        expert_seconds=None,
    )


def _mounted(camera: Camera, episode: BlocksEpisode) -> Camera:
    """A wrist camera's pose in the base frame holds only for the joints of the old start."""
    if camera.name != workcell.WRIST_CAMERA.name or camera.in_hand_frame:
        return camera
    origin, axes = kinematics.hand_pose(np.array(episode.joints))
    position = tuple(((camera.position - origin) @ axes).tolist())
    quaternion = workcell.quaternion_of(Rotation.from_matrix(axes.T) * workcell.rotation(camera.quaternion))
    return replace(camera, position=position, quaternion=quaternion, in_hand_frame=True)


def _in_last_mode(episode: BlocksEpisode, played: np.ndarray) -> BlocksEpisode:
    if not isinstance(episode, TwoModeEpisode) or not len(played) or played.shape[1] <= _PD_MODE:
        return episode
    if modes_of(episode.pd_mode, played[:, _PD_MODE])[-1] == episode.pd_mode:
        return episode
    return replace(episode, pd_mode=1 - episode.pd_mode, gains=episode.other_gains, other_gains=episode.gains)
