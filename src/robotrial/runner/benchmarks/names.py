"""Finding the benchmark, or the mix of tasks, that a `--task` names."""

import re
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from robotrial.config.text import split_tasks
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.runner.benchmarks.benchmark import Benchmark, mix
from robotrial.runner.benchmarks.file import BenchmarkFile, read_benchmark
from robotrial.worlds.registry import shipped_benchmarks

_CHOICE = r"(?:/(?P<part>[^@]+))?(?:@(?P<variant>[^@/]+))?"
_IN_FILE = re.compile(r"(?P<name>.+\.toml)" + _CHOICE, re.IGNORECASE)
_BY_NAME = re.compile(r"(?P<name>[^@/]+)" + _CHOICE)
_IN_MODULE = re.compile(r"[\w.]+:[^\W\d]\w*")


def find_benchmark(task: str) -> Benchmark | None:
    """What a `--task` names, unless that is one plain task.

    Each item of its list is a plain task or NAME[/SUITE_OR_TASK][@VARIANT], where NAME may be a TOML file.

    Raises:
        InputError: If a file is wrong, or a benchmark's packages are not installed.
    """
    members = [_find_one(item) or item for item in split_tasks(task)]
    if len(members) > 1:
        return mix(members)
    if members and isinstance(members[0], Benchmark):
        return members[0]
    return None


def plain_tasks(task: str) -> list[str]:
    """The tasks that the simulators are asked for in a run of this `--task`."""
    benchmark = find_benchmark(task)
    if benchmark is None:
        return [task]
    return [entry.settings["task"] for entry in benchmark.entries if "task" in entry.settings]


def names_a_file(task: str) -> bool:
    """Whether a `--task` has the path of a benchmark's file among its items."""
    return any(_IN_FILE.fullmatch(item) for item in split_tasks(task))


def find_file(name: str) -> Path | None:
    """The file of the benchmark that has this name, path or `package.module:Name`."""
    if name.lower().endswith(".toml"):
        return Path(name).expanduser().absolute()
    if name in plugins.registered("task"):
        return None
    if name in plugins.registered("benchmark"):
        return _registered_path(name)
    if _IN_MODULE.fullmatch(name):
        return _path_in_module(name)
    return shipped_benchmarks().get(name.lower())


def missing_modules(file: BenchmarkFile) -> list[str]:
    """The modules that a benchmark needs and this environment lacks. None is imported."""
    packages = [module.partition(".")[0] for module in file.requires]
    return [package for package in packages if not package or find_spec(package) is None]


def _find_one(item: str) -> Benchmark | None:
    match = _IN_FILE.fullmatch(item) or _BY_NAME.fullmatch(item)
    if match is None:
        return None
    name = match["name"]
    path = find_file(name)
    if path is None:
        _refuse_variant_of_task(name, match["variant"])
        return None

    file = read_benchmark(path)
    task = item
    if match.re is _IN_FILE:
        if "," in str(path):
            raise InputError(f"A resume would read {path} as several tasks. Move it to a path without a comma.")
        task = str(path) + item.removeprefix(name)
    benchmark = file.choose(task, match["part"], match["variant"])

    missing = missing_modules(file)
    if missing:
        mend = f"Install it with: {file.install}" if file.install else "Install it."
        raise InputError(f"{file.name} needs {', '.join(missing)}, which this environment lacks. {mend}")
    return benchmark


def _refuse_variant_of_task(name: str, variant: str | None) -> None:
    if variant is not None:
        raise InputError(
            f"{name} is no benchmark, so it has no variant {variant!r}. Name a suite or task within its benchmark, as "
            "in libero/libero_goal@lerobot. robotrial tasks lists them."
        )


def _registered_path(name: str) -> Path:
    path = plugins.load("benchmark", name)
    if not isinstance(path, PathLike):
        raise InputError(f"The entry point of the benchmark {name} must name the pathlib.Path of its file.")
    return Path(path)


def _path_in_module(name: str) -> Path | None:
    """The path that `package.module:Name` stands for. A task or a Gymnasium id may be spelled in the same way."""
    try:
        value = plugins.load("benchmark", name)
    except InputError:
        return None
    return Path(value) if isinstance(value, PathLike) else None
