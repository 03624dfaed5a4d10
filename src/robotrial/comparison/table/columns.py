"""The columns of a table, and the place in them of results whose harness names the tasks in its own way."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.comparison.table.model import AVERAGE, By, Column
from robotrial.comparison.table.parts import UNNAMED, Part, benchmark_of
from robotrial.comparison.table.policies import Policy
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import Average, Stratum


def spelling(name: str) -> str:
    """A name without what differs between two spellings of it, such as `LIBERO-Goal` and `libero_goal`."""
    plain = unicodedata.normalize("NFKC", name)
    return re.sub(r"[\s_-]+", " ", plain).strip().casefold()


def names_of(part: Part) -> Iterator[str]:
    """The spellings of a part's task: with its number, with its instruction, with both, and as its key."""
    if part.stratum.task is None:
        return
    instruction = part.title.removeprefix(f"{part.stratum.task}: ")
    yield from map(spelling, (part.stratum.task, part.title, instruction))
    yield from _keys_of(part)


def _keys_of(part: Part) -> list[str]:
    """The spelling of the name that every harness can give the task, whatever it calls the suite, if there is one."""
    return [spelling(row.task_key) for row in part.rows[:1] if row.task_key]


def with_common_tasks(policies: Sequence[Policy]) -> list[Policy]:
    """The policies, with each result of another harness under the suite or task that robotrial's runs call it.

    Raises:
        InputError: If results name no task, and the table has several.
    """
    parts = [part for policy in policies for part in policy.parts]
    named = [part for part in parts if part.stratum != UNNAMED]
    named.sort(key=lambda part: (part.rules is None, part.stratum.suite is None))

    placed = []
    for policy in policies:
        own_parts = [_placed(part, policy, named) for part in policy.parts]
        if len({part.stratum for part in own_parts}) < len(own_parts):
            raise InputError(f"{policy.name} has one task under two spellings. Spell it in one way, or leave one out.")
        placed.append(replace(policy, parts=tuple(own_parts)))
    return placed


def _placed(part: Part, policy: Policy, named: Sequence[Part]) -> Part:
    if part.run.protocol is not None or not named:
        return part
    if part.stratum == UNNAMED:
        return _in_only_column(part, named)

    suite, task = part.stratum
    is_alone_in_group = sum(1 for other in policy.parts if other.group == part.group) == 1
    names = set(names_of(part))
    keys = set(_keys_of(part))
    for other in named:
        is_same_group = spelling(other.group) == spelling(part.group)
        own_names = names if suite is None or is_same_group else keys
        if not own_names.isdisjoint(names_of(other)):
            return replace(part, stratum=other.stratum, title=other.title)
        if is_same_group and other.stratum.suite is None and is_alone_in_group:  # A suite of one task.
            return replace(part, stratum=other.stratum, title=other.title)
        if is_same_group and other.stratum.suite is not None and None in (suite, task):
            return replace(part, stratum=Stratum(other.group, None), title=other.group)

    same_suite = next(other.group for other in named if spelling(other.group) == spelling(part.group))
    return replace(part, stratum=Stratum(same_suite, task))


def _in_only_column(part: Part, named: Sequence[Part]) -> Part:
    first = named[0]
    if all(other.stratum == first.stratum for other in named):
        return replace(part, stratum=first.stratum, title=first.title)
    if all(other.group == first.group for other in named):
        return replace(part, stratum=Stratum(first.group, None), title=first.group)
    raise InputError(f"{part.run.name} names no task, and the table has several. Give its file a column named task.")


def make_columns(parts: Sequence[Part], by: By | None) -> dict[Column, set[Stratum]]:
    """The columns in their order, each with the tasks that it covers.

    Args:
        parts: The parts of all runs.
        by: Unset: by suite if there are several, or if some results are known only for a whole suite.

    Raises:
        InputError: If the table is to be by task, and only some policies have results by task.
    """
    with_tasks = {part.stratum.suite for part in parts if part.stratum.task is not None}
    coarse = next((part for part in parts if part.stratum.task is None and part.stratum.suite in with_tasks), None)
    if by == "task" and coarse is not None:
        raise InputError(f"{coarse.run.name} has one result for all of {coarse.title}. Use --by suite.")
    known_first = sorted(parts, key=lambda part: part.rules is None)
    groups = list(dict.fromkeys(part.group for part in known_first))
    is_by_suite = by == "suite" or (by is None and (len(groups) > 1 or coarse is not None))

    titles: dict[Stratum, str] = {}
    for part in sorted(known_first, key=lambda part: (groups.index(part.group), _number_of(part))):
        titles[part.stratum] = max(titles.get(part.stratum, ""), part.title, key=len)

    columns: dict[Column, set[Stratum]] = {}
    for stratum, title in titles.items():
        column = Column("task", title, stratum.suite)
        if stratum.suite is not None and (is_by_suite or stratum.task is None):
            column = Column("suite", stratum.suite, stratum.suite)
        columns.setdefault(column, set()).add(stratum)
    if len(columns) > 1:
        columns[AVERAGE] = set(titles)
    return columns


def _number_of(part: Part) -> int:
    """The number of a task in its suite, or 0 if it has none."""
    match = re.fullmatch(f"{re.escape(part.group)} ([0-9]{{1,9}})", part.stratum.task or "")
    if match is None:
        return 0
    return int(match[1])


def choose_average(policies: Sequence[Policy]) -> Average:
    """How the runs' benchmark averages, or plain runs of one suite. Anything else counts its suites equally."""
    runs = [run for policy in policies for run in policy.runs]
    benchmarks = [benchmark for benchmark in map(benchmark_of, runs) if benchmark]
    families = {benchmark["name"].partition("/")[0] for benchmark in benchmarks}
    averages: set[Average] = {benchmark["average"] for benchmark in benchmarks}
    if len(families) == len(averages) == 1:
        return averages.pop()
    groups = {part.group for policy in policies for part in policy.parts}
    if not benchmarks and len(groups) == 1 and all(run.protocol is not None for run in runs):
        return "episodes"
    return "suites"
