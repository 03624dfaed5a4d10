"""One slot's scene at one moment. A pose is a 4 x 4 matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.oracle import orientations
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.scoring.settling import LEVEL, RESTING_SPEED, RESTING_SPIN
from robotrial.worlds.blocks.workcell import rotation
from robotrial.worlds.blocks.world import BlocksWorld


def poses_of(positions: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The two broadcast against each other."""
    poses = np.zeros((*np.broadcast_shapes(positions.shape[:-1], axes.shape[:-2]), 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = axes, positions, 1
    return poses


@dataclass(frozen=True)
class Snapshot:
    episode: BlocksEpisode
    poses: np.ndarray
    joints: np.ndarray
    finger: float
    held: int | None
    at_rest: bool
    """Of the blocks on or above the table."""
    hand_open: bool = True

    @classmethod
    def of(cls, world: BlocksWorld, slot: int) -> "Snapshot":
        state, episode = world.state, world.episodes[slot]
        own = slot, slice(len(episode.blocks))
        speed, spin = np.linalg.norm([state.block_lin_vel[own], state.block_ang_vel[own]], axis=-1)
        moving = ((speed > RESTING_SPEED) | (spin > RESTING_SPIN)) & (state.block_pos[own][:, 2] > episode.table_top[2])
        return cls(
            episode,
            poses_of(state.block_pos[own], rotation(state.block_quat[own]).as_matrix()),
            state.joint_pos[slot, :7],
            float(state.finger[slot]),
            next(iter(np.flatnonzero(state.grasped[slot]).tolist()), None),
            not (moving.any() or world.is_settling(slot)),
            bool(state.hand_open[slot]),
        )

    @property
    def edge(self) -> float:
        return self.episode.edge

    @cached_property
    def shrink(self) -> float:
        """The factor for tolerances that would span a small cube."""
        return float(sizes.shrink(self.edge))

    @property
    def positions(self) -> np.ndarray:
        return self.poses[:, :3, 3]

    @property
    def standing_height(self) -> float:
        """Of the centre of a block on the table."""
        return self.episode.table_top[2] + self.edge / 2

    @cached_property
    def hand(self) -> np.ndarray:
        return kinematics.frames(self.joints[None])[0, 7]

    @property
    def is_shut(self) -> bool:
        """Whether the fingers are too close for a block to be between them."""
        return bool(kinematics.finger_gap(self.finger) < 0.8 * self.edge)

    def orientation(self, block: int) -> int:
        return orientations.nearest(self.poses[block, :3, :3])

    def is_level(self, block: int) -> bool:
        return bool(np.abs(self.poses[block, 2, :3]).max() > LEVEL)

    def stands_on_table(self, block: int) -> bool:
        return self.is_level(block) and abs(self.positions[block, 2] - self.standing_height) < 0.005 * self.shrink

    def grip(self, block: int) -> np.ndarray:
        """The hand's pose in the frame of a block."""
        return np.linalg.inv(self.poses[block]) @ self.hand

    def keeping(self, blocks: Sequence[int]) -> "Snapshot":
        """Only these blocks, as obstacles."""
        return replace(self, poses=self.poses[list(blocks)], held=None)

    def without(self, *blocks: int) -> "Snapshot":
        return self.keeping([block for block in range(len(self.poses)) if block not in blocks])
