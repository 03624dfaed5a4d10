"""What a simulator's workers need to import, so that a run imports it once for all of them."""

from abc import ABC, abstractmethod

from robotrial.config.common import CommonOptions


class PreloadsWorkers(ABC):
    """A built-in `Simulator` whose libraries are slow to import."""

    @abstractmethod
    def worker_modules(self, config: CommonOptions, cameras: bool) -> list[str]:
        """The modules that a run's workers will import, or none if the run is another simulator's.

        The workers are forked after these imports. So none may start a thread, use a GPU or ask which GPU it has.

        Args:
            config: The run's options, which have not been checked yet.
            cameras: Whether the policy is likely to ask for images.
        """
