"""A diagnosis in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from robotrial.comparison.blame import MEANINGS, Diagnosis
from robotrial.results.statistics import Rate
from robotrial.workflows.diagnose.arms import TITLES


def print_diagnosis(diagnosis: Diagnosis, console: Console) -> None:
    arms = Table("Arm", "Success", "95% interval", "Trials", "", box=None)
    for arm, run in diagnosis.runs.items():
        twin = diagnosis.same_as.get(arm)
        arms.add_row(TITLES[arm], *_cells(run.success), f"same as: {TITLES[twin].lower()}" if twin else "")
    console.print("", arms, "")
    if any(rate.n for rate in diagnosis.shares.values()):
        shares = Table("Blame", "Share", "95% interval", "Failures", "", box=None)
        for name, rate in diagnosis.shares.items():
            shares.add_row(name, *_cells(rate), MEANINGS[name])
        console.print(shares, "")
    for warning in diagnosis.warnings:
        console.print(Text.assemble(("Note: ", "yellow"), warning), soft_wrap=True)
    console.print(Text(diagnosis.verdict, style="bold"), soft_wrap=True)
    console.out(f"Report: {diagnosis.folder / 'report.html'}", highlight=False)


def _cells(rate: Rate) -> tuple[str, str, str]:
    if rate.ci95 is None:
        return "n/a", "", "0/0"
    return f"{rate.rate:.1%}", "{:.1%} to {:.1%}".format(*rate.ci95), f"{rate.count}/{rate.n}"
