"""Which blocks the hand has set down. If such a block falls, the placing has failed, and not the grasp."""

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.state import BlocksState

_MAX_GAP = 0.02
"""A block is set down if it is let go at most this many metres above the table or another block."""
_TOUCHING_EDGES = np.sqrt(2)
"""Seen from above, level cubes whose centres are further apart than this cannot overlap."""


class Releases(PerSlot):
    """Tracks where the gripper of each slot is told to open.

    Attributes:
        set_down_heights: (slots, MAX_BLOCKS) The height at which each block was let go just above a support.
            NaN if it was not, or has been held since.
    """

    def __init__(self, num_envs: int) -> None:
        self.set_down_heights = np.full((num_envs, MAX_BLOCKS), np.nan)
        self._was_closing = np.zeros(num_envs, dtype=bool)

    def reset(self, slots: np.ndarray, is_closing: np.ndarray) -> None:
        """Begin a trial in each of the slots, whose grippers start out told to close or not."""
        self.set_down_heights[slots] = np.nan
        self._was_closing[slots] = is_closing

    def note_commands(self, slots: np.ndarray, is_closing: np.ndarray, state: BlocksState) -> None:
        """Take note of what the grippers of these slots are told for the step that they are about to take."""
        was_closing = self._was_closing[slots]
        self._was_closing[slots] = is_closing

        gripping = slots[was_closing]
        rows, held_blocks = state.held[gripping].nonzero()
        self.set_down_heights[gripping[rows], held_blocks] = np.nan

        for slot in slots[was_closing & ~is_closing].tolist():
            # A block that is pressed onto another shifts between the pads, and so may not count as held.
            distances = np.linalg.norm(state.block_pos[slot] - state.between_pads[slot], axis=1)
            for block in np.flatnonzero(state.held[slot] | (distances < state.edge[slot])).tolist():
                is_set_down = _is_just_above_support(state, slot, block)
                self.set_down_heights[slot, block] = state.block_pos[slot, block, 2] if is_set_down else np.nan


def _is_just_above_support(state: BlocksState, slot: int, block: int) -> bool:
    edge = state.edge[slot]
    max_gap = _MAX_GAP * sizes.shrink(edge)
    position = state.block_pos[slot, block]
    gap_to_table = position[2] - edge / 2 - state.table_top[slot, 2]

    offsets = position - state.block_pos[slot]
    overlaps = np.linalg.norm(offsets[:, :2], axis=1) < _TOUCHING_EDGES * edge
    is_one_level_lower = (offsets[:, 2] > edge / 2) & (offsets[:, 2] <= edge + max_gap)
    return bool(gap_to_table <= max_gap or (overlaps & is_one_level_lower).any())
