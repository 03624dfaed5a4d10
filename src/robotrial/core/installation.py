"""What `robotrial doctor` asks of a simulator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class InstallationCheck:
    """A way to find out whether one part works on this machine, by trying it."""

    part: str
    """The part's name in the doctor's table."""
    run: Callable[[], str]
    """Tries the part and says in a few words what worked. Raises if it did not."""
    is_optional: bool = False
    """Whether a sound installation may lack the part. An `InputError` then means that it is absent."""
    needs_gpu: bool = False
    """Whether the part is tried only on a machine with a GPU."""


class ChecksInstallation(ABC):
    """A simulator whose entry in the registry adds lines to the doctor's table."""

    @abstractmethod
    def installation_checks(self) -> Sequence[InstallationCheck]:
        """The checks, in their order. Listing them must work where the simulator is not installed."""
