"""What the two physics engines share: the state of all slots, on the host."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.contacts import FIRST_BLOCK, Contacts
from robotrial.worlds.blocks.physics.indices import ARM, LINK_NAMES, ROBOT_JOINTS, TWIST_SIZE
from robotrial.worlds.blocks.workcell import POSE_SIZE, Vector

MAX_SPEED = 1e3
"""The speed, in m/s or rad/s, from which a simulation counts as broken. No sound one of this scene comes near it.

It grows for cubes of under 3 cm, which spin the faster the smaller they are.
"""


@dataclass(frozen=True)
class LoadedScene:
    """A slot's scene as the engine holds it, which scene verification compares with a recording."""

    qpos: np.ndarray
    """The robot's joints, then the pose of each block."""
    table_top: np.ndarray
    """(3,): the centre of the table's top."""
    sizes: np.ndarray
    """(blocks, 3): the lengths of the edges."""

    @property
    def poses(self) -> np.ndarray:
        """(blocks, 7): the position and the quaternion of each block."""
        return self.qpos[ROBOT_JOINTS:].reshape(-1, POSE_SIZE)


class Physics(ABC):
    """A physics engine that simulates one scene in each slot.

    Args:
        num_envs: The number of slots.
        keeps_contacts: Whether each step fills `link_forces`. That costs time, and changes no trajectory.

    Attributes:
        qpos: (slots, width): the positions. The row of a scene with fewer than `capacity` blocks ends in NaN.
        qvel: (slots, width): the velocities, padded in the same way.
        counts: (slots,): the number of blocks in each scene. It is 0 for an empty slot.
        capacity: The number of blocks in the largest scene so far.
        link_forces: (slots, links, things, 3): the normal force on each link at the end of a slot's last step, from
            the floor, the table and each block. It has no rows unless contacts are kept.
    """

    def __init__(self, num_envs: int, keeps_contacts: bool = False) -> None:
        self.keeps_contacts = keeps_contacts
        self.link_forces = np.zeros((num_envs if keeps_contacts else 0, len(LINK_NAMES), FIRST_BLOCK, 3))
        self.qpos = np.zeros((num_envs, ROBOT_JOINTS))
        self.qvel = np.zeros((num_envs, ROBOT_JOINTS))
        self.counts = np.zeros(num_envs, dtype=int)
        self.capacity = 0
        self._max_speeds = np.full(num_envs, MAX_SPEED)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Start `episodes[i]` in `slots[i]`."""
        edges = np.array([episode.edge for episode in episodes])
        self._max_speeds[slots] = MAX_SPEED / sizes.shrink(edges)
        self.counts[slots] = [len(episode.blocks) for episode in episodes]
        self._grow_to(int(self.counts.max()))

        self.qpos[slots] = np.nan
        self.qvel[slots] = np.nan
        for slot, episode in zip(slots, episodes, strict=True):
            start = scene.start_positions(episode)
            num_velocities = ROBOT_JOINTS + TWIST_SIZE * len(episode.blocks)
            self.qpos[slot, : len(start)] = start
            self.qvel[slot, :num_velocities] = 0
            if episode.motion is not None:
                self.qvel[slot, ARM] = episode.motion.start_velocity
        self._load(slots, episodes)

    def step(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        """Advance these slots by one control step.

        Args:
            slots: The slots to step. All others stay as they are.
            controls: (len(slots), 8): the targets of the joint controllers.

        Returns:
            The reason for each slot whose simulation broke down. Such a slot is empty afterwards.
        """
        causes = self._advance(slots, controls)
        for slot in self._too_fast(slots).tolist():
            causes.setdefault(slot, "a velocity ran away")
        if self.keeps_contacts:
            self.link_forces[slots] = 0
            self._contacts(slots[~np.isin(slots, list(causes))]).add_to(self.link_forces)

        faults = {}
        for slot, cause in causes.items():
            self._clear(slot)
            faults[slot] = f"The simulation broke down: {cause}. Check the episode for blocks inside other things."
        return faults

    def push(self, slot: int, block: int, velocity: Vector) -> None:
        """Give a block an impulse that adds this velocity along x and y to its own."""
        first = ROBOT_JOINTS + TWIST_SIZE * block
        self.qvel[slot, first : first + len(velocity)] += velocity

    @abstractmethod
    def read_back(self, slots: np.ndarray) -> list[LoadedScene]:
        """The scenes of these slots, read from the engine's own arrays and not from the episodes."""

    @abstractmethod
    def refit(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Give running slots the gains of these episodes, which differ from their own in nothing else."""

    @abstractmethod
    def _load(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Hand these slots' episodes, and their rows of `qpos` and `qvel`, to the engine."""

    @abstractmethod
    def _advance(self, slots: np.ndarray, controls: np.ndarray) -> dict[int, str]:
        """Step these slots, and write their rows of `qpos` and `qvel`. Returns the engine's own complaints, by slot."""

    @abstractmethod
    def _contacts(self, slots: np.ndarray) -> Contacts:
        """The contacts that the solver had in the last substep of these slots, which have just been stepped."""

    def _grow_to(self, capacity: int) -> None:
        """Make room for this many blocks in every row."""
        num_added = capacity - self.capacity
        if num_added <= 0:
            return
        self.capacity = capacity
        self.qpos = np.pad(self.qpos, ((0, 0), (0, POSE_SIZE * num_added)), constant_values=np.nan)
        self.qvel = np.pad(self.qvel, ((0, 0), (0, TWIST_SIZE * num_added)), constant_values=np.nan)
        self.link_forces = np.pad(self.link_forces, ((0, 0), (0, 0), (0, num_added), (0, 0)))

    def _too_fast(self, slots: np.ndarray) -> np.ndarray:
        """Those of the slots in which a velocity is NaN or beyond the limit."""
        is_plausible = np.abs(self.qvel) < self._max_speeds[:, None]
        num_velocities = ROBOT_JOINTS + TWIST_SIZE * self.counts  # The NaN that pads a row is never plausible.
        is_broken = np.count_nonzero(is_plausible, axis=1) < num_velocities
        return slots[is_broken[slots]]

    def _clear(self, slot: int) -> None:
        """Empty a broken slot, so that it disturbs no arithmetic or shared buffer until it is refilled."""
        for values in (self.qpos, self.qvel):
            values[slot, :ROBOT_JOINTS] = 0
            values[slot, ROBOT_JOINTS:] = np.nan
        self.counts[slot] = 0
