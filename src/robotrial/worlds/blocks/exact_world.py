"""The blocks world on the physics that repeats exactly, which alone can go on from a snapshot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.capabilities import TakesSnapshots
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.world import BlocksWorld


@dataclass(frozen=True)
class _SavedSlot:
    """A snapshot of one slot."""

    episode: BlocksEpisode
    physics: np.ndarray
    parts: dict[str, dict[str, Any]]
    """The slot's state in each of the world's `PerSlot` parts."""


class ExactBlocksWorld(TakesSnapshots, BlocksWorld):
    """A `BlocksWorld` on `CpuPhysics`. Warp's physics repeats only statistically, and so offers no snapshots."""

    _physics: CpuPhysics

    def snapshot(self, slot: int) -> _SavedSlot:
        """A copy of a slot's physics, controller and scoring."""
        physics = self._physics.save(slot)
        episode = self.episodes[slot]
        parts = {name: part.copy_slot(slot, episode) for name, part in vars(self).items() if isinstance(part, PerSlot)}
        return _SavedSlot(episode, physics, parts)

    def restore_snapshot(self, slot: int, snapshot: _SavedSlot) -> None:
        """Bring a slot that has been reset to the snapshot's episode to its step."""
        if self.episodes.get(slot) != snapshot.episode:
            raise ValueError(f"Slot {slot} has not been reset to the snapshot's episode.")
        gains_before = self.with_present_gains(slot).gains

        self._physics.restore(slot, snapshot.physics)
        self.episodes[slot] = snapshot.episode
        for name, saved in snapshot.parts.items():
            getattr(self, name).paste_slot(slot, saved, snapshot.episode)

        episode = self.with_present_gains(slot)
        if episode.gains != gains_before:
            self._physics.refit(np.array([slot]), [episode])
        self.state = self._read_state()
