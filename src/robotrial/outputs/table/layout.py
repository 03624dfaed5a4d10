"""What a printed table says, and where. Markdown and LaTeX only add their markup."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from robotrial.comparison.table.agreement import MOST_POLICIES_FOR_ALL_ORDERS
from robotrial.comparison.table.model import AVERAGE, Cell, Column, RealRate, Table
from robotrial.comparison.words import p_text
from robotrial.results.statistics import Rate

MOST_COLUMNS = 7
"""A table with more columns than this, and than it has policies, is turned so that its columns become rows."""
NO_RATE = "\N{EN DASH}"


@dataclass(frozen=True)
class Figure:
    """The content of one place in a printed table."""

    value: str
    interval: str = ""
    remarks: tuple[str, ...] = ()
    bold: bool = False


@dataclass(frozen=True)
class Line:
    """One row of a printed table."""

    name: str
    figures: list[Figure]
    is_average: bool = False


@dataclass(frozen=True)
class Grid:
    """A printed table."""

    caption: str
    corner: str
    """The heading of the rows' names."""
    headings: list[str]
    lines: list[Line]
    notes: tuple[str, ...] = ()


def grids(table: Table) -> list[Grid]:
    """The table of success rates, and after it those of the real results, if there are any."""
    if not table.real:
        return [_success_grid(table)]
    return [_success_grid(table), _real_grid(table), _agreement_grid(table)]


def _success_grid(table: Table) -> Grid:
    common_n = _common_n(table)
    figures = {}
    for (policy, column), cell in table.cells.items():
        figures[policy, column] = _cell_figure(cell, shows_n=column not in common_n)

    sentences = ["Success rate in %, with its 95% interval.", *_n_sentence(common_n), table.protocol]
    if any(cell.bold for cell in table.cells.values()):
        sentences.append(
            "Bold marks the best of each suite, task or average, and all that are not separated from it "
            "(two-sided tests at 5%, with Holm's correction for all pairs)."
        )
    notes = (*_explanations(table), *table.notes)
    return _arranged(" ".join(sentences), figures, list(table.policies), list(table.columns), notes)


def _arranged(
    caption: str,
    figures: dict[tuple[str, Column], Figure],
    policies: list[str],
    columns: list[Column],
    notes: tuple[str, ...] = (),
) -> Grid:
    absent = Figure(NO_RATE, remarks=("not run",))
    lines = []
    if len(columns) <= max(MOST_COLUMNS, len(policies)):
        for policy in policies:
            lines.append(Line(policy, [figures.get((policy, column), absent) for column in columns]))
        return Grid(caption, "Policy", [column.name for column in columns], lines, notes)

    for column in columns:
        line_figures = [figures.get((policy, column), absent) for policy in policies]
        lines.append(Line(column.name, line_figures, is_average=column == AVERAGE))
    return Grid(caption, _kind_of(columns), policies, lines, notes)


def _kind_of(columns: list[Column]) -> str:
    if any(column.kind == "suite" for column in columns):
        return "Suite"
    return "Task"


def _common_n(table: Table) -> dict[Column, int]:
    """The n of each column, if the caption can give them all in one sentence. Else it is empty."""
    sizes: dict[Column, int] = {}
    for (_, column), cell in table.cells.items():
        if cell.success.rate is not None and sizes.setdefault(column, cell.success.n) != cell.success.n:
            return {}
    if len({n for column, n in sizes.items() if column != AVERAGE}) > 1:
        return {}
    return sizes


def _n_sentence(common_n: dict[Column, int]) -> Iterator[str]:
    cell_n = next((n for column, n in common_n.items() if column != AVERAGE), None)
    if cell_n is None:
        return
    if AVERAGE in common_n:
        yield f"n = {cell_n:,} in each cell, and {common_n[AVERAGE]:,} in the average."
    else:
        yield f"n = {cell_n:,} in each cell."


def _cell_figure(cell: Cell, shows_n: bool) -> Figure:
    remarks = []
    if cell.success.rate is None and cell.n_tasks > 1:
        remarks.append(f"{cell.n_scored_tasks} of {cell.n_tasks} tasks")
    elif shows_n or cell.success.rate is None:
        remarks.append(f"n = {cell.success.n:,}")
    if cell.n_errors:
        remarks.append("1 error" if cell.n_errors == 1 else f"{cell.n_errors:,} errors")
    if cell.n_unfinished:
        bound = "up to " if cell.is_unfinished_a_bound else ""
        remarks.append(f"{bound}{cell.n_unfinished:,} unfinished")
    if cell.n_in_doubt:
        remarks.append(f"{cell.n_in_doubt:,} in doubt")
    if cell.withheld:
        remarks.append("undecided")
    return _rate_figure(cell.success, tuple(remarks), cell.bold)


def _rate_figure(success: Rate, remarks: tuple[str, ...], bold: bool = False) -> Figure:
    if success.rate is None or success.ci95 is None:
        return Figure(NO_RATE, remarks=remarks)
    low, high = success.ci95
    return Figure(_percent(success.rate), f"[{_percent(low)}, {_percent(high)}]", remarks, bold)


def _percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def _explanations(table: Table) -> Iterator[str]:
    """The meaning of each kind of remark that the cells have, and of bold that is everywhere."""
    cells = table.cells.values()
    if any(cell.n_errors for cell in cells):
        yield "Trials that ended in an error have no score, and are left out of the rates and of n."
    if any(cell.n_unfinished for cell in cells):
        yield "Unfinished trials are left out. Short trials finish first, so these rates are likely to be biased."
    if any(cell.n_in_doubt for cell in cells):
        yield "A score in doubt had a second chance, and its policy or world is not known to repeat. It is counted."
    if any(cell.success.rate is None and cell.n_tasks > 1 for cell in cells):
        yield "A suite or an average has no rate unless each of its tasks has a scored trial."
    rated = [cell for (_, column), cell in table.cells.items() if column != AVERAGE and cell.success.rate is not None]
    if rated and all(cell.bold for cell in rated):
        yield "No suite or task separates a policy from the best. That may be for lack of trials."
    if any(cell.withheld for cell in cells):
        yield "Undecided: the trials without a trustworthy score could undo the separation from the best."


def _real_grid(table: Table) -> Grid:
    figures = {place: _real_figure(real) for place, real in table.real.items()}
    with_results = {policy for policy, _ in figures}
    policies = [policy for policy in table.policies if policy in with_results]
    real_columns = {column for _, column in figures}
    columns = [column for column in table.columns if column in real_columns]
    caption = "Success rate on the real robot in %, with its 95% interval where the number of trials is known."
    return _arranged(caption, figures, policies, columns)


def _real_figure(real: RealRate) -> Figure:
    if real.counted is None:
        return Figure(_percent(real.rate), remarks=("n unknown",))
    return _rate_figure(real.counted, (f"n = {real.counted.n:,}",))


def _agreement_grid(table: Table) -> Grid:
    lines = []
    for column, agreement in table.agreement.items():
        spearman_p = NO_RATE if agreement.spearman_p is None else p_text(agreement.spearman_p)
        values = [
            str(agreement.n_policies),
            _decimals(agreement.mmrv),
            _decimals(agreement.mmrv_by_chance),
            _decimals(agreement.spearman),
            spearman_p,
            _decimals(agreement.pearson),
        ]
        lines.append(Line(column.name, [Figure(value) for value in values], is_average=column == AVERAGE))

    caption = (
        "How well the simulation ranks the policies that also have real results. MMRV is the mean maximum rank "
        "violation, from 0 (the real order) to 1. By chance is its mean over random rankings. p is the share of random "
        "rankings that reach this Spearman's rank correlation, without correction for the number of rows."
    )
    headings = ["Policies", "MMRV", "By chance", "Spearman", "p", "Pearson"]
    return Grid(caption, _kind_of(list(table.agreement)), headings, lines, tuple(_agreement_notes(table)))


def _agreement_notes(table: Table) -> Iterator[str]:
    yield (
        "These figures take each rate as exact. Where the intervals of two policies overlap, their order may be "
        "chance, in the simulation and on the robot alike. They hold for these policies, and may not for others."
    )
    fewest = min(agreement.n_policies for agreement in table.agreement.values())
    if fewest <= MOST_POLICIES_FOR_ALL_ORDERS:
        yield f"With {fewest} policies, one in {math.factorial(fewest):,} random rankings is perfect."
    if any(agreement.spearman is None for agreement in table.agreement.values()):
        yield "There is no correlation where all simulated rates are equal, or all real ones."


def _decimals(value: float | None) -> str:
    if value is None:
        return NO_RATE
    return f"{value:z.3f}"
