"""Giving each trial's shove when it is due, and keeping what it moves from counting as the policy's collision."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.variations import scene
from robotrial.worlds.blocks.episodes.episode import MAX_BLOCKS, BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.base import Physics
from robotrial.worlds.blocks.physics.state import BlocksState
from robotrial.worlds.blocks.scoring.judge import Judge
from robotrial.worlds.blocks.scoring.predicates import linked_to, with_pile
from robotrial.worlds.blocks.scoring.settling import is_moving
from robotrial.worlds.blocks.workcell import CONTROL_HZ

_DIAGONAL_EDGES = np.sqrt(3)
"""Cubes whose centres are further apart than this cannot touch."""


class Shoves(PerSlot):
    """The shoves of the trials in all slots. The world calls `reset` when trials begin, and `give` before every step.

    Args:
        physics: Takes the impulses.
        judge: Counts the steps. It is told which blocks a shove may move.
    """

    _not_in_snapshots = ("_physics", "_judge")

    def __init__(self, physics: Physics, judge: Judge) -> None:
        num_envs = len(physics.counts)
        self._physics = physics
        self._judge = judge
        self._episodes: dict[int, BlocksEpisode] = {}
        self._given: dict[int, tuple[int, str]] = {}

        # The shoves that are still to come: the blocks that each may hit, and the steps until it comes in any case.
        self._is_pending = np.zeros(num_envs, dtype=bool)
        self._targets = np.zeros((num_envs, MAX_BLOCKS), dtype=bool)
        self._steps_left = np.zeros(num_envs, dtype=np.int64)

        self._is_spreading = np.zeros(num_envs, dtype=bool)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Begin a trial in each of the slots."""
        self._is_pending[slots] = False
        self._is_spreading[slots] = False
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            self._episodes.pop(slot, None)
            self._given.pop(slot, None)
            if episode.shove is None:
                continue
            self._episodes[slot] = episode
            self._is_pending[slot] = True
            self._steps_left[slot] = episode.shove.latest_step

            names = {push.block for push in episode.shove.pushes}
            self._targets[slot] = False
            self._targets[slot, : len(episode.blocks)] = [block.name in names for block in episode.blocks]

    def give(self, slots: np.ndarray, state: BlocksState) -> None:
        """Give the shoves that are due at the step which these slots are about to take."""
        if not self._episodes:
            return
        for slot in slots[self._is_spreading[slots]].tolist():
            self._follow(slot, state)

        pending = slots[self._is_pending[slots]]
        if not len(pending):
            return
        self._steps_left[pending] -= 1

        distances = np.linalg.norm(state.block_pos[pending] - state.between_pads[pending, None], axis=-1)
        can_be_hit = self._targets[pending, : distances.shape[1]] & ~state.held[pending]
        distances[~can_be_hit] = np.inf
        is_near = distances.min(axis=1) <= scene.Shove.trigger_distance
        is_overdue = (self._steps_left[pending] <= 0) & can_be_hit.any(axis=1)
        for row in np.flatnonzero(is_near | is_overdue):
            self._shove(int(pending[row]), int(distances[row].argmin()), state)

    def report(self, slot: int) -> dict[str, Any]:
        """The keys of a trial's record about its shove. There are none for an episode without one."""
        if slot not in self._episodes:
            return {}
        step, name = self._given.get(slot, (None, None))
        return {"shove_step": step, "shove_object": name}

    def has_not_come(self, slot: int) -> bool:
        """Whether a slot's trial has a shove that is still to come."""
        return bool(self._is_pending[slot])

    def _shove(self, slot: int, block: int, state: BlocksState) -> None:
        episode = self._episodes[slot]
        assert episode.shove is not None
        name = episode.blocks[block].name
        velocity = next(push.velocity for push in episode.shove.pushes if push.block == name)

        pile = with_pile(state.block_pos[slot], episode.edge, block)
        pushed = [member for member in pile if not state.held[slot, member]]
        for member in pushed:
            self._physics.push(slot, member, velocity)
        self._excuse_around(slot, pushed, float(np.linalg.norm(velocity)), state)

        steps_taken, _ = self._judge.progress(slot)
        self._given[slot] = (steps_taken + 1, name)
        self._is_pending[slot] = False
        self._is_spreading[slot] = True

    def _follow(self, slot: int, state: BlocksState) -> None:
        """Excuse what the blocks that a shove has set going may hit next, until none of them moves."""
        velocities = state.block_lin_vel[slot]
        is_loose = self._judge.settling.loose[slot, : len(velocities)]
        is_going = is_loose & is_moving(velocities, state.block_ang_vel[slot]) & ~state.held[slot]
        if not is_going.any():
            self._is_spreading[slot] = False
            return
        speed = np.linalg.norm(velocities[is_going], axis=1).max()
        self._excuse_around(slot, np.flatnonzero(is_going).tolist(), speed, state)

    def _excuse_around(self, slot: int, going: list[int], speed: float, state: BlocksState) -> None:
        """Excuse these blocks, those that they can touch within a step, and all that those can touch in turn."""
        positions = state.block_pos[slot]
        distances = np.linalg.norm(positions[:, None] - positions, axis=-1)
        can_touch = distances < _DIAGONAL_EDGES * state.edge[slot] + speed / CONTROL_HZ
        can_touch &= ~state.held[slot]
        self._judge.excuse(slot, linked_to(going, can_touch))
