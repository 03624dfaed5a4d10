"""Printing a diagnosis in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from robotrial.comparison.arms import TITLES
from robotrial.comparison.blame import MEANINGS, Diagnosis
from robotrial.comparison.moments.model import HARD_SCENE_LABEL, LOST, Moments
from robotrial.outputs.commands import view_command
from robotrial.results.statistics import Rate


def print_diagnosis(diagnosis: Diagnosis, console: Console) -> None:
    """Print the success of each arm, the shares of the culprits and of the phases, the warnings and the verdict."""
    moments = diagnosis.moments
    console.print("", _arms_table(diagnosis), "")
    if any(share.n for share in diagnosis.shares.values()):
        console.print(_shares_table(diagnosis), "")
    if moments.n_searched:
        console.print(_phases_table(moments), "")

    for warning in diagnosis.warnings:
        console.print(Text.assemble(("Note: ", "yellow"), warning), soft_wrap=True)
    console.print(Text(diagnosis.verdict, style="bold"), soft_wrap=True)
    if diagnosis.has_levels and moments.n_searched:
        console.print(Text(moments.sentence, style="bold"), soft_wrap=True)

    console.out(f"Report: {diagnosis.folder / 'report.html'}", highlight=False)
    if moments.counts[LOST]:
        command = view_command(diagnosis.folder)
        console.out(f"Watch each failure beside a branch that succeeds: {command}", highlight=False)


def _phases_table(moments: Moments) -> Table:
    caption = f"Branches played: {moments.n_branches:,}"
    table = Table("Decided", "Share", "95% interval", "Failures", "First sign", box=None, caption=caption)
    table.caption_justify = "left"
    for phase in moments.phases:
        table.add_row(Text(phase.name), *_rate_cells(phase.share), f"{phase.lead_s:.1f} s before {phase.event}")
    if moments.hard_scenes.count:
        table.add_row(HARD_SCENE_LABEL, *_rate_cells(moments.hard_scenes))
    return table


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
