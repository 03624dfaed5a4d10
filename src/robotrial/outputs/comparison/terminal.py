"""Printing a comparison in the terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from robotrial.comparison.model import Comparison
from robotrial.outputs.comparison.tables import tables


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Print the tables, then the warnings, and last the verdict."""
    for title, header, rows, notes in tables(comparison):
        columns = [Column(Text(heading), overflow="fold") for heading in header]
        table = Table(*columns, box=None)
        for row in rows:
            table.add_row(*map(Text, row))

        console.print(Text(title, style="bold"), table)
        for note in notes:
            console.print(Text(f" {note}"), soft_wrap=True)
        console.print()

    for warning in comparison.warnings:
        console.print(Text.assemble(("Warning: ", "yellow"), warning), soft_wrap=True)
    console.print(Text(comparison.verdict, style="bold"), soft_wrap=True)
