"""Turning the results of vla-eval into a run."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robotrial.comparison.harnesses.documents import first_notes, rate_mismatch
from robotrial.comparison.harnesses.vla_eval_files import Episode, Result, Task
from robotrial.comparison.matching import LIBERO_START, VLA_EVAL
from robotrial.comparison.records import MAX_TRIALS
from robotrial.comparison.rows import make_row
from robotrial.comparison.runs import Row, Run
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import SUITE, TASK

_LIBERO = "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark"
"""In this benchmark, an episode's number is that of the task's official start state."""
_EPISODE_NUMBER = re.compile(r"(?:.*_ep)?([0-9]{1,12})", re.DOTALL)
_SEVERAL_BENCHMARKS = "vla-eval gives no rate over several benchmarks. This one is the mean of their means over tasks."


@dataclass(frozen=True)
class _Task:
    """One task of a benchmark."""

    suite: str
    name: str
    """A name that is unique in the run."""
    identity: str
    """All that decides its scenes, apart from an episode's number."""
    libero_task: str | None
    """As in `libero_goal 3`."""


def make_run(results: Sequence[Result], path: Path) -> Run | None:
    """The run of these benchmarks, which come from the file or folder `path`. `None` if there are none.

    Raises:
        InputError: If the results hold no episodes, or one that cannot be read.
    """
    if not results:
        return None
    folder = path if path.is_dir() else path.parent
    scenes: dict[tuple[_Task, int], int] = {}
    rows: list[Row] = []
    unplayed: list[Row] = []
    notes: list[str] = []
    conditions = {}
    shared_names = _shared_task_names(results)
    for result, suite in zip(results, _suite_names(results), strict=True):
        benchmark = _Benchmark(result, suite, shared_names, scenes)
        try:
            own_rows = benchmark.rows()
            unplayed += benchmark.unplayed()
        except InputError as error:
            raise InputError(f"{path}, {result.benchmark}: {error}") from error
        rows += own_rows
        notes += benchmark.notes(own_rows)
        conditions[suite] = {"max_steps": result.config.max_steps, "mode": result.mode, **result.params}
    if not rows:
        raise InputError(f"{path} holds no trials. Check that it is the right file.")
    if len(results) > 1:
        notes.append(_SEVERAL_BENCHMARKS)

    return Run(
        name=_name_of(path),
        folder=folder,
        rows=tuple(sorted(rows, key=lambda row: row.episode_index)),
        episode_indices=tuple(scenes.values()),
        n_trials=len(rows) + len(unplayed),
        notes=tuple(notes),
        average="suites" if len(results) > 1 else "episodes",
        unplayed=tuple(unplayed),
        conditions=conditions,
    )


def _name_of(path: Path) -> str:
    """A file that vla-eval has named says nothing about the policy, so it goes by its folder."""
    if path.is_dir():
        return path.resolve().name
    if path.stem.endswith("_aggregate") or path.stem.startswith("recording-"):
        return path.parent.resolve().name
    return path.stem


def _suite_names(results: Sequence[Result]) -> list[str]:
    """Each benchmark's argument `suite`, or its name where that is missing or does not tell the benchmarks apart."""
    suites = [str(result.params.get("suite") or result.benchmark) for result in results]
    if len(set(suites)) < len(suites):
        return [result.benchmark for result in results]
    return suites


def _shared_task_names(results: Sequence[Result]) -> set[str]:
    uses = Counter(name for result in results for name in {task.task for task in result.tasks})
    return {name for name, count in uses.items() if count > 1}


class _Benchmark:
    """Makes the rows of one benchmark.

    An episode that is listed twice is one scene with two trials. That happens in throughput mode, and where an early
    file has two tasks of one name.
    """

    def __init__(
        self, result: Result, suite: str, shared_names: set[str], scenes: dict[tuple[_Task, int], int]
    ) -> None:
        """Take a benchmark's result.

        Args:
            result: The result.
            suite: The name under which the run lists it.
            shared_names: The names that tasks of several of the run's benchmarks have.
            scenes: The index of each task and episode number of the run. The benchmark adds its own.
        """
        self._result = result
        self._suite = suite
        self._shared_names = shared_names
        self._scenes = scenes
        self._played: dict[_Task, set[int]] = defaultdict(set)
        self._rate_mismatches: list[str] = []

        places: dict[str, set[int]] = defaultdict(set)
        for task in result.tasks:
            places[task.task].update(episode.task_idx or 0 for episode in task.episodes)
        self._places_by_name = {name: sorted(own_places) for name, own_places in places.items()}

    def rows(self) -> list[Row]:
        """A row for each listed episode. The indices follow the tasks' names and the episodes' numbers."""
        # Shards each list a part of a task, so all scenes are numbered first.
        starts = [(self._task(task.task, each), _number(each)) for task in self._result.tasks for each in task.episodes]
        for task_of_start, number in sorted(starts, key=lambda start: (start[0].name, start[1])):
            self._scenes.setdefault((task_of_start, number), len(self._scenes))

        rows = []
        for task in self._result.tasks:
            own_rows = [self._played_row(task, episode) for episode in task.episodes]
            stated = task.success_rate if task.mean_success is None else task.mean_success
            self._rate_mismatches += rate_mismatch(f"success in {task.task}", stated, own_rows)
            rows += own_rows
        return rows

    def unplayed(self) -> list[Row]:
        """A row without an outcome for each episode that a partial result lacks in the tasks that it has begun."""
        n_listed = self._result.config.episodes_per_task or 0
        if not self._result.partial:
            return []
        if n_listed * len(self._played) > MAX_TRIALS:
            raise InputError(f"it lists more than {MAX_TRIALS:,} episodes. Check that it is the right file.")

        rows = []
        for task, numbers in self._played.items():
            rows += [self._row(task, number, {"success": None}) for number in range(n_listed) if number not in numbers]
        return rows

    def notes(self, rows: Sequence[Row]) -> Iterator[str]:
        """Where the rate of these rows is not the one that vla-eval prints, and whether the result is partial."""
        result = self._result
        stated = result.overall_success_rate if result.mean_success is None else result.mean_success
        yield from first_notes([*rate_mismatch(f"success in {self._suite}", stated, rows), *self._rate_mismatches])

        n_errors = sum(1 for row in rows if row.success is None)
        if n_errors:
            successes = sum(1 for row in rows if row.success)
            printed = successes / len(rows) if stated is None else stated
            yield (
                f"In {self._suite}, vla-eval prints {printed:.1%}. It counts errors as failures, and here "
                f"{n_errors} of {len(rows)} episodes are left out as errors."
            )
        if result.partial:
            yield f"The result of {self._suite} is partial: it was cut short, or lacks shards. It may lack whole tasks."

    def _played_row(self, listed_task: Task, episode: Episode) -> Row:
        task = self._task(listed_task.task, episode)
        number = _number(episode)
        self._played[task].add(number)
        return self._row(task, number, {"success": episode.outcome, "failure_reason": episode.failure_reason})

    def _row(self, task: _Task, number: int, outcome: dict[str, Any]) -> Row:
        index = self._scenes.setdefault((task, number), len(self._scenes))
        keys = {VLA_EVAL: f"{task.identity} {number}"}
        if task.libero_task is not None:
            keys[LIBERO_START] = f"{task.libero_task} {number}"
        record = {**outcome, "groups": {SUITE: task.suite, TASK: task.name}}
        row = make_row(record, Path(), index)
        return replace(row, numbered=False, scene_keys=keys, task_key=task.libero_task)

    def _task(self, stated_name: str, episode: Episode) -> _Task:
        name = stated_name
        namesakes_before = self._places_by_name[stated_name].index(episode.task_idx or 0)
        if namesakes_before:
            name = f"{name} ({namesakes_before + 1})"
        if stated_name in self._shared_names:
            name = f"{self._suite}: {name}"

        params = self._result.params
        seeds = {key: value for key, value in params.items() if "seed" in key}
        identity = json.dumps([self._result.config.benchmark, params.get("suite"), seeds, name], sort_keys=True)
        if self._result.config.benchmark != _LIBERO or episode.task_id is None or "suite" not in params:
            return _Task(self._suite, name, identity, libero_task=None)

        libero_task = f"{params['suite']} {episode.task_id}"
        return _Task(self._suite, f"{self._suite} {episode.task_id}: {stated_name}", identity, libero_task)


def _number(episode: Episode) -> int:
    """The number from which the benchmark made an episode's scene."""
    if episode.episode_idx is not None:
        return episode.episode_idx
    match = _EPISODE_NUMBER.fullmatch(str(episode.episode_id))
    if match is None:
        raise InputError(f"an episode_id is {str(episode.episode_id)[:40]!r}. It takes a number, as in 3 or lift_ep3.")
    return int(match[1])
