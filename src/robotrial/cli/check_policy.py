"""`robotrial check-policy`: find what would spoil a long run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

import robotrial
from robotrial.cli.run_flags import parse_run
from robotrial.runner.config import RunConfig

if TYPE_CHECKING:
    from robotrial.workflows.check_policy.findings import PolicyCheck

_COLOURS = {"passed": "green", "warning": "yellow", "fault": "red", "skipped": "dim", "cut": "yellow"}


@dataclass(frozen=True)
class Arguments:
    """Find what would spoil the run that these flags describe: wrong actions, leaks, ignored inputs. Status 1 if so.

    The beginnings of three trials are played, and their requests are then sent again with one thing changed.
    Nothing is written to --output-dir.
    """

    config: Path | None = None
    """A TOML file of these options, as in num-episodes = 20, or the name of a shipped one. Flags override it."""
    budget_s: float = 50.0
    """How long the command may take. Checks that need longer are cut. After a slow start, they still get half."""
    pictures_dir: Path | None = None
    """The folder for the pictures as the model gets them. Unset: a new folder under runs/."""


def main(arguments: Sequence[str]) -> int:
    """Run the checks and print their table. Returns 1 if any has found a fault."""
    parsed, config = parse_run("check-policy", Arguments, arguments, RunConfig())
    result = robotrial.check_policy(config, budget_s=parsed.budget_s, pictures_dir=parsed.pictures_dir)
    _print(result)
    return 0 if result.ok else 1


def _print(result: "PolicyCheck") -> None:
    table = Table("Check", "Result", "Finding", box=None, pad_edge=False)
    table.columns[2].overflow = "fold"
    for name, finding in result.findings.items():
        table.add_row(name, Text(finding.status, _COLOURS[finding.status]), Text(finding.text))
    Console().print(table)

    for note in result.notes:
        print(f"Note: {note}")
    if result.pictures:
        names = ", ".join(path.name for path in result.pictures)
        print(f"The pictures as the model gets them are in {result.pictures[0].parent}: {names}")

    summary = f"Faults: {len(result.faults)}. Warnings: {len(result.warnings)}."
    cut = result.with_status("cut")
    if cut:
        summary += f" Cut for lack of time: {', '.join(cut)}."
    print(summary)
