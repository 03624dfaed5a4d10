"""A scene's state as NumPy arrays, by (kind, asset, quantity). Its quaternions are x, y, z, w, and ours w, x, y, z."""

from collections.abc import Mapping, Sequence

import numpy as np

from robotrial.worlds.blocks.physics.kinematics import JOINT_NAMES
from robotrial.worlds.isaac.episodes import IsaacEpisode

State = dict[tuple[str, ...], np.ndarray]
"""Axis 0 is the slot. Positions are from the slot's own origin."""

ARM_JOINTS = JOINT_NAMES[:7]
_TO_ISAAC, _FROM_ISAAC = [0, 1, 2, 4, 5, 6, 3], [0, 1, 2, 6, 3, 4, 5]


def flatten(state: State) -> np.ndarray:
    return np.concatenate([values.reshape(len(values), -1) for values in state.values()], axis=1)


def unflatten(rows: np.ndarray, like: State) -> State:
    parts = np.split(rows, np.cumsum([values[0].size for values in like.values()])[:-1], axis=1)
    return {key: part.reshape(len(rows), *like[key].shape[1:]) for key, part in zip(like, parts, strict=True)}


def block_poses(state: State, names: Sequence[str]) -> np.ndarray:
    """(slots, blocks, 7), with our quaternions."""
    return np.stack([state["rigid_object", name, "root_pose"] for name in names], axis=1)[..., _FROM_ISAAC]


def block_velocities(state: State, names: Sequence[str]) -> np.ndarray:
    """(slots, blocks, 6): linear, then angular."""
    return np.stack([state["rigid_object", name, "root_velocity"] for name in names], axis=1)


def lay_start(state: State, slot: int, episode: IsaacEpisode, joint_names: Mapping[str, Sequence[str]]) -> bool:
    """Write a recorded start into one slot. Returns whether the scene has an arm for the recorded joints."""
    for (name, _), pose in zip(episode.blocks, np.array(episode.poses), strict=True):
        pose[3:] /= np.linalg.norm(pose[3:])
        state["rigid_object", name, "root_pose"][slot] = pose[_TO_ISAAC]
        state["rigid_object", name, "root_velocity"][slot] = 0
    for robot, names in joint_names.items():
        if set(ARM_JOINTS) <= set(names):
            columns = [names.index(name) for name in ARM_JOINTS]
            state["articulation", robot, "joint_position"][slot, columns] = episode.joints
            state["articulation", robot, "joint_velocity"][slot, columns] = 0
            return True
    return False
