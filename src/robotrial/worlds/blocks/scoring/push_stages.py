"""The stages of a trial in which a block is to be pushed. They stand in place of `grasped` and `lifted`."""

from collections.abc import Sequence

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.pushes import pushable_blocks
from robotrial.worlds.blocks.scoring.settling import RESTING_SPEED

_REACH = 0.03
"""The hand has reached a block if its pads are at most this many metres further from the centre than a corner is."""
_PUSHED_DISTANCE = 0.02
"""A block is pushed once it slides this many metres from where it started."""
_SLIDING_HEIGHT = 0.01
"""The centre of a block that slides is at most this many metres higher than that of one which stands on the table."""


class PushStages(PerSlot):
    """Tells whether the hand has `reached` a pushable block, and whether it has `pushed` one."""

    def __init__(self, num_envs: int) -> None:
        self._pushable = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._start_xy = np.zeros((num_envs, MAX_BLOCKS, 2))

    def reset(
        self, slots: np.ndarray, episodes: Sequence[BlocksEpisode], state: BlocksState, movable: np.ndarray
    ) -> None:
        """Begin a trial in each of the slots.

        Args:
            slots: The slots.
            episodes: The episode of each.
            state: The state, which already shows their scenes.
            movable: (slots, MAX_BLOCKS) Whether the goal gives reason to move a block. No other needs a push.
        """
        self._pushable[slots] = False
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            for block in pushable_blocks(episode):
                self._pushable[slot, block] = movable[slot, block]
                self._start_xy[slot, block] = state.block_pos[slot, block, :2]

    def replacing(self, stages: dict[str, np.ndarray], state: BlocksState) -> dict[str, np.ndarray]:
        """The stages of all slots: the given ones, or those of a push. Each slot has NaN for the others."""
        if not self._pushable.any():
            return stages

        pushes = self._pushable.any(axis=1)
        of_carrying = {name: np.where(pushes, np.nan, values) for name, values in stages.items()}
        of_pushing = {name: np.where(pushes, values, np.nan) for name, values in self._stages(state).items()}
        return of_carrying | of_pushing

    def _stages(self, state: BlocksState) -> dict[str, np.ndarray]:
        capacity = state.block_pos.shape[1]
        edge = state.edge[:, None]
        shrink = sizes.shrink(edge)

        to_pads = np.linalg.norm(state.block_pos - state.between_pads[:, None], axis=-1)
        reached = self._pushable[:, :capacity] & (to_pads < edge / np.sqrt(2) + _REACH)

        travel = np.linalg.norm(state.block_pos[..., :2] - self._start_xy[:, :capacity], axis=-1)
        height = state.block_pos[..., 2] - edge / 2 - state.table_top[:, 2:]
        is_moving = np.linalg.norm(state.block_lin_vel[..., :2], axis=-1) > RESTING_SPEED
        is_sliding = is_moving & (height < _SLIDING_HEIGHT * shrink) & ~state.grasped
        pushed = reached & is_sliding & (travel > _PUSHED_DISTANCE * shrink)
        return {"reached": reached.any(axis=1), "pushed": pushed.any(axis=1)}
