"""The state of all slots as arrays, and what follows from it about the gripper."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.grip import is_gripping
from robotrial.worlds.blocks.physics.indices import ARM, FINGER

FINGER_OPEN_BELOW = 0.25
"""The angle of the finger joint, in radians, below which ToyBlocks counts the gripper as open."""
WIDEST_GAP = float(kinematics.finger_gap(0.0))
"""The distance between the pads of the open gripper, in metres."""

# What `grasped` allows.
_MAX_OFF_CENTRE_EDGES = 0.25
_MIN_GAP_EDGES = 0.9
_MIN_ASKEW_GAP_EDGES = 0.5
_MAX_PLAY_M = 0.002
_FINGER_STILL_BELOW_RAD_S = 0.1


@dataclass(frozen=True)
class BlocksState:
    """The robots and the blocks of all slots at one moment, in the robot's base frame.

    Axis 0 is the slot. Blocks are in their episode's order, and NaN past a scene's last one.
    """

    joint_pos: np.ndarray
    """(slots, 8): the arm's joints, then the finger joint."""
    joint_vel: np.ndarray
    """(slots, 8)"""
    block_pos: np.ndarray
    """(slots, blocks, 3)"""
    block_quat: np.ndarray
    """(slots, blocks, 4), as w, x, y, z."""
    block_lin_vel: np.ndarray
    """(slots, blocks, 3)"""
    block_ang_vel: np.ndarray
    """(slots, blocks, 3), in each block's own frame."""
    edge: np.ndarray
    """(slots,): the length of the cubes' edges."""
    table_top: np.ndarray
    """(slots, 3): the centre of the table's top."""

    @property
    def finger(self) -> np.ndarray:
        """(slots,): the angle of the finger joint, which is 0 when the gripper is fully open."""
        return self.joint_pos[:, FINGER]

    @cached_property
    def hand_pose(self) -> tuple[np.ndarray, np.ndarray]:
        """The position (slots, 3) and the rotation matrix (slots, 3, 3) of the gripper's base."""
        return kinematics.hand_pose(self.joint_pos[:, ARM])

    @cached_property
    def between_pads(self) -> np.ndarray:
        """(slots, 3): the point midway between the pads."""
        position, axes = self.hand_pose
        return position + kinematics.pad_depth(self.finger)[:, None] * axes[:, :, 2]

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
        hand = (position[slots], axes[slots])
        return is_gripping(hand, self.finger[slots], self.block_pos[slots], self.block_quat[slots], self.edge[slots])

    @cached_property
    def grasped(self) -> np.ndarray:
        """(slots, blocks): whether a block lies between the pads, and they have closed onto its faces."""
        return (self._is_between_pads & self._has_closed_on_cube()).T

    @cached_property
    def held(self) -> np.ndarray:
        """(slots, blocks): whether a block is `grasped`, or is pinched askew, which keeps the pads further apart."""
        if not self._is_between_pads.any():
            return self._is_between_pads.T

        gap = kinematics.finger_gap(self.finger)
        has_closed = gap < WIDEST_GAP - _MAX_PLAY_M
        has_room = gap > _MIN_ASKEW_GAP_EDGES * self.edge  # A shut hand can push a cube with the rims of both pads.
        askew = (self._is_between_pads & has_closed & has_room & self._is_finger_still).T & ~self.grasped
        in_doubt = np.flatnonzero(askew.any(axis=1))
        if len(in_doubt):
            askew[in_doubt] &= self.is_gripping(in_doubt)[:, None]
        return self.grasped | askew

    @property
    def _is_finger_still(self) -> np.ndarray:
        return np.abs(self.joint_vel[:, FINGER]) < _FINGER_STILL_BELOW_RAD_S

    @cached_property
    def _is_between_pads(self) -> np.ndarray:
        """(blocks, slots): whether a block is midway between the pads, and overlaps their faces."""
        # In Fortran order NumPy loops along the slots, which is several times faster.
        position, axes = map(np.asfortranarray, self.hand_pose)
        pad_centre = position + kinematics.pad_depth(self.finger)[:, None] * axes[:, :, 2]
        offset = np.asfortranarray(self.block_pos) - pad_centre[:, None]
        offset_in_hand = (offset[..., None] * axes[:, None]).sum(axis=2)
        across, along, deep = np.abs(offset_in_hand).T

        half_edge = self.edge / 2
        return (
            (across < _MAX_OFF_CENTRE_EDGES * self.edge)
            & (along < half_edge + kinematics.PAD_HALF_WIDTH)
            & (deep < half_edge + kinematics.PAD_HALF_LENGTH)
        )

    def _has_closed_on_cube(self) -> np.ndarray:
        """(slots,): whether the fingers have stopped about one cube's edge apart."""
        gap = kinematics.finger_gap(self.finger)
        # A cube that nearly fills the open hand is not grasped before the fingers have moved.
        play = np.minimum(_MAX_PLAY_M * sizes.shrink(self.edge), (WIDEST_GAP - self.edge) / 2)
        return self._is_finger_still & (gap > _MIN_GAP_EDGES * self.edge) & (gap < self.edge + play)
