"""The numbers that a policy gets of the blocks world."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.workcell import POSE_SIZE


def observe_agent(state: BlocksState, joint_targets: np.ndarray, slots: np.ndarray) -> dict[str, np.ndarray]:
    """The joints and the hand of these slots. `joint_targets` has a row for every slot."""
    hand_position, _ = state.hand_pose
    of_all_slots = {
        "joint_pos": state.joint_pos,
        "joint_targets": joint_targets,
        "joint_vel": state.joint_vel,
        "ee_pos": hand_position,
    }
    return {name: values[slots].astype(np.float32) for name, values in of_all_slots.items()}


def observe_objects(state: BlocksState, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> dict[str, Any]:
    """The blocks and the table of these slots. Poses are padded to the most blocks that any scene can have."""
    capacity = state.block_pos.shape[1]
    poses = np.full((len(slots), MAX_BLOCKS, POSE_SIZE), np.nan, dtype=np.float32)
    poses[:, :capacity] = np.dstack([state.block_pos[slots], state.block_quat[slots]])

    names = []
    for episode in episodes:
        names.append([block.name for block in episode.blocks])

    return {
        "names": names,
        "pose": poses,
        "edge": state.edge[slots].astype(np.float32),
        "table_height": state.table_top[slots, 2].astype(np.float32),
    }
