"""The interfaces behind `robotrial collect` and `robotrial slice`.

A replay set is a folder of saved episodes, each of which a trial can start from exactly. Its format is its simulator's.
A simulator's entry in the registry derives from a class of this module, so the module must be quick to import.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robotrial.core.episode import EpisodeSource


class CollectsReplaySets(ABC):
    """A task that samples scenes, and saves each as an episode of a replay set if `--save-episodes` is given."""

    @abstractmethod
    def options_for_objects(self, objects: Sequence[str]) -> dict[str, Any]:
        """The options to change, by name, so that the sampled scenes are about these objects."""


class SlicesReplaySets(ABC):
    """A simulator that reads replay sets, and writes parts of them as new ones."""

    @abstractmethod
    def open_replay_set(self, folder: Path) -> "EpisodeSource":
        """The episodes of the replay set in `folder`. Raises `InputError` if it holds none."""

    @abstractmethod
    def write_replay_set(self, source: Any, indices: Sequence[int], folder: Path) -> None:
        """Write some episodes, under their own indices, as a new replay set.

        Args:
            source: A result of `open_replay_set`.
            indices: The episodes to write. There is at least one.
            folder: The new set's folder, which does not exist yet.
        """
