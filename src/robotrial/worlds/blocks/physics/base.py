"""What the two physics engines share: the state of all slots, on the host."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import scene

MAX_SPEED = 1e3
"""In m/s or rad/s. Nothing in a sound simulation of this scene comes near it.

It grows for cubes of under 3 cm, which spin the faster the smaller they are.
"""


@dataclass(frozen=True)
class Loaded:
    """A slot's scene, as the engine holds it."""

    qpos: np.ndarray
    table_top: np.ndarray
    sizes: np.ndarray
    """(blocks, 3): the lengths of the edges."""

    @property
    def poses(self) -> np.ndarray:
        return self.qpos[scene.ROBOT_JOINTS :].reshape(-1, 7)


class Physics(ABC):
    """`qpos` and `qvel` have room for the largest scene so far. A smaller one's row ends in NaN."""

    def __init__(self, num_envs: int) -> None:
        self.qpos = np.zeros((num_envs, scene.ROBOT_JOINTS))
        self.qvel = np.zeros((num_envs, scene.ROBOT_JOINTS))
        self.counts = np.zeros(num_envs, dtype=int)
        self.capacity = 0
        self._max_speeds = np.full(num_envs, MAX_SPEED)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        self.counts[slots] = [len(episode.blocks) for episode in episodes]
        self._max_speeds[slots] = MAX_SPEED / sizes.shrink(np.array([episode.edge for episode in episodes]))
        if (extra := int(self.counts.max()) - self.capacity) > 0:
            self.capacity += extra
            self.qpos = np.pad(self.qpos, ((0, 0), (0, 7 * extra)), constant_values=np.nan)
            self.qvel = np.pad(self.qvel, ((0, 0), (0, 6 * extra)), constant_values=np.nan)
        self.qpos[slots] = self.qvel[slots] = np.nan
        for slot, episode in zip(slots, episodes, strict=True):
            start = scene.start_positions(episode)
            self.qpos[slot, : len(start)] = start
            self.qvel[slot, : len(start) - len(episode.blocks)] = 0
            if episode.motion is not None:
                self.qvel[slot, :7] = episode.motion.start_velocity
        self._load(slots, episodes)

    def step(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        """Advance by one control step. Returns the reason for each slot that broke down."""
        faults = self._advance(slots, controls)
        used = np.arange(self.qvel.shape[1]) < scene.ROBOT_JOINTS + 6 * self.counts[slots, None]
        plausible = np.abs(self.qvel[slots]) < self._max_speeds[slots, None]
        for slot in slots[(used & ~plausible).any(axis=1)].tolist():
            faults.setdefault(slot, "a velocity ran away")
        for slot in faults:  # Until it is refilled, the slot must not disturb arithmetic or shared buffers.
            self.qpos[slot] = self.qvel[slot] = np.nan
            self.qpos[slot, : scene.ROBOT_JOINTS] = self.qvel[slot, : scene.ROBOT_JOINTS] = 0
            self.counts[slot] = 0
        return {
            slot: f"The simulation broke down: {reason}. Check the episode for blocks inside other things."
            for slot, reason in faults.items()
        }

    @abstractmethod
    def read_back(self, slots: np.ndarray) -> list[Loaded]:
        """From the engine's own arrays, and not from the episodes."""

    @abstractmethod
    def refit(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Give running slots the gains of these episodes, which differ from their own in nothing else."""

    @abstractmethod
    def _load(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Take over these slots' episodes and their rows of `qpos`."""

    @abstractmethod
    def _advance(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        """Step these slots, and write their rows of `qpos` and `qvel`."""
