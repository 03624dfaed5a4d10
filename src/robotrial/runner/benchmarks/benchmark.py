"""A benchmark as a run plays it: one variant, with the settings of each task worked out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from robotrial.config.text import parse_object
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import Average
from robotrial.results.benchmarks import versioned_name

MAX_STEPS = "max_steps"
CONTROL_HZ = "control_hz"
"""These two are the settings that are no options of a run."""

_TIME_LIMITS = {MAX_STEPS, "episode_length_s"}
_TABLES = {"task_args": "max_episode_steps", "robosuite_args": "horizon"}
"""The options that hold a JSON object, each with its key for a step limit."""

Settings = dict[str, Any]
"""Options of a run, `max_steps` and `control_hz`, by name."""


@dataclass(frozen=True)
class Entry:
    """One task of a benchmark, or a suite that its simulator opens as one task."""

    name: str
    """Its name in the results."""
    settings: Settings
    suite: str | None = None
    origin: str | None = None
    """In a mix: the benchmark that it was taken from, with its variant and version."""


@dataclass(frozen=True)
class Benchmark:
    """The tasks of a run, and how their rates are averaged."""

    name: str
    """As in libero, or libero/libero_goal for a part of it."""
    entries: tuple[Entry, ...]
    average: Average
    task: str
    """The `--task` that names it from any working directory."""
    variant: str | None = None
    version: int | None = None
    """`None` for a mix, which has no protocol of its own."""

    @property
    def has_named_protocol(self) -> bool:
        """Whether it is from a file, or is a mix that has tasks from one."""
        return self.version is not None or any(entry.origin for entry in self.entries)

    def sets_otherwise(self, name: str, value: Any) -> bool:
        """Whether any entry has another value than this for a setting."""
        return any(entry.settings.get(name, value) != value for entry in self.entries)

    def protocol(self) -> dict[str, Any]:
        """What a run's protocol says of it."""
        return {"name": self.name, "variant": self.variant, "version": self.version, "average": self.average}


def overlaid(below: Mapping[str, Any], above: Mapping[str, Any]) -> Settings:
    """Settings in which those `above` win. Tables of arguments are merged by key."""
    merged = dict(below)
    if _has_time_limit(above):
        merged = {name: value for name, value in below.items() if name not in _TIME_LIMITS}
    merged |= above

    for name in _TABLES:
        if name in below and name in above:
            arguments = parse_object(name, below[name], "{}") | parse_object(name, above[name], "{}")
            merged[name] = json.dumps(arguments)
    return merged


def _has_time_limit(settings: Mapping[str, Any]) -> bool:
    """Whether these settings state a time limit, in any of the ways."""
    for name, limit_key in _TABLES.items():
        if limit_key in parse_object(name, settings.get(name, "{}"), "{}"):
            return True
    return bool(_TIME_LIMITS & settings.keys())


def mix(members: Sequence[Benchmark | str]) -> Benchmark:
    """Benchmarks and single tasks as one list, in which each task counts equally."""
    entries: list[Entry] = []
    for member in members:
        if isinstance(member, str):
            entries.append(Entry(member, {"task": member}))
        else:
            entries += _entries_in_mix(member)

    names = [entry.name for entry in entries]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"--task has {name} twice. Name it once, or use one command for each.")

    name = ",".join(member if isinstance(member, str) else member.name for member in members)
    task = ",".join(member if isinstance(member, str) else member.task for member in members)
    return Benchmark(name, tuple(entries), "tasks", task)


def _entries_in_mix(benchmark: Benchmark) -> list[Entry]:
    """A benchmark's entries, under names that say where they are from."""
    family, _, _ = benchmark.name.partition("/")
    origin = versioned_name(family, benchmark.variant, benchmark.version)

    entries = []
    for entry in benchmark.entries:
        name = entry.name
        if not name.startswith(family):
            name = f"{family}/{name}"
        entries.append(replace(entry, name=name, origin=origin))
    return entries
