"""A benchmark under a user's options: its tasks opened, its episodes chosen, and its protocol."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from robotrial.config.common import MAX_EPISODES
from robotrial.config.options import Role
from robotrial.config.text import flag
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.core.protocol import VARIED_BY, shortcuts
from robotrial.core.selection import check_available, first_of_each_task, parse_indices, select
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.results.averaging import TASK, Stratum
from robotrial.results.variations import describe_variation
from robotrial.runner.benchmarks.benchmark import CONTROL_HZ, MAX_STEPS, Benchmark, Entry, Settings, overlaid
from robotrial.runner.benchmarks.joined import JoinedSource, joined_index, own_indices
from robotrial.runner.benchmarks.names import find_benchmark
from robotrial.runner.config import RunConfig
from robotrial.runner.parts import OpenPart, Part

_PER_TASK = "episodes_per_task"
_OF_THE_WHOLE_RUN = ("task", "num_episodes", "episode_indices", "per_object", _PER_TASK, "override", "smoke_test")
"""The options that the whole run reads, and its tasks do not."""


class Lineup:
    """The tasks of a benchmark or a mix, each opened with its own settings under the options that the user gave.

    Attributes:
        config: The run's options. They hold nothing of the benchmark, so a resume can tell what the user changed.
        entries: The benchmark's entries.
        parts: One for each entry.
        source: The episodes of all.
    """

    def __init__(self, benchmark: Benchmark, config: RunConfig, open_part: OpenPart = Part.open) -> None:
        self._open_part = open_part
        self._benchmark = benchmark
        self.entries = benchmark.entries
        self._given = _given_settings(config)
        self.config = replace(config, task=benchmark.task)

        self.parts: list[Part] = []
        for entry in self.entries:
            with self.naming(entry):
                self.parts.append(self._open(entry))

        self.source: EpisodeSource = self.parts[0].source
        if len(self.parts) > 1:
            self.source = JoinedSource(benchmark.name, self.entries, [part.source for part in self.parts])

    @contextmanager
    def naming(self, entry: Entry) -> Iterator[None]:
        """Add to an error of this block which of several tasks it is about."""
        try:
            yield
        except InputError as error:
            if len(self.entries) == 1:
                raise
            raise InputError(f"{entry.name}: {error}") from error

    def choose_episodes(self, fixed_indices: list[int] | None) -> list[int]:
        """The indices of the episodes to run: the benchmark's own, unless an option or an earlier start says."""
        config = self.config
        listed = fixed_indices
        if listed is None and config.episode_indices is not None:
            listed = parse_indices(config.episode_indices)
        per_task = config.episodes_per_task or config.per_object

        if listed is None:
            indices = self._first_episodes(per_task, config.num_episodes)
        else:
            self._check_available(listed)
            indices = first_of_each_task(self.source, listed, per_task)[: config.num_episodes]

        if config.expected_episodes not in (None, len(indices)):
            raise InputError(f"The run has {len(indices)} episodes. Change --expected-episodes, or the episodes.")
        return indices

    def protocol(self, indices: list[int], own_protocols: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
        """The run's protocol, from those of the tasks that have episodes in it, by their names."""
        sizes = self._sizes(indices)
        by_task = [[stratum.suite, stratum.task, size] for stratum, size in sizes.items()]
        benchmark = self._benchmark.protocol() | {"changes": self._changes(indices, sizes)}
        variation = describe_variation({"tasks": own_protocols})
        if variation is not None and self._benchmark.has_named_protocol and "vary" in self._given:
            benchmark["changes"].append(VARIED_BY + variation)
        if len(self.parts) == 1:
            (own,) = own_protocols.values()
            return own | {"episodes": own["episodes"] | {"by_task": by_task}, "benchmark": benchmark}

        tasks = {name: _rules_in(own) for name, own in own_protocols.items()}
        for entry in self.entries:
            if entry.origin is not None and entry.name in tasks:
                tasks[entry.name]["origin"] = entry.origin
        sha256 = digest([indices, [own["episodes"] for own in own_protocols.values()]])
        episodes = {"count": len(indices), "sha256": sha256, "by_task": by_task}
        return {"episodes": episodes, "benchmark": benchmark, "tasks": tasks}

    def _open(self, entry: Entry) -> Part:
        settings = overlaid(entry.settings, self._given)
        max_steps = settings.pop(MAX_STEPS, None)
        control_hz = settings.pop(CONTROL_HZ, None)
        unset = {name: self.config.declared()[name].default for name in _OF_THE_WHOLE_RUN}
        config = self.config.updated(settings | unset | {"task": settings.get("task")})

        if max_steps is not None:
            steps_per_second = control_hz or self._open_part(config).task.control_hz
            config = replace(config, episode_length_s=max_steps / steps_per_second)
        part = self._open_part(config)

        if control_hz is not None and abs(part.task.control_hz / control_hz - 1) > 1e-6:
            raise InputError(
                f"{self._benchmark.name} is played at {control_hz:g} Hz, and its simulator steps at "
                f"{part.task.control_hz:g} Hz here. Check the simulator's version and arguments, and {CONTROL_HZ}."
            )
        return part

    # The episodes.

    def _first_episodes(self, per_task: int | None, total: int | None) -> list[int]:
        """The first `total` episodes of the whole list, among the first `per_task` of each task."""
        lists = []
        for place, (entry, part) in enumerate(zip(self.entries, self.parts, strict=True)):
            count = per_task
            if count is None and total is None:
                count = entry.settings.get(_PER_TASK)

            if part.source.indices is None:
                own = _first_sampled(part.source, count, total)
            else:
                own = first_of_each_task(part.source, list(part.source.indices), count)
            lists.append(_in_whole_list(own, place, len(self.parts)))

        indices = list(islice(heapq.merge(*lists), total or MAX_EPISODES + 1))
        if len(indices) > MAX_EPISODES:
            raise InputError(f"A run has at most {MAX_EPISODES} episodes. Lower --episodes-per-task.")
        return indices

    def _check_available(self, indices: list[int]) -> None:
        by_place = own_indices(indices, len(self.parts))
        for entry, part, own in zip(self.entries, self.parts, by_place, strict=True):
            if part.source.indices is not None:
                with self.naming(entry):
                    check_available(own, part.source.indices)

    def _sizes(self, indices: list[int]) -> Counter[Stratum]:
        """How many of these episodes each task has. Only those of a suite are all read for that."""
        sizes: Counter[Stratum] = Counter()
        for place, own in enumerate(own_indices(indices, len(self.parts))):
            listed = _in_whole_list(own, place, len(self.parts))
            if own and TASK in self.parts[place].source.load(own[0]).groups():
                sizes.update(Stratum.of(self.source.load(index).groups()) for index in listed)
            elif own:
                sizes[Stratum.of(self.source.load(next(listed)).groups())] += len(own)
        return sizes

    # Where the run departs from the benchmark.

    def _changes(self, indices: list[int], sizes: Counter[Stratum]) -> list[str]:
        """A few words for each way in which the user's options make this another protocol than the named one."""
        if not self._benchmark.has_named_protocol:
            return []
        changes = []
        named_indices = self._first_episodes(None, None)
        if indices != named_indices:
            changes.append(_episodes_change(sizes, self._sizes(named_indices)))

        values = self.config.to_json()
        of_shortcuts = {shortcut.option for shortcut in shortcuts()}  # It is the benchmark with or without them.
        for name in self._given:
            is_of_protocol = self.config.declared()[name].role in (Role.EPISODES, Role.RULES)
            is_of_protocol &= name not in of_shortcuts and name != "vary"
            if is_of_protocol and any(self._differs(name, entry) for entry in self.entries):
                changes.append(f"{flag(name)} {values[name]}")
        return changes

    def _differs(self, name: str, entry: Entry) -> bool:
        return overlaid(entry.settings, {name: self._given[name]}) != entry.settings


def open_lineup(config: RunConfig, open_part: OpenPart = Part.open) -> Lineup | None:
    """The benchmark or the mix that a run's options name. `None` if they name one plain task, or another source."""
    if config.sources != {"task"}:
        return None
    benchmark = find_benchmark(str(config.task))
    if benchmark is None:
        return None
    return Lineup(benchmark, config, open_part)


def refuse_shared_episodes(episodes: Mapping[str, Mapping[int, Episode]], protocols: Mapping[str, Any]) -> None:
    """Refuse two tasks of a run that would play the same trial. Both arguments go by the tasks' names."""
    owners: dict[tuple[str, str], str] = {}
    for name, own_episodes in episodes.items():
        rules = digest(strict(_rules_in(protocols[name])))
        for episode in own_episodes.values():
            owner = owners.setdefault((rules, episode.digest()), name)
            if owner != name:
                raise InputError(f"{owner} and {name} have the same episodes, which would count twice. Name one.")


def _rules_in(protocol: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in protocol.items() if key != "episodes"}


def _given_settings(config: RunConfig) -> Settings:
    """The options that the user has given, and that can take the place of a benchmark's settings."""
    declared = config.declared()
    for name in config.override:
        if name not in declared:
            raise unknown("option in --override", name, declared)
    names = [name for name in declared if config.is_given(name) or name in config.override]
    return {name: getattr(config, name) for name in names if name not in _OF_THE_WHOLE_RUN}


def _first_sampled(source: EpisodeSource, count: int | None, total: int | None) -> Sequence[int]:
    """The first `count` episodes of a source that can make any number. Unset: enough for a list of `total`."""
    if count is None and total is not None:
        return range(total)
    return select(source.indices, None, count)


def _in_whole_list(indices: Sequence[int], place: int, num_tasks: int) -> Iterator[int]:
    return (joined_index(index, place, num_tasks) for index in indices)


def _episodes_change(sizes: Counter[Stratum], own_sizes: Counter[Stratum]) -> str:
    """How the episodes of a run differ from the benchmark's own, given how many each has of each task."""
    if sizes == own_sizes:
        return "other episodes than its own"
    counts = set(sizes.values())
    own_counts = set(own_sizes.values())
    are_even = len(counts) == len(own_counts) == 1 and sizes.keys() == own_sizes.keys()
    if are_even and len(sizes) > 1:
        count = counts.pop()
        return f"{count} {'episode' if count == 1 else 'episodes'} a task in place of {own_counts.pop()}"

    change = f"{sizes.total()} {'episode' if sizes.total() == 1 else 'episodes'} in place of {own_sizes.total()}"
    if len(sizes) < len(own_sizes):
        change += f", from {len(sizes)} of its {len(own_sizes)} tasks"
    return change
