"""The state of all slots, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.scoring.grip import is_gripping

FINGER_OPEN_BELOW = 0.25
WIDEST_GAP = float(kinematics.finger_gap(0.0))


@dataclass(frozen=True)
class BlocksState:
    """Axis 0 is the slot. Blocks are in their episode's order, and NaN past a scene's last one."""

    joint_pos: np.ndarray
    """(slots, 8): the arm, then the finger."""
    joint_vel: np.ndarray
    block_pos: np.ndarray
    """(slots, blocks, 3)"""
    block_quat: np.ndarray
    """(slots, blocks, 4), as w, x, y, z."""
    block_lin_vel: np.ndarray
    block_ang_vel: np.ndarray
    """In each block's own frame."""
    edge: np.ndarray
    """(slots,)"""
    table_top: np.ndarray
    """(slots, 3): the centre of the table's top."""

    @property
    def finger(self) -> np.ndarray:
        return self.joint_pos[:, 7]

    @cached_property
    def hand_pose(self) -> tuple[np.ndarray, np.ndarray]:
        """The position and the rotation matrix of the gripper's base."""
        return kinematics.hand_pose(self.joint_pos[:, :7])

    @cached_property
    def hand_open(self) -> np.ndarray:
        """(slots,): whether the gripper has let go.

        For ToyBlocks' sizes the finger's angle decides. That cannot tell for others: around a cube of over 6 cm,
        it is always small.
        """
        is_open = self.finger < FINGER_OPEN_BELOW
        in_doubt = np.flatnonzero(is_open & ~sizes.is_usual(self.edge))
        if len(in_doubt):
            is_open[in_doubt] = ~self.is_gripping(in_doubt)
        return is_open

    def is_gripping(self, slots: np.ndarray) -> np.ndarray:
        """For these slots, whether both pads touch a block."""
        position, axes = self.hand_pose
        hand = position[slots], axes[slots]
        return is_gripping(hand, self.finger[slots], self.block_pos[slots], self.block_quat[slots], self.edge[slots])

    @cached_property
    def grasped(self) -> np.ndarray:
        """(slots, blocks): whether a block lies between the pads, and they have closed onto it."""
        position, axes = self.hand_pose
        pads = position + kinematics.pad_depth(self.finger)[:, None] * axes[:, :, 2]
        offset = self.block_pos - pads[:, None]
        across, along, deep = np.abs(sum(offset[..., i, None] * axes[:, None, i] for i in range(3))).T
        half = self.edge / 2
        between = (
            (across < 0.25 * self.edge)
            & (along < half + kinematics.PAD_HALF_WIDTH)
            & (deep < half + kinematics.PAD_HALF_LENGTH)
        )
        gap, still = kinematics.finger_gap(self.finger), np.abs(self.joint_vel[:, 7]) < 0.1
        # A cube that nearly fills the open hand is not grasped before the fingers have moved.
        play = np.minimum(0.002 * sizes.shrink(self.edge), (WIDEST_GAP - self.edge) / 2)
        closed = still & (gap > 0.9 * self.edge) & (gap < self.edge + play)
        return (between & closed).T
