"""Which blocks of a captured start have not come to rest yet. Their motion is nobody's collision."""

from collections.abc import Sequence

import numpy as np

from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.predicates import up_in_body
from robotrial.worlds.blocks.workcell import CONTROL_HZ

LEVEL = np.cos(np.radians(4))
RESTING_SPEED, RESTING_SPIN = 0.02, 0.5

_CALM_STEPS, _MOST_STEPS = 5, CONTROL_HZ


class Settling:
    """At first all blocks are loose, as one that falls can hit any other.

    That ends when the scene has been calm for a moment, or after a second. A block that then still moves, is held,
    or is tilted and so may lean on the hand, stays loose until it lies still and level.
    """

    def __init__(self, num_envs: int) -> None:
        self.loose = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._steps_left, self._calm = np.zeros((2, num_envs), dtype=np.int64)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        counts = np.array([len(episode.blocks) * episode.unsettled for episode in episodes])
        self.loose[slots] = np.arange(MAX_BLOCKS) < counts[:, None]
        self._steps_left[slots], self._calm[slots] = np.where(counts, _MOST_STEPS, 0), 0

    def is_waiting(self, slot: int) -> bool:
        """Whether it is too early to tell that the blocks are at rest. A start has no velocities."""
        return bool(self._steps_left[slot])

    def advance(self, slots: np.ndarray, state: BlocksState) -> np.ndarray:
        """Returns the slots in which a block has come to rest with this step."""
        speed, spin = np.linalg.norm([state.block_lin_vel[slots], state.block_ang_vel[slots]], axis=-1)
        moving, held = (speed > RESTING_SPEED) | (spin > RESTING_SPIN), state.grasped[slots]
        self._calm[slots] = np.where((moving & ~held).any(axis=1), 0, self._calm[slots] + 1)
        self._steps_left[slots] = np.where(self._calm[slots] < _CALM_STEPS, (self._steps_left[slots] - 1).clip(0), 0)
        upright = np.abs(up_in_body(state.block_quat[slots].reshape(-1, 4))).max(axis=1).reshape(moving.shape)
        resting = (upright > LEVEL) & ~moving & ~held & (self._steps_left[slots, None] == 0)
        resting &= self.loose[slots, : moving.shape[1]]
        self.loose[slots, : moving.shape[1]] &= ~resting
        return slots[resting.any(axis=1)]
