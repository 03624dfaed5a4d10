"""The metrics of `--track-collisions`: what touches the robot's links, and how hard."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from robotrial.worlds.blocks.contact_filters import TABLE_NAME, ContactFilters
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.per_slot import PerSlot
from robotrial.worlds.blocks.physics import contacts
from robotrial.worlds.blocks.physics.base import Physics
from robotrial.worlds.blocks.physics.indices import LINK_NAMES

FORCE_THRESHOLD_N = 1.0
"""A link is in contact under a greater force than this, as by the default of Isaac Lab's contact sensor."""

_ABSENT = -1
"""In place of a target's number, in a scene that lacks the block."""


class ContactMetrics(PerSlot):
    """Measures the contacts of the robot in all slots, under ToyBlocks' names.

    Args:
        physics: An engine that keeps its contacts.
        filters: The pairs that get forces of their own, and that `self_collision_count` counts.
    """

    _not_in_snapshots = ("_physics", "_links", "_objects", "_link_pairs", "_overlaps")

    def __init__(self, physics: Physics, filters: ContactFilters) -> None:
        self._physics = physics
        self._links = [LINK_NAMES.index(name) for name in filters.links]
        self._objects = [name for name in filters.targets if name not in LINK_NAMES]
        target_links = [LINK_NAMES.index(name) for name in filters.targets if name in LINK_NAMES]
        self._link_pairs = list(product(self._links, target_links))
        self._overlaps = contacts.LinkOverlaps()

        num_envs = len(physics.counts)
        self._object_numbers = np.zeros((num_envs, len(self._objects)), dtype=int)
        self._net_forces = np.zeros((num_envs, len(LINK_NAMES), 3))
        self._pair_forces = np.zeros((num_envs, len(self._links), len(self._objects), 3))
        self._link_contacts = np.zeros(num_envs)
        self._pair_contacts = np.zeros(num_envs)

    def reset(self, slots: np.ndarray, episodes: Sequence[BlocksEpisode]) -> None:
        """Begin a trial in each of the slots. No force is known before its first step."""
        for slot, episode in zip(slots, episodes, strict=True):
            numbers = {block.name: contacts.FIRST_BLOCK + number for number, block in enumerate(episode.blocks)}
            numbers[TABLE_NAME] = contacts.TABLE
            self._object_numbers[slot] = [numbers.get(name, _ABSENT) for name in self._objects]

        self._net_forces[slots] = 0
        self._keep_pair_forces(slots, np.zeros_like(self._pair_forces[slots]))
        self._link_contacts[slots] = 0
        self._pair_contacts[slots] = 0

    def advance(self, slots: np.ndarray) -> None:
        """Read the contacts of the step that these slots have just taken."""
        forces = self._physics.link_forces[slots]
        self._net_forces[slots] = forces.sum(axis=2)
        self._link_contacts[slots] += _is_touching(self._net_forces[slots]).sum(axis=1)

        objects = self._object_numbers[slots][:, None, :, None]
        self._keep_pair_forces(slots, np.take_along_axis(forces[:, self._links], objects, axis=2))
        self._pair_contacts[slots] += _is_touching(self._pair_forces[slots]).sum(axis=(1, 2))
        if self._link_pairs:
            for slot in slots:
                self._pair_contacts[slot] += self._overlaps.count(self._physics.qpos[slot], self._link_pairs)

    def stats(self) -> dict[str, np.ndarray]:
        """The metrics by name, each with one value per slot."""
        stats = {
            "contact_force_norm": np.linalg.norm(self._net_forces, axis=2).sum(axis=1),
            "bodies_in_contact": _is_touching(self._net_forces).sum(axis=1),
            "env_collision_count": self._link_contacts.copy(),
            "self_collision_count": self._pair_contacts.copy(),
        }
        for link, name in enumerate(LINK_NAMES):
            stats |= _by_axis(f"contact_force/{name}", self._net_forces[:, link])
        for (row, link), (column, name) in product(enumerate(self._links), enumerate(self._objects)):
            stats |= _by_axis(f"contact_pair/{LINK_NAMES[link]}/{name}", self._pair_forces[:, row, column])
        return stats

    def _keep_pair_forces(self, slots: np.ndarray, forces: np.ndarray) -> None:
        """Keep these slots' forces of (slots, links, objects, 3), with NaN for each block that a scene lacks."""
        is_absent = self._object_numbers[slots] == _ABSENT
        self._pair_forces[slots] = np.where(is_absent[:, None, :, None], np.nan, forces)


def _is_touching(forces: np.ndarray) -> np.ndarray:
    return np.linalg.norm(forces, axis=-1) > FORCE_THRESHOLD_N


def _by_axis(name: str, forces: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}/{axis}": column.copy() for axis, column in zip("xyz", forces.T, strict=True)}
