"""Which blocks have not come to rest yet, after a captured start or a shove. Their motion is nobody's collision."""

from collections.abc import Sequence

import numpy as np

from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.predicates import up_in_body
from robotrial.worlds.blocks.workcell import CONTROL_HZ

LEVEL = np.cos(np.radians(4))
"""A block is level if the cosine between the vertical and one of its axes is above this."""

# A block that is no faster than this is at rest.
RESTING_SPEED = 0.02  # m/s
RESTING_SPIN = 0.5  # rad/s

# The wait ends after this many steps in a row without motion, and after a second at the latest.
_CALM_STEPS = 5
_MAX_WAIT_STEPS = CONTROL_HZ


class Settling(PerSlot):
    """Tracks the blocks that are still loose, in trials that start from the middle of another trial.

    Such a trial begins with a wait in which all blocks are loose, as one that falls can hit any other. The wait ends
    when the blocks have been calm for a moment, or after a second. A block that then still moves, is held, or is tilted
    and so may lean on the hand, stays loose until it lies still and level.

    Attributes:
        loose: (slots, MAX_BLOCKS) Whether each block has yet to come to rest.
    """

    def __init__(self, num_envs: int) -> None:
        self.loose = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._wait_steps_left = np.zeros(num_envs, dtype=np.int64)
        self._calm_steps = np.zeros(num_envs, dtype=np.int64)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Begin a trial in each of the slots. Only an `unsettled` episode has loose blocks."""
        self.loose[slots] = False
        self._wait_steps_left[slots] = 0
        self._calm_steps[slots] = 0
        for slot, episode in zip(slots, episodes, strict=True):
            if episode.unsettled:
                self.loose[slot, : len(episode.blocks)] = True
                self._wait_steps_left[slot] = _MAX_WAIT_STEPS

    def is_waiting(self, slot: int) -> bool:
        """Whether it is too early to tell that a slot's blocks are at rest. A start has no velocities."""
        return bool(self._wait_steps_left[slot])

    def advance(self, slots: np.ndarray, state: BlocksState) -> np.ndarray:
        """Take note of the step that these slots have just taken.

        Returns:
            The slots in which a block has come to rest with this step.
        """
        moving = is_moving(state.block_lin_vel[slots], state.block_ang_vel[slots])
        held = state.grasped[slots]
        self._count_down(slots, is_calm=~(moving & ~held).any(axis=1))

        up_axes = up_in_body(state.block_quat[slots].reshape(-1, 4))
        level = np.abs(up_axes).max(axis=1).reshape(moving.shape) > LEVEL
        wait_is_over = self._wait_steps_left[slots, None] == 0
        resting = level & ~moving & ~held & wait_is_over

        capacity = state.block_pos.shape[1]
        landed = resting & self.loose[slots, :capacity]
        self.loose[slots, :capacity] &= ~landed
        return slots[landed.any(axis=1)]

    def _count_down(self, slots: np.ndarray, is_calm: np.ndarray) -> None:
        """Shorten the wait of these slots by a step, and end it where they have been calm for long enough."""
        self._calm_steps[slots] = np.where(is_calm, self._calm_steps[slots] + 1, 0)
        steps_left = np.maximum(self._wait_steps_left[slots] - 1, 0)
        self._wait_steps_left[slots] = np.where(self._calm_steps[slots] < _CALM_STEPS, steps_left, 0)


def is_moving(lin_vel: np.ndarray, ang_vel: np.ndarray) -> np.ndarray:
    """Whether blocks with these linear and angular velocities (..., 3) are too fast to be at rest."""
    speed = np.linalg.norm(lin_vel, axis=-1)
    spin = np.linalg.norm(ang_vel, axis=-1)
    return (speed > RESTING_SPEED) | (spin > RESTING_SPIN)
