"""Printing a diagnosis in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from robotrial.comparison.arms import TITLES
from robotrial.comparison.blame import MEANINGS, Diagnosis
from robotrial.results.statistics import Rate


def print_diagnosis(diagnosis: Diagnosis, console: Console) -> None:
    """Print the success of each arm, each culprit's share of the failures, the warnings and the verdict."""
    console.print("", _arms_table(diagnosis), "")
    if any(share.n for share in diagnosis.shares.values()):
        console.print(_shares_table(diagnosis), "")

    for warning in diagnosis.warnings:
        console.print(Text.assemble(("Note: ", "yellow"), warning), soft_wrap=True)
    console.print(Text(diagnosis.verdict, style="bold"), soft_wrap=True)
    console.out(f"Report: {diagnosis.folder / 'report.html'}", highlight=False)


def _arms_table(diagnosis: Diagnosis) -> Table:
    table = Table("Arm", "Success", "95% interval", "Trials", "", box=None)
    for arm, run in diagnosis.runs.items():
        remark = ""
        if arm in diagnosis.same_as:
            remark = f"same as: {TITLES[diagnosis.same_as[arm]].lower()}"
        table.add_row(TITLES[arm], *_rate_cells(run.success), remark)
    return table


def _shares_table(diagnosis: Diagnosis) -> Table:
    table = Table("Blame", "Share", "95% interval", "Failures", "", box=None)
    for culprit, share in diagnosis.shares.items():
        table.add_row(culprit, *_rate_cells(share), MEANINGS[culprit])
    return table


def _rate_cells(rate: Rate) -> tuple[str, str, str]:
    """A rate, its interval and its counts."""
    if rate.ci95 is None:
        return "n/a", "", "0/0"
    low, high = rate.ci95
    return f"{rate.rate:.1%}", f"{low:.1%} to {high:.1%}", f"{rate.count}/{rate.n}"
