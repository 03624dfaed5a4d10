"""Copying one slot's state out of the parts of the blocks world, and into another slot."""

from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

_ABSENT = None
"""In place of the entry of a dict that has none for the slot."""


class PerSlot:
    """A part of the world that keeps state for each slot. All its attributes go into snapshots, also one added later.

    An attribute is an array with a row for each slot, a dict by slot, or a `PerSlot` that this one owns.
    Any other must be named in `_not_in_snapshots`.
    """

    _not_in_snapshots: ClassVar[tuple[str, ...]] = ()
    """The attributes that all slots share, that another part owns, or that only a reset changes."""

    def copy_slot(self, slot: int, episode: BlocksEpisode) -> dict[str, Any]:
        """A copy of a slot's state, by attribute. It refers to the slot's `episode`, which is large and frozen."""
        saved: dict[str, Any] = {}
        for name, values in vars(self).items():
            if name in self._not_in_snapshots:
                continue
            if isinstance(values, np.ndarray):
                saved[name] = values[slot].copy()
            elif isinstance(values, dict):
                saved[name] = _copy_except(values.get(slot, _ABSENT), episode)
            elif isinstance(values, PerSlot):
                saved[name] = values.copy_slot(slot, episode)
            else:
                raise TypeError(
                    f"{type(self).__name__}.{name} cannot go into a snapshot. Make it an array or a dict by slot, "
                    "or name it in _not_in_snapshots."
                )
        return saved

    def paste_slot(self, slot: int, saved: dict[str, Any], episode: BlocksEpisode) -> None:
        """Give a slot the state that `copy_slot` has returned for this `episode`. The copy stays as it is."""
        for name, value in saved.items():
            values = getattr(self, name)
            if isinstance(values, np.ndarray):
                values[slot] = value
            elif isinstance(values, PerSlot):
                values.paste_slot(slot, value, episode)
            elif value is _ABSENT:
                values.pop(slot, None)
            else:
                values[slot] = _copy_except(value, episode)


def _copy_except(value: Any, episode: BlocksEpisode) -> Any:
    """A deep copy of a value, in which the episode is still the same object."""
    return deepcopy(value, memo={id(episode): episode})
