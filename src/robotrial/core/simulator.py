"""A simulator's entry in the registry of worlds.

The registry is the group of entry points `robotrial.worlds`. robotrial's own simulators are listed in its
`pyproject.toml`, as a user's package lists its own.
"""

import logging
from abc import ABC, abstractmethod
from functools import cache
from typing import TYPE_CHECKING, Any

from robotrial.config.common import CommonOptions
from robotrial.config.options import Options
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError, RobotrialError

if TYPE_CHECKING:
    from robotrial.core.protocol import Correction, Shortcut
    from robotrial.core.task import Task

logger = logging.getLogger(__name__)


class Simulator(ABC):
    """A family of tasks that share a simulator.

    The entry's module is imported by every command, so it imports the simulator only inside `open`.
    A single task needs no such entry: a `Task` class is found by its own name.

    An entry may also derive from `core.installation.ChecksInstallation` and `core.recovery.CapturesStates`.

    Example:
        class Rinks(Simulator):
            options = RinkOptions

            def offers(self, config):
                return config.sources == {"task"} and config.task in RINKS

            def open(self, config):
                return RinkTask(config)
    """

    options: type[Options] = Options
    """The options that its tasks read, besides the common ones."""
    unread_options: tuple[str, ...] = ()
    """Those of its own and of the common options that its tasks do not read. A run that is given one says so."""
    corrections: "tuple[Correction, ...]" = ()
    """The rules of its world that were once wrong, in the order of their versions."""
    shortcuts: "tuple[Shortcut, ...]" = ()
    """The faster ways to simulate its world that change the last bits of a trajectory."""
    rank: int = 0
    """Simulators are asked for a task in the order of their ranks. One that must guess has a higher rank."""

    @abstractmethod
    def offers(self, config: CommonOptions) -> bool:
        """Whether it has the episodes that `config` names. `config.sources` says by which options they are named."""

    def has_task(self, name: str) -> bool:
        """Whether a `--task` is certainly one of its own. It is then asked before those that guess by the spelling."""
        return False

    @abstractmethod
    def open(self, config: Any) -> "Task":
        """The task that `config` names. `config` has the simulator's own `options`."""

    @property
    def is_built_in(self) -> bool:
        """Whether the simulator comes with robotrial."""
        return self in built_in_simulators()


@cache
def built_in_simulators() -> tuple[Simulator, ...]:
    """The simulators that come with robotrial. Their options are those of every run."""
    paths = [path for path in plugins.registered("world").values() if _is_in_robotrial(path)]
    if not paths:
        raise RobotrialError("This installation of robotrial lists no worlds. Install it again, with pip.")

    entry_classes = [plugins.load("world", path) for path in paths]
    return tuple(entry_class() for entry_class in entry_classes)


def simulators() -> list[Simulator]:
    """All registered simulators, in the order in which they are asked for a task."""
    entries = list(built_in_simulators())
    for path in plugins.registered("world").values():
        if _is_in_robotrial(path):
            continue
        added = _load_added(path)
        if added is not None:
            entries.append(added)
    return sorted(entries, key=lambda simulator: simulator.rank)


@cache
def _load_added(path: str) -> Simulator | None:
    """The simulator of another package. A broken one is left out, so that it cannot stop the runs of other worlds."""
    try:
        entry_class = plugins.load("world", path)
    except InputError as error:
        logger.warning("A world is left out. %s", error)
        return None

    if not (isinstance(entry_class, type) and issubclass(entry_class, Simulator)):
        logger.warning("A world is left out. %s must name a subclass of robotrial.Simulator.", path)
        return None
    return entry_class()


def _is_in_robotrial(path: str) -> bool:
    return path.startswith("robotrial.")
