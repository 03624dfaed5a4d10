"""Adding a real robot's results to a table, and how well the simulation ranks the policies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from robotrial.comparison.table.agreement import agreement
from robotrial.comparison.table.columns import names_of, spelling
from robotrial.comparison.table.model import Agreement, Column, RealRate, Table
from robotrial.comparison.table.parts import Part
from robotrial.comparison.table.real_files import RealResult, read_real_results
from robotrial.comparison.words import some_of
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import Average, AveragedTally, Stratum, stratum_weights

_NAMES_OF_ALL = ("", "average", "avg", "avg.", "mean", "overall", "all", "total")
"""What a file may call a result for all tasks together."""

_Tasks = frozenset[Stratum]
"""The simulated tasks that a real result stands for."""


def with_real_results(
    table: Table,
    paths: Sequence[str | Path],
    parts: Sequence[Part],
    columns: Mapping[Column, set[Stratum]],
    average: Average,
) -> Table:
    """The table with the real results in these files. Policies, suites and tasks are matched by name.

    Raises:
        InputError: If a result is given twice, or no column has two policies with both kinds of rate.
    """
    results = [result for path in paths for result in read_real_results(Path(path).expanduser())]
    matched, unmatched = _match(results, table.policies, parts)

    real = {}
    for column, tasks in columns.items():
        for policy, own_results in matched.items():
            rate = _rate_in(frozenset(tasks), own_results, average)
            if rate is not None:
                real[policy, column] = rate

    agreements = dict(_agreements(table, real))
    if not agreements:
        real_policies = list(dict.fromkeys(result.policy for result in results))
        real_tasks = list(dict.fromkeys(result.title or "no task" for result in results))
        raise InputError(
            "No column has both simulated and real rates of two policies. "
            f"The table has {some_of(table.policies)} in {some_of([column.name for column in columns])}. "
            f"--real has {some_of(real_policies)} in {some_of(real_tasks)}. "
            "Give them the same names, with --names or in the file, and check --by."
        )

    notes = list(table.notes)
    if unmatched:
        notes.append(f"The real results of {some_of(unmatched)} are left out, as the simulation has no such name.")
    n_errors = sum(result.n_errors for own_results in matched.values() for result in own_results.values())
    if n_errors:
        notes.append(f"{n_errors} of the real trials have no score, and are left out.")
    return replace(table, real=real, agreement=agreements, notes=tuple(notes))


def _match(
    results: Sequence[RealResult], policies: Sequence[str], parts: Sequence[Part]
) -> tuple[dict[str, dict[_Tasks, RealResult]], list[str]]:
    """The results by policy and tasks, and the names of the policies and tasks that the table lacks."""
    matched: dict[str, dict[_Tasks, RealResult]] = defaultdict(dict)
    unmatched: dict[str, None] = {}
    places = dict.fromkeys(result.place for result in results)
    tasks_by_place = {place: _tasks_of(place, parts) for place in places}

    for result in results:
        policy = _policy_of(result.policy, policies)
        tasks = tasks_by_place[result.place]
        if policy is None:
            unmatched[result.policy] = None
        elif not tasks:
            unmatched[result.title] = None
        elif tasks in matched[policy]:
            raise InputError(f"--real has two results of {policy} for {result.title or 'all tasks'}. Remove one.")
        else:
            matched[policy][tasks] = result
    return matched, list(unmatched)


def _policy_of(name: str, policies: Sequence[str]) -> str | None:
    if name in policies:
        return name
    alike = [policy for policy in policies if spelling(policy) == spelling(name)]
    return alike[0] if len(alike) == 1 else None


def _tasks_of(place: Stratum, parts: Sequence[Part]) -> _Tasks:
    """The one task, the suite or all the tasks that a real result names. It is empty if there is no such name."""
    name = spelling(place.task or place.suite or "")
    if place.suite is not None and place.task is not None:
        in_suite = [part for part in parts if spelling(part.group) == spelling(place.suite)]
        parts = in_suite or [part for part in parts if part.stratum.suite is None]

    tasks = frozenset(part.stratum for part in parts if name in names_of(part))
    if len(tasks) > 1:
        raise InputError(f"--real names {place.task}, which several suites have. Give the file a column named suite.")
    suite = frozenset(part.stratum for part in parts if spelling(part.group) == name)
    if not tasks and not suite and name in _NAMES_OF_ALL:
        return frozenset(part.stratum for part in parts)
    return tasks or suite


def _rate_in(tasks: _Tasks, results: Mapping[_Tasks, RealResult], average: Average) -> RealRate | None:
    """A policy's real rate in a column: its own result there, or else the average of results that cover it whole."""
    if tasks in results:
        return _averaged({Stratum(): results[tasks]}, average)

    tasks_by_suite = defaultdict(set)
    for task in tasks:
        tasks_by_suite[task.suite or task.task].add(task)

    covering = {}
    for suite in map(frozenset, tasks_by_suite.values()):
        if average == "suites" and suite in results:
            covering[min(suite, key=str)] = results[suite]  # As the suite's only task, it has the suite's weight.
        elif all(frozenset([task]) in results for task in suite):
            covering |= {task: results[frozenset([task])] for task in suite}
        else:
            return None
    return _averaged(covering, average)


def _averaged(results: Mapping[Stratum, RealResult], average: Average) -> RealRate:
    ordered = dict(sorted(results.items(), key=lambda item: str(item[0])))  # A set's order would vary the last bits.
    if not all(result.outcomes for result in ordered.values()):
        weights = stratum_weights(average, dict.fromkeys(ordered, 1))
        return RealRate(sum(weights[place] * result.rate for place, result in ordered.items()))

    tally = AveragedTally(average)
    for place, result in ordered.items():
        for scene, outcome in result.outcomes:
            tally.add(place, (place, scene), outcome)
    counted = tally.rate()
    return RealRate(counted.rate or 0.0, counted)


def _agreements(table: Table, real: Mapping[tuple[str, Column], RealRate]) -> Iterator[tuple[Column, Agreement]]:
    for column in table.columns:
        simulated_rates = []
        real_rates = []
        for policy in table.policies:
            cell = table.cells.get((policy, column))
            if cell is not None and cell.success.rate is not None and (policy, column) in real:
                simulated_rates.append(cell.success.rate)
                real_rates.append(real[policy, column].rate)
        if len(real_rates) > 1:
            yield column, agreement(simulated_rates, real_rates)
