"""Printing the result of a stress test in the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from robotrial.comparison.regions.model import Search
from robotrial.comparison.robustness.model import AxisResult, PolicyResult, StressResult
from robotrial.comparison.words import p_text
from robotrial.outputs.report.run import FILE_NAME
from robotrial.outputs.stress import cells

_MOST_AXES_WITH_LEVELS = 3
"""With more axes, their levels are left to the page."""
_BAR_CHARACTERS = 10
_WIDEST_NAME = 24
_STYLES = {"fragile": "red", "undecided": "yellow", "no_loss_shown": "", "not_reached": "dim"}


def print_stress(result: StressResult, console: Console) -> None:
    """Print each policy's ranking of the axes, their comparison, any region of failures, and last the verdict."""

    def print_lines(*lines: str, style: str = "") -> None:
        for line in lines:
            console.print(Text(line, style=style), soft_wrap=True)

    shows_levels = len(result.axes) <= _MOST_AXES_WITH_LEVELS
    for policy in result.policies:
        print_lines(f"{policy.name}, plain: {policy.plain}", style="bold")
        if shows_levels:
            for axis in policy.axes:
                console.print(_levels_table(axis), "")
        if policy.axes:
            console.print(_ranking_table(policy))
        console.print()

    if result.comparison:
        console.print(_comparison_table(result), "")
    if result.axes:
        print_lines(cells.RANKING_CAPTION, style="dim")
        if shows_levels:
            print_lines(cells.levels_caption(result), style="dim")
        console.print()

    for policy in result.policies:
        if policy.search is not None:
            whose = f"{policy.name}: " if len(result.policies) > 1 else ""
            print_lines(whose + policy.search.sentence, style="bold")
            print_lines(*_search_lines(policy.search), "")

    if result.background:
        print_lines(f"In all runs: --vary {result.background}")
    print_lines(f"Report: {result.folder / FILE_NAME}")
    for warning in result.warnings:
        console.print(Text.assemble(("Warning: ", "yellow"), warning), soft_wrap=True)
    if result.axes:
        print_lines(result.verdict, style="bold")


def _ranking_table(policy: PolicyResult) -> Table:
    table = Table(
        _name_column("Axis"),
        Column("Mean loss", justify="right", no_wrap=True),
        Column("", no_wrap=True),
        Column("Finding", overflow="fold"),
        box=None,
        collapse_padding=True,
    )
    for axis in policy.axes:
        bar = "#" * round(_BAR_CHARACTERS * (axis.mean_loss or 0))
        table.add_row(Text(axis.name), cells.mean_loss(axis), bar, Text(axis.summary), style=_STYLES[axis.verdict])
    return table


def _levels_table(axis: AxisResult) -> Table:
    _, *number_headings, _ = cells.LEVEL_HEADINGS
    numbers = [Column(heading, justify="right", no_wrap=True) for heading in number_headings]
    table = Table(_name_column(axis.name), *numbers, Column("", overflow="fold"), box=None, collapse_padding=True)
    for level in axis.levels:
        table.add_row(*map(Text, cells.level_cells(axis, level)))
    return table


def _comparison_table(result: StressResult) -> Table:
    p_column = Column("p", justify="right", no_wrap=True)
    table = Table(_name_column("Axis"), p_column, Column("Which is more robust", overflow="fold"), box=None)
    for entry in result.comparison:
        style = "" if entry.verdict == "not_separated" else "bold"
        table.add_row(Text(entry.axis), p_text(entry.p_value), Text(entry.summary), style=style)
    return table


def _name_column(heading: str) -> Column:
    return Column(Text(heading), overflow="fold", max_width=_WIDEST_NAME)


def _search_lines(search: Search) -> Iterator[str]:
    for line in search.details:
        yield f"  {line}"
    for name, command in search.commands.items():
        yield f"  {cells.command_title(name)}:"
        yield f"    {command}"
