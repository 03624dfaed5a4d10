"""All options of a run in one flat dataclass, joined from the packages and worlds that declare them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from robotrial.config.common import CommonOptions
from robotrial.config.options import Options, Role
from robotrial.core.simulator import built_in_simulators
from robotrial.policies.two_level.options import HighLevelOptions
from robotrial.rollout.options import RolloutOptions
from robotrial.runner.options import ComparisonOptions, OutputOptions, ServerOptions, WorkerOptions
from robotrial.worlds.registry import find_simulator

if TYPE_CHECKING:
    _WorldOptions = CommonOptions  # Only a world's own code may read its options.
else:
    _WorldOptions = Options.including(*(simulator.options for simulator in built_in_simulators()))


@dataclass(frozen=True, kw_only=True)
class RunConfig(
    ComparisonOptions, OutputOptions, WorkerOptions, ServerOptions, RolloutOptions, HighLevelOptions, _WorldOptions
):
    """The options of `robotrial run`. With a task of the user's own, it also takes the options of that task.

    Example:
        config = RunConfig(task="CartPole-v1", policy="random", num_episodes=20)
        result = robotrial.run(config)
    """

    _declares_options = False  # What a program's subclass adds is its own business.

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...

    @classmethod
    def class_for(cls, values: Mapping[str, Any]) -> type[Self]:
        """This class, with the options of the task if `values` has names that it lacks."""
        has_other_names = not values.keys() <= cls.__dataclass_fields__.keys()
        if has_other_names and values.get("task"):
            return cls.for_task(values["task"])
        return cls

    @classmethod
    def for_task(cls, task: Any) -> type[Self]:
        """This class, with the options that a task of the user's own declares. Finding them imports the task."""
        from robotrial.runner.benchmarks.names import plain_tasks  # It reads benchmarks by this class.

        names = plain_tasks(str(CommonOptions(task=task).task))
        simulators = [find_simulator(CommonOptions(task=name)) for name in names]
        return cls.including(*(simulator.options for simulator in simulators))

    def overriding(self, names: Iterable[str]) -> Self:
        """A copy in which these options, which the user has named, win over a benchmark's settings.

        Only one that was named with its default value needs this, as nothing else shows that it was given.
        """
        from robotrial.runner.benchmarks.names import find_benchmark

        declared = self.declared()
        at_default = [name for name in names if name in declared and not self.is_given(name)]
        at_default = [name for name in at_default if getattr(self, name) is not None]
        if not at_default or self.sources != {"task"}:
            return self
        benchmark = find_benchmark(str(self.task))
        if benchmark is None:
            return self

        overridden = [name for name in at_default if benchmark.sets_otherwise(name, getattr(self, name))]
        return replace(self, override=tuple(sorted({*self.override, *overridden})))

    @classmethod
    def from_stored(cls, args: Mapping[str, Any]) -> Self:
        """A stored run's options, without those of a user's task. Reading a run never needs the user's code."""
        return cls(**{name: value for name, value in args.items() if name in cls.declared()})


def roles() -> dict[str, Role]:
    """The role of each option of `RunConfig`, by name."""
    return {name: declared.role for name, declared in RunConfig.declared().items()}
