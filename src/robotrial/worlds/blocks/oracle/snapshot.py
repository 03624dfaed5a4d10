"""The state of one slot at one moment, in the form that the oracle plans with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robotrial.worlds.blocks import orientations, sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.oracle.poses import hand_poses, poses_of
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.scoring.settling import LEVEL, is_moving
from robotrial.worlds.blocks.workcell import ARM_JOINTS, rotation
from robotrial.worlds.blocks.world import BlocksWorld

_SHUT_GAP_EDGES = 0.8
"""Pads that are fewer edges apart than this hold no block."""
_STANDING_TOLERANCE = 0.005
"""How far the centre of a block that stands on the table may be from its usual height."""


@dataclass(frozen=True)
class Snapshot:
    """The blocks and the robot of one slot. `keeping` and `without` make a set of obstacles from it."""

    episode: BlocksEpisode
    poses: np.ndarray
    """(blocks, 4, 4) The pose of each block."""
    joints: np.ndarray
    """(7,) The angles of the arm's joints."""
    finger: float
    """The angle of the finger joint."""
    held: int | None
    """The block that is grasped, if any."""
    at_rest: bool
    """Whether all blocks on or above the table are known to be still."""
    hand_open: bool = True
    """Whether the gripper has let go."""
    pushing: bool = False
    """Whether the hand is to move shut and empty, as it does for a push. If not, an empty hand moves open."""

    @classmethod
    def of(cls, world: BlocksWorld, slot: int) -> "Snapshot":
        """The present state of one of a world's slots."""
        state = world.state
        episode = world.with_present_gains(slot)
        count = len(episode.blocks)
        positions = state.block_pos[slot, :count]
        axes = rotation(state.block_quat[slot, :count]).as_matrix()

        moving = is_moving(state.block_lin_vel[slot, :count], state.block_ang_vel[slot, :count])
        above_table = positions[:, 2] > episode.table_top[2]
        at_rest = not (moving & above_table).any() and not world.is_settling(slot)

        grasped = np.flatnonzero(state.grasped[slot]).tolist()
        return cls(
            episode=episode,
            poses=poses_of(positions, axes),
            joints=state.joint_pos[slot, :ARM_JOINTS],
            finger=float(state.finger[slot]),
            held=min(grasped, default=None),
            at_rest=at_rest,
            hand_open=bool(state.hand_open[slot]),
        )

    @property
    def blocks(self) -> range:
        """The indices of the blocks."""
        return range(len(self.poses))

    @property
    def positions(self) -> np.ndarray:
        """(blocks, 3) The centre of each block."""
        return self.poses[:, :3, 3]

    @property
    def edge(self) -> float:
        """The edge length of every cube."""
        return self.episode.edge

    @cached_property
    def shrink(self) -> float:
        """The factor for tolerances that would span a small cube."""
        return float(sizes.shrink(self.edge))

    @property
    def table_height(self) -> float:
        """The height of the table's top."""
        return self.episode.table_top[2]

    @property
    def standing_height(self) -> float:
        """The height of the centre of a block that stands on the table."""
        return self.table_height + self.edge / 2

    @cached_property
    def hand(self) -> np.ndarray:
        """(4, 4) The pose of the gripper's base."""
        return hand_poses(self.joints[None])[0]

    @property
    def is_shut(self) -> bool:
        """Whether the fingers are too close for a block to be between them."""
        return bool(kinematics.finger_gap(self.finger) < _SHUT_GAP_EDGES * self.edge)

    def name_of(self, block: int) -> str:
        """A block's name in the episode."""
        return self.episode.blocks[block].name

    def orientation(self, block: int) -> int:
        """Which of the 24 orientations is nearest to a block's."""
        return orientations.nearest(self.poses[block, :3, :3])

    def is_level(self, block: int) -> bool:
        """Whether one of a block's faces points up."""
        up_in_block_frame = self.poses[block, 2, :3]
        return bool(np.abs(up_in_block_frame).max() > LEVEL)

    def stands_on_table(self, block: int) -> bool:
        """Whether a block is level, at the height of one that stands on the table."""
        height_error = abs(self.positions[block, 2] - self.standing_height)
        return self.is_level(block) and height_error < _STANDING_TOLERANCE * self.shrink

    def has_fallen(self, block: int) -> bool:
        """Whether a block's centre is below the table's top."""
        return bool(self.positions[block, 2] < self.table_height)

    def grip(self, block: int) -> np.ndarray:
        """(4, 4) The hand's pose in the frame of a block."""
        return np.linalg.inv(self.poses[block]) @ self.hand

    def keeping(self, blocks: Sequence[int]) -> "Snapshot":
        """A copy with only these blocks, to serve as obstacles. They are renumbered, and none is held."""
        return replace(self, poses=self.poses[list(blocks)], held=None)

    def without(self, *blocks: int) -> "Snapshot":
        """A copy without these blocks, to serve as obstacles. The others are renumbered, and none is held."""
        return self.keeping([block for block in self.blocks if block not in blocks])
