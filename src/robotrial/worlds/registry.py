"""Finding the simulator that has a run's episodes, and opening its task."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.config.common import CommonOptions
from robotrial.config.options import Options
from robotrial.config.text import flag
from robotrial.core.simulator import Simulator, simulators
from robotrial.helpers import caches, plugins
from robotrial.helpers.errors import InputError, unknown

if TYPE_CHECKING:
    from robotrial.core.task import Task


def open_task(config: CommonOptions) -> "Task":
    """The task that a run's options name. Its `config` also has the options that the task declares."""
    caches.redirect_unwritable()
    simulator = find_simulator(config)
    if simulator.is_built_in:
        _refuse_options_of_others(config, simulator)
    with_own_options = type(config).including(simulator.options)
    if with_own_options is not type(config):
        config = with_own_options(**config.values())
    return simulator.open(config)


def find_simulator(config: CommonOptions) -> Simulator:
    """The simulator that has the episodes which `config` names. A task that is registered by name comes first."""
    is_named_by_task = config.sources == {"task"}
    if is_named_by_task and config.task in plugins.registered("task"):
        return _SingleTask(str(config.task))
    certain_first = sorted(simulators(), key=lambda simulator: not simulator.has_task(str(config.task)))
    for simulator in certain_first:
        if simulator.offers(config):
            return simulator
        if config.sources > {"task"} and _claims_task(simulator, config):
            break  # The task is this simulator's, and it takes no such second source.
    if is_named_by_task:
        name = str(config.task)
        if ":" not in name:
            refuse_benchmark(name)
            raise unknown("task", name, [*benchmark_names(), *plugins.registered("task"), "package.module:Name"])
        return _SingleTask(name)
    flags = [flag(name) for name, declared in config.declared().items() if declared.traits.source]
    raise InputError(
        f"Give exactly one of {', '.join(flags[:-1])} and {flags[-1]}, to say which episodes to run. "
        "robotrial run --help describes them."
    )


def shipped_benchmarks() -> dict[str, Path]:
    """The files of the benchmarks that come with robotrial's simulators, by name."""
    return {path.stem: path for path in Path(__file__).parent.glob("*/benchmarks/*.toml")}


def benchmark_names() -> list[str]:
    """The names of the shipped benchmarks, and of those that installed packages have registered."""
    return sorted({*shipped_benchmarks(), *plugins.registered("benchmark")})


def refuse_benchmark(name: str) -> None:
    """Raise `InputError` if a name that no simulator has is that of a benchmark, a benchmark's file or a mix."""
    if name.lower() in benchmark_names() or name.lower().endswith(".toml") or "," in name:
        raise InputError(f"{name} names a benchmark or a mix, and one plain task is needed here. Name such a task.")


def _claims_task(simulator: Simulator, config: CommonOptions) -> bool:
    """Whether a simulator would answer for `--task` if it stood alone, even if only with an error."""
    try:
        return simulator.offers(CommonOptions(task=config.task))
    except InputError:
        return True


class _SingleTask(Simulator):
    """A `Task` class of the user's own, by its entry point or as `package.module:Name`."""

    def __init__(self, name: str) -> None:
        from robotrial.core.task import Task  # It imports NumPy, which --help does without.

        self._task_class = plugins.load("task", name)
        if not (isinstance(self._task_class, type) and issubclass(self._task_class, Task)):
            raise InputError(f"--task {name} must name a subclass of robotrial.Task.")
        self.options = self._task_class.options_class
        if not (isinstance(self.options, type) and issubclass(self.options, Options)):
            raise InputError(f"The options_class of {name} must be a subclass of robotrial.Options.")

    def offers(self, config: CommonOptions) -> bool:
        return True

    def open(self, config: Any) -> "Task":
        return self._task_class(config)


def _refuse_options_of_others(config: CommonOptions, simulator: Simulator) -> None:
    own = simulator.options.declared()
    for name, declared in config.declared().items():
        if declared.traits.elsewhere and name not in own and config.is_given(name):
            raise InputError(f"{flag(name)} {declared.traits.elsewhere}")
