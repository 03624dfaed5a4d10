"""A comparison in the terminal."""

from rich.console import Console

from robotrial.comparison.model import Comparison


def print_comparison(comparison: Comparison, console: Console) -> None:
    raise NotImplementedError
