"""The state of an Isaac Lab scene as NumPy arrays.

A pose is x, y, z and a quaternion. Isaac Lab orders a quaternion x, y, z, w, and robotrial orders it w, x, y, z.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from robotrial.worlds.blocks.physics.kinematics import JOINT_NAMES
from robotrial.worlds.isaac.episodes import IsaacEpisode

State = dict[tuple[str, ...], np.ndarray]
"""Arrays by (kind, asset, quantity), such as ("rigid_object", "block_red", "root_pose").

Axis 0 is the slot. Positions are from the slot's own origin, and quaternions are in Isaac Lab's order.
"""

ARM_JOINTS = JOINT_NAMES[:7]
"""The names of a Franka arm's joints, without its fingers."""
_POSE_TO_ISAAC = [0, 1, 2, 4, 5, 6, 3]
_POSE_FROM_ISAAC = [0, 1, 2, 6, 3, 4, 5]


def flatten(state: State) -> np.ndarray:
    """(slots, width): all arrays of a state side by side, as they are recorded."""
    return np.concatenate([values.reshape(len(values), -1) for values in state.values()], axis=1)


def unflatten(rows: np.ndarray, like: State) -> State:
    """The inverse of `flatten`. The keys and shapes are those of `like`, which may have another number of slots."""
    widths = [values[0].size for values in like.values()]
    parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)

    state = {}
    for key, part in zip(like, parts, strict=True):
        shape_of_slot = like[key].shape[1:]
        state[key] = part.reshape(len(rows), *shape_of_slot)
    return state


def block_poses(state: State, names: Sequence[str]) -> np.ndarray:
    """(slots, blocks, 7): the poses of the named blocks, with quaternions in robotrial's order."""
    poses = np.stack([state["rigid_object", name, "root_pose"] for name in names], axis=1)
    return poses[..., _POSE_FROM_ISAAC]


def block_velocities(state: State, names: Sequence[str]) -> np.ndarray:
    """(slots, blocks, 6): the linear and then the angular velocities of the named blocks."""
    return np.stack([state["rigid_object", name, "root_velocity"] for name in names], axis=1)


def lay_start(state: State, slot: int, episode: IsaacEpisode, joint_names: Mapping[str, Sequence[str]]) -> bool:
    """Write an episode's recorded block poses and arm joints into one slot of `state`, all at rest.

    Args:
        state: The state to change.
        slot: The row of it to write.
        episode: An episode with recorded poses.
        joint_names: The joints of each of the scene's robots.

    Returns:
        Whether the scene has an arm for the recorded joints. If not, only the blocks are written.
    """
    for (name, _), pose in zip(episode.blocks, np.array(episode.poses), strict=True):
        pose[3:] /= np.linalg.norm(pose[3:])
        state["rigid_object", name, "root_pose"][slot] = pose[_POSE_TO_ISAAC]
        state["rigid_object", name, "root_velocity"][slot] = 0

    for robot, names in joint_names.items():
        if set(ARM_JOINTS) <= set(names):
            columns = [names.index(name) for name in ARM_JOINTS]
            state["articulation", robot, "joint_position"][slot, columns] = episode.joints
            state["articulation", robot, "joint_velocity"][slot, columns] = 0
            return True
    return False
