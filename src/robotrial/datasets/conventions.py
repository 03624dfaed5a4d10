"""What the columns of a world's datasets mean, as far as a merge must know to bring them to one layout.

Every command imports this module with the simulators' entries, so it imports nothing that is slow to load.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from robotrial.datasets.merge_source import MergeSource
    from robotrial.datasets.reconciling import Reconciler


class ReconcilesDatasets(ABC):
    """A simulator whose datasets have columns of their own, which can differ from one to the next."""

    @abstractmethod
    def make_reconciler(self, sources: "Sequence[MergeSource]") -> "Reconciler | None":
        """What brings these datasets to one layout, or `None` if none of them is of this simulator's world."""
