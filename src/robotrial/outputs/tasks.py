"""Printing the benchmarks in the terminal: a list of all, or the whole protocol of some."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from robotrial.results.benchmarks import versioned_name

_Described = Mapping[str, Any]
"""A benchmark or a variant, as `robotrial tasks --json` gives it."""


def print_list(benchmarks: Sequence[_Described], console: Console) -> None:
    """Print a row for each benchmark, and the command that installs each one that is missing."""
    table = Table(Column("--task", no_wrap=True), "Installed", "Variants, default first", "What it is", box=None)
    for benchmark in benchmarks:
        variants = [variant["name"] for variant in benchmark["variants"] if variant["name"]]
        cells = [benchmark["task"], "yes" if benchmark["installed"] else "no", ", ".join(variants), benchmark["about"]]
        table.add_row(*map(Text, cells))
    console.print(table)

    lines = [""]
    for benchmark in benchmarks:
        lines += _installation(benchmark)
    lines.append("robotrial tasks NAME gives a benchmark's tasks and protocol. Run a variant as --task NAME@VARIANT.")
    console.out("\n".join(lines), highlight=False)


def print_protocol(benchmark: _Described, console: Console) -> None:
    """Print the settings of each variant of a benchmark, with their sources."""
    lines = [benchmark["about"], f"File: {benchmark['file']}", *_installation(benchmark)]
    console.out("\n".join(filter(None, lines)), highlight=False)

    for variant in benchmark["variants"]:
        name = versioned_name(benchmark["task"], variant["name"], variant["version"])
        console.print(Text(f"\n{name}", style="bold"))
        if variant["about"]:
            console.print(Text(variant["about"]))

        shared = _shared_settings(list(variant["tasks"].values()))
        console.print(_settings_table({"average": variant["average"], **shared}, variant["sources"]))
        console.print(_task_table(variant["tasks"], shared))


def _installation(benchmark: _Described) -> list[str]:
    if benchmark["installed"] or not benchmark["install"]:
        return []
    return [f"To install {benchmark['task']}: {benchmark['install']}"]


def _shared_settings(tasks: Sequence[_Described]) -> dict[str, Any]:
    """The settings in which all tasks agree."""
    first, *others = tasks
    stated = {name: value for name, value in first.items() if value is not None}
    return {name: value for name, value in stated.items() if all(other.get(name) == value for other in others)}


def _settings_table(settings: _Described, sources: Mapping[str, str]) -> Table:
    table = Table(Column("Setting", no_wrap=True), _folding("Value"), _folding("Source"), box=None)
    for name in {**settings, **sources}:
        table.add_row(Text(name), Text(str(settings.get(name, ""))), Text(sources.get(name, "")))
    return table


def _task_table(tasks: Mapping[str, _Described], shared: _Described) -> Table:
    table = Table(_folding("Task"), _folding("Own settings"), box=None)
    for name, settings in tasks.items():
        own = [f"{key} {value}" for key, value in settings.items() if key not in shared and value not in (None, name)]
        table.add_row(Text(name), Text(", ".join(own)))
    return table


def _folding(header: str) -> Column:
    return Column(header, overflow="fold")
