"""The cells of a table: each policy's rate in each column, and all that is missing from it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from robotrial.comparison.model import Run
from robotrial.comparison.table.bold import Contender, standings
from robotrial.comparison.table.model import Cell, Column
from robotrial.comparison.table.parts import Part
from robotrial.comparison.table.policies import Policy
from robotrial.comparison.table.protocols import describe, describe_average
from robotrial.comparison.table.trials import Episodes
from robotrial.results.averaging import Average, Stratum


def make_cells(
    policies: Sequence[Policy], columns: Mapping[Column, set[Stratum]], average: Average, episodes: Episodes
) -> dict[tuple[str, Column], Cell]:
    """The cell of each policy in each column of which it has run a task."""
    cells = {}
    contenders: dict[Column, dict[str, Contender]] = defaultdict(dict)
    for column, strata in columns.items():
        parts_by_policy = {
            policy.name: [part for part in policy.parts if part.stratum in strata] for policy in policies
        }
        for name, parts in parts_by_policy.items():
            if not parts:
                continue
            seen = episodes.run_of(name, parts, average)
            n_tasks, n_scored_tasks = _count_tasks(parts, list(parts_by_policy.values()), average)
            cell = _cell(seen, parts, n_tasks, n_scored_tasks)
            cells[name, column] = cell
            if cell.success.rate is not None:
                contenders[column][name] = _contender(seen, parts, episodes)

    for place, standing in standings(contenders).items():
        cells[place] = replace(cells[place], bold=standing != "beaten", withheld=standing == "withheld")
    return cells


def _cell(seen: Run, parts: Sequence[Part], n_tasks: int, n_scored_tasks: int) -> Cell:
    success = seen.success
    if n_scored_tasks < n_tasks:
        success = replace(success, rate=None, ci95=None)
    protocol = describe({seen.name: parts})
    if len(parts) > 1:
        protocol += f" {describe_average(seen.average, parts)}"

    n_unfinished, is_bound = _count_unfinished(parts)
    return Cell(
        success=success,
        n_tasks=n_tasks,
        n_scored_tasks=n_scored_tasks,
        n_errors=seen.n_errors,
        n_in_doubt=seen.n_in_doubt,
        n_unfinished=n_unfinished,
        is_unfinished_a_bound=is_bound,
        protocol=protocol,
    )


def _count_unfinished(parts: Sequence[Part]) -> tuple[int, bool]:
    """The number of unfinished trials, and whether it is only an upper bound."""
    parts_by_run = defaultdict(list)
    for part in parts:
        parts_by_run[id(part.run)].append(part)

    total = 0
    is_bound = False
    for own in parts_by_run.values():
        run = own[0].run
        total += min(run.n_unfinished, sum(part.n_unfinished for part in own))
        is_whole_run = len(own) > 1 and sum(len(part.rows) for part in own) == len(run.rows)
        is_bound |= own[0].is_unplayed_a_bound and not is_whole_run
    return total, is_bound


def _count_tasks(parts: Sequence[Part], all_parts: Sequence[Sequence[Part]], average: Average) -> tuple[int, int]:
    """How many tasks a column has, and in how many of them these parts have a scored trial."""
    own_tasks = _tasks_by_group(parts)
    sizes: Counter[str] = Counter()
    joined_tasks = defaultdict(set, _tasks_by_group(parts))
    for other_parts in all_parts:
        for group, tasks in _tasks_by_group(other_parts).items():
            # Another harness may have other names for all tasks of a suite. Then only their number tells.
            is_named_alike = tasks & joined_tasks[group] or _are_known([*parts, *other_parts])
            if is_named_alike:
                joined_tasks[group] |= tasks
            sizes[group] = max(sizes[group], len(tasks), len(joined_tasks[group]))

    n_scored = 0
    for part in parts:
        if not any(row.success is not None for row in part.rows):
            continue
        # One result for a whole suite stands for all its tasks, unless it would weigh as only one of them.
        is_whole_suite = part.stratum.task is None and (average != "tasks" or len(own_tasks) == 1)
        n_scored += sizes[part.group] if is_whole_suite else 1
    return sizes.total(), n_scored


def _are_known(parts: Sequence[Part]) -> bool:
    return all(part.rules is not None for part in parts)


def _tasks_by_group(parts: Sequence[Part]) -> dict[str, set[Stratum]]:
    tasks = defaultdict(set)
    for part in parts:
        tasks[part.group].add(part.stratum)
    return tasks


def _contender(seen: Run, parts: Sequence[Part], episodes: Episodes) -> Contender:
    worst = seen
    best = seen
    if seen.n_untrusted:
        worst = episodes.run_of(seen.name, parts, seen.average, stand_in=False)
        best = episodes.run_of(seen.name, parts, seen.average, stand_in=True)
    return Contender(seen, worst, best)
