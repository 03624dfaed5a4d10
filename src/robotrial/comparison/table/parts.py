"""Cutting runs into their tasks, so that a task is the same however it was run: alone, in a suite or in a mix."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robotrial.comparison.model import Row, Run
from robotrial.results.averaging import TASK, Stratum, listed_episodes

UNNAMED = Stratum(None, "Success")
"""The task of results that name none."""

_SOURCE_OPTIONS = ("problem", "dataset_path", "episode_set", "replay_state_root")
_NUMBERED_TASK = re.compile(r"(?P<number>.* [0-9]+): .*")
"""A task of a suite with its instruction, which other harnesses leave out."""


@dataclass(frozen=True, eq=False)
class Part:
    """The trials of one run in one task."""

    run: Run
    stratum: Stratum
    """The suite and the task. The task is `None` for results that are given only for a whole suite."""
    title: str
    """The task's full name."""
    rows: tuple[Row, ...]
    """The ended trials."""
    n_unplayed: int
    """The number of listed episodes of which no trial has ended."""
    is_unplayed_a_bound: bool
    """Whether those may also belong to the run's other tasks."""
    rules: dict[str, Any] | None
    """The task's own protocol, without the episodes. `None` if it is unknown."""

    @property
    def group(self) -> str:
        """The name of the suite, or of the task if it is in none."""
        return self.stratum.suite or self.title

    @property
    def n_listed_seeds(self) -> int:
        """The number of trials that each episode should have. It is 0 if all trials of the run have ended."""
        if not self.run.n_unfinished:
            return 0
        return self.run.listed_seeds

    @property
    def n_episodes(self) -> int:
        """The number of listed episodes."""
        return _count_episodes(self.rows) + self.n_unplayed

    @property
    def n_unfinished(self) -> int:
        """The number of listed trials that have not ended."""
        return max(0, self.n_episodes * self.n_listed_seeds - len(self.rows))


def benchmark_of(run: Run) -> dict[str, Any]:
    """What a run's protocol says of its benchmark. It is empty for a plain run."""
    return (run.protocol or {}).get("benchmark") or {}


def cut(run: Run) -> list[Part]:
    """A part for each task that a run lists, or has played."""
    run = _without_taskless_errors(run)
    listed: Counter[Stratum] = Counter()
    for stratum, count in _listed_episodes(run).items():
        listed[_named(run, stratum)] += count
    rows_by_task: dict[Stratum, list[Row]] = {named: [] for named in listed}
    for row in run.rows:
        rows_by_task.setdefault(_named(run, Stratum.of(row.groups)), []).append(row)

    n_of_unknown_task = max(0, len(run.episode_indices) - listed.total())
    parts = []
    for named, rows in rows_by_task.items():
        part = Part(
            run=run,
            stratum=_without_instruction(named),
            title=named.task or named.suite or "",
            rows=tuple(rows),
            n_unplayed=max(0, listed[named] - _count_episodes(rows)) + n_of_unknown_task,
            is_unplayed_a_bound=n_of_unknown_task > 0 and (named.suite is not None or len(rows_by_task) > 1),
            rules=_rules(run.protocol, named),
        )
        parts.append(part)
    return parts


def _listed_episodes(run: Run) -> Mapping[Stratum, int]:
    """The number of episodes in each task. Only a benchmark's protocol has it for those that have not ended."""
    described = (row for _, row in sorted(run.episodes.items()))
    return listed_episodes(run.protocol) or Counter(Stratum.of(row.groups) for row in described)


def _count_episodes(rows: Sequence[Row]) -> int:
    return len({row.episode_index for row in rows})


def _without_taskless_errors(run: Run) -> Run:
    """An episode that could not be read has no task. In a run of several, its trials then count as unfinished."""
    has_tasks = any(TASK in row.groups for row in run.rows)
    kept = tuple(row for row in run.rows if row.success is not None or TASK in row.groups)
    if run.protocol is None or not has_tasks or len(kept) == len(run.rows):
        return run
    note = f"{len(run.rows) - len(kept)} errors name no task, and are shown as unfinished trials."
    return replace(run, rows=kept, notes=(*run.notes, note))


def _named(run: Run, stratum: Stratum) -> Stratum:
    """An episode's suite and task, under the names that they would have in a run of several tasks."""
    if run.protocol is None:
        return UNNAMED if stratum == Stratum() else stratum
    if "tasks" in run.protocol:
        return stratum

    name = _task_name(run, run.protocol)
    if stratum.task is None:
        return Stratum(stratum.suite, name)
    suite = re.sub(":[0-9]+$", "", name)  # As in libero_goal:3, which is one task of a suite.
    return Stratum(stratum.suite or suite, f"{suite} {stratum.task}")


def _task_name(run: Run, protocol: Mapping[str, Any]) -> str:
    """The name of the one task or suite that a run has played."""
    benchmark = benchmark_of(run)
    if benchmark:
        whole, _, part = str(benchmark["name"]).partition("/")
        return part or whole

    for option in _SOURCE_OPTIONS:
        if run.settings.get(option):
            return Path(run.settings[option]).name
    world = protocol.get("world") or {}
    return str(run.settings.get("task") or world.get("id") or world.get("name") or UNNAMED.task)


def _without_instruction(stratum: Stratum) -> Stratum:
    match = _NUMBERED_TASK.fullmatch(stratum.task or "")
    if stratum.suite is None or match is None:
        return stratum
    return Stratum(stratum.suite, match["number"])


def _rules(protocol: Mapping[str, Any] | None, stratum: Stratum) -> dict[str, Any] | None:
    if protocol is None:
        return None
    if "tasks" not in protocol:
        return {key: value for key, value in protocol.items() if key not in ("episodes", "benchmark")}

    # A task is an entry of the protocol, or has the name of one before its own.
    entries = [name for name in protocol["tasks"] if f"{stratum.task} ".startswith(f"{name} ")]
    if not entries:
        return None
    return dict(protocol["tasks"][max(entries, key=len)])
