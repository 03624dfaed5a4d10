"""The benchmarks that `--task` knows by name. Every command imports this table, so it imports no simulator."""

import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robotrial.worlds.gym.benchmarks.base import Benchmark

_CLASSES = {
    "pusht": "pusht:PushT",
    r"metaworld-[\w-]+": "metaworld:MetaWorld",
}
"""By a pattern for the task's name in lower case: the module of this package and the class that have it."""


def is_benchmark(task: str) -> bool:
    """Whether a `--task` names a benchmark, in any letter case."""
    return _class_path(task) is not None


def open_benchmark(task: str, arguments: dict[str, Any]) -> "Benchmark | None":
    """The benchmark that a `--task` names, with these `--task-args`. `None` if it names none."""
    class_path = _class_path(task)
    if class_path is None:
        return None
    module_name, _, class_name = class_path.partition(":")
    module = import_module(f"{__name__}.{module_name}")
    benchmark: Benchmark = getattr(module, class_name)(task.lower(), arguments)
    return benchmark


def _class_path(task: str) -> str | None:
    for pattern, class_path in _CLASSES.items():
        if re.fullmatch(pattern, task.lower()):
            return class_path
    return None
