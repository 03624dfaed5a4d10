"""Reading the TOML file of a benchmark."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role
from robotrial.config.text import as_json_text, by_option_name
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import read_toml
from robotrial.results.averaging import Average
from robotrial.runner.benchmarks.benchmark import CONTROL_HZ, MAX_STEPS, Benchmark, Entry, Settings, overlaid
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import find_simulator

FORMAT_VERSION = 1
MAX_TASKS = 1000
_NAME = re.compile(r"[^,@/]+")
"""The name of a benchmark or a variant. `--task` gives these three marks a meaning."""

_OF_THE_USER = ("num_episodes", "episode_indices", "per_object", "override", "smoke_test", "replay")
_CAMERA_OPTIONS = ("image_size", "obs_mode")

_Table = dict[str, Any]
_Keys = TypeVar("_Keys", bound=msgspec.Struct)


class _TaskKeys(msgspec.Struct):
    """The keys of a task that are no options of a run."""

    suite: str | None = None


class _Limits(msgspec.Struct):
    """The settings that are no options of a run."""

    max_steps: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 1
    control_hz: Annotated[float, msgspec.Meta(gt=0, le=10**6)] = 1


class _VariantKeys(msgspec.Struct):
    """The keys of a variant that are no settings."""

    version: Annotated[int, msgspec.Meta(ge=1)] = 1
    about: str = ""
    average: str | None = None
    sources: dict[str, str] = {}
    tasks: dict[str, _Table] | list[str] = {}


class _FileKeys(_VariantKeys):
    """The keys at the top of a file that are no settings."""

    format_version: int = FORMAT_VERSION
    name: str | None = None
    requires: list[str] = []
    install: str = ""
    variants: dict[str, _Table] = {}


@dataclass(frozen=True)
class Variant:
    """One harness's way of running a benchmark."""

    name: str | None
    """`None` in a file without variants."""
    version: int
    about: str
    average: Average
    entries: tuple[Entry, ...]
    sources: dict[str, str]
    """Where each setting was taken from."""


@dataclass(frozen=True)
class BenchmarkFile:
    """All that the file of a benchmark says."""

    path: Path
    name: str
    about: str
    requires: tuple[str, ...]
    """The modules that it needs."""
    install: str
    """The command that installs them."""
    variants: tuple[Variant, ...]
    """The first is the default."""

    def variant(self, name: str | None) -> Variant:
        """The variant of this name in any letter case, or the default."""
        if name is None:
            return self.variants[0]
        by_name = {variant.name.lower(): variant for variant in self.variants if variant.name is not None}
        if name.lower() not in by_name:
            raise unknown(f"variant of {self.name}", name, by_name)
        return by_name[name.lower()]

    def choose(self, task: str, part: str | None, variant_name: str | None) -> Benchmark:
        """One variant, whole or cut down to the suite or task `part`. `task` is the `--task` that says so."""
        variant = self.variant(variant_name)
        whole = Benchmark(self.name, variant.entries, variant.average, task, variant.name, variant.version)
        if part is None:
            return whole

        suites = [entry.suite for entry in variant.entries if entry.suite is not None]
        names = {name.lower(): name for name in [*suites, *(entry.name for entry in variant.entries)]}
        if part.lower() not in names:
            raise unknown(f"suite or task of {self.name}", part, names.values())
        name = names[part.lower()]
        entries = tuple(entry for entry in variant.entries if name in (entry.suite, entry.name))
        return replace(whole, name=f"{self.name}/{name}", entries=entries)


def read_benchmark(path: Path) -> BenchmarkFile:
    """The benchmark in a file. Raises `InputError` for anything in it that a run could not use."""
    table = read_toml(path, example="max_steps = 300")
    with _inside(str(path)):
        return _read_file(path, table)


def _read_file(path: Path, table: _Table) -> BenchmarkFile:
    keys, rest = _split(table, _FileKeys)
    if keys.format_version != FORMAT_VERSION:
        raise InputError(f"its format_version is {keys.format_version}. This robotrial reads {FORMAT_VERSION}.")
    tasks = _task_tables(keys.tasks)
    if not 0 < len(tasks) <= MAX_TASKS:
        raise InputError(f'it must have 1 to {MAX_TASKS} tasks, as in: tasks = ["CartPole-v1"]')

    common = _read_settings(rest, path.parent)
    entries = [_overlaid_entry(Entry(name, common), own, path.parent) for name, own in tasks.items()]
    average = _read_average(keys.average or "tasks")
    base = Variant(None, keys.version, keys.about, average, tuple(entries), keys.sources)

    variants = []
    for name, variant_table in keys.variants.items():
        with _inside(f"the variant {name}"):
            variants.append(_read_variant(base, _checked_name(name), variant_table, path.parent))
    _refuse_twins("variants", keys.variants)

    name = _checked_name(keys.name or path.stem)
    complete = [replace(variant, entries=tuple(map(_completed, variant.entries))) for variant in variants or [base]]
    return BenchmarkFile(path, name, keys.about, tuple(keys.requires), keys.install, tuple(complete))


def _read_variant(base: Variant, name: str, table: _Table, folder: Path) -> Variant:
    keys, rest = _split(table, _VariantKeys)
    common = _read_settings(rest, folder)
    tasks = _task_tables(keys.tasks)
    known = [entry.name for entry in base.entries]
    for task in tasks:
        if task not in known:
            raise unknown("task", task, known)

    entries = []
    for entry in base.entries:
        with_common = replace(entry, settings=overlaid(entry.settings, common))
        entries.append(_overlaid_entry(with_common, tasks.get(entry.name, {}), folder))
    average = _read_average(keys.average or base.average)
    return Variant(name, keys.version, keys.about, average, tuple(entries), base.sources | keys.sources)


def _task_tables(tasks: dict[str, _Table] | list[str]) -> dict[str, _Table]:
    """Each task's own table. Tasks that have no settings may stand in a list."""
    _refuse_twins("tasks", tasks)
    if isinstance(tasks, list):
        return {name: {} for name in tasks}
    return tasks


def _overlaid_entry(entry: Entry, table: _Table, folder: Path) -> Entry:
    """An entry under what a task's own table says."""
    with _inside(f"the task {entry.name}"):
        keys, rest = _split(table, _TaskKeys)
        settings = overlaid(entry.settings, _read_settings(rest, folder))
    return replace(entry, settings=settings, suite=keys.suite or entry.suite)


def _completed(entry: Entry) -> Entry:
    """An entry whose name is also its `--task`, unless it has another source of episodes. Its settings are checked."""
    declared = RunConfig.declared()
    settings = entry.settings
    if not any(declared[name].traits.source for name in settings.keys() & declared.keys()):
        settings = settings | {"task": entry.name}

    known = [MAX_STEPS, CONTROL_HZ, *filter(_is_setting, declared)]
    if settings.keys() - known and "task" in settings:
        with suppress(InputError):  # A task that cannot be found has no options of its own.
            known += find_simulator(CommonOptions(task=settings["task"])).options.declared().keys() - declared.keys()
    for name in settings:
        if name not in known:
            raise unknown("setting", name, known)
    return replace(entry, settings=settings)


def _read_settings(table: _Table, folder: Path) -> Settings:
    """The settings in a table, with paths counted from `folder`. Those of a user's own task stay as they are."""
    limits, _ = _split(table, _Limits)
    if MAX_STEPS in table and "episode_length_s" in table:
        raise InputError(f"it has both {MAX_STEPS} and episode_length_s. Remove one.")

    converted = msgspec.structs.asdict(limits)
    settings = {name: converted.get(name, value) for name, value in table.items()}
    declared = RunConfig.declared()
    for name in table.keys() & declared.keys():
        if not _is_setting(name):
            raise InputError(f"{name} is for the command line or --config, and no part of a benchmark. Remove it.")
        value = declared[name].convert(as_json_text(table[name]))
        settings[name] = folder / value if isinstance(value, Path) else value
    return settings


def _is_setting(option: str) -> bool:
    """Whether a benchmark may set this option of a run."""
    is_of_protocol = RunConfig.declared()[option].role in (Role.EPISODES, Role.RULES)
    return option in _CAMERA_OPTIONS or (is_of_protocol and option not in _OF_THE_USER)


def _read_average(text: str) -> Average:
    averages: tuple[Average, ...] = get_args(Average)
    for average in averages:
        if average == text.lower():
            return average
    raise unknown("average", text, averages)


def _split(table: Mapping[str, Any], kind: type[_Keys]) -> tuple[_Keys, _Table]:
    """The keys of a table that `kind` has, and the others."""
    spelled = by_option_name(table)
    others = {name: value for name, value in spelled.items() if name not in kind.__struct_fields__}
    try:
        return msgspec.convert(spelled, kind, strict=False), others
    except msgspec.ValidationError as error:
        raise InputError(f"a value does not fit. {error}.") from error


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(f"the name {name!r} could not be given to --task. Choose one without a comma, @ or /.")
    return name


def _refuse_twins(kind: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise InputError(f"two {kind} are named {name}. Rename or remove one.")
        seen.add(name.lower())


@contextmanager
def _inside(place: str) -> Iterator[None]:
    """Add to an error of this block where in the file it is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from error
