"""The table that closes a run in the terminal."""

import shlex
from itertools import islice

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from robotrial.results import skills
from robotrial.results.statistics import Rate
from robotrial.results.store import Decision
from robotrial.results.summary import RunResult

_ACTIVITIES = ("physics", "rendering", "policy", "scoring", "resets", "waiting")
_SHOWN_ERRORS = 3
_SHOWN_GROUPS = 12


def print_result(result: RunResult, console: Console) -> None:
    table = Table(show_header=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in _rows(result):
        table.add_row(Text(label), Text(value))
    console.print(table)
    if result.stages:
        console.print(_funnel(result))
    for kind, rates in result.breakdown.items():
        if len(rates) > 1:
            console.print(_breakdown(kind, rates))
    for kind, rates in result.skills.tables.items():
        console.print(_breakdown(kind, rates, skills.FILE_NAME))
    lines = [f"Results: {result.folder}", *(f"Video: {path}" for path in result.videos[:4])]
    lines += [f"Note: {note}" for note in result.notes]
    for text, count in islice(result.errors.items(), _SHOWN_ERRORS):
        lines.append(f"Error in {count} of the trials: {text}")
    for text, count in islice(result.restarts.items(), _SHOWN_ERRORS):
        lines.append(f"Cause of {count} of the restarts: {text}")
    resume = f"robotrial resume {shlex.quote(str(result.folder))}"
    if result.stopped_early:
        lines.append(f"To run the other trials too: {resume} --no-stop-when-decided")
    elif result.n_unfinished:
        lines.append(f"To finish the run: {resume}")
    elif result.errors:
        lines.append(f"To run the trials with errors again: {resume} --retry-errors")
    console.out("\n".join(lines), highlight=False)


def _funnel(result: RunResult) -> Table:
    table = Table("Stage", "", "Reached", Column("Lost before", justify="right"), box=None)
    for name, rate, lost in result.funnel:
        table.add_row(Text(name), "#" * round(10 * (rate.rate or 0)), Text(str(rate)), str(lost))
    return table


def _breakdown(kind: str, rates: dict[str, Rate], file: str = "summary.json") -> Table:
    """The weakest groups, if there are many."""
    shown = sorted(rates, key=lambda name: rates[name].rate or 0)[:_SHOWN_GROUPS]
    table = Table(Column(Text(kind.capitalize())), "Success", box=None)
    for name in (name for name in rates if name in shown):
        table.add_row(Text(name), Text(str(rates[name])))
    if len(rates) > len(shown):
        table.add_row("...", f"{len(rates) - len(shown)} stronger ones are in {file}")
    return table


def _decision(decision: Decision) -> str:
    verdict = {"a_better": "worse", "b_better": "better", "not_separated": "not separated"}[decision["verdict"]]
    text = f"{verdict} after {decision['scenes']} scenes"
    if errors := decision["scenes_with_errors"]:
        text += f". {errors} of them have errors or scores in doubt, which count against either verdict"
    return text


def _rows(result: RunResult) -> list[tuple[str, str]]:
    rows = [("Run", result.header.name), ("Success", str(result.success))]
    if len(result.by_seed) > 1:
        rows += [(f"  seed {seed}", str(rate)) for seed, rate in result.by_seed.items()]
    if result.stopped_early:
        counts = f"{result.success.n} scored, {result.n_errors} errors, {result.n_unfinished} not needed"
        rows.append(("Trials", counts))
    elif not result.complete:
        counts = f"{result.success.n} scored, {result.n_errors} errors, {result.n_unfinished} unfinished"
        rows.append(("Trials", counts))
    if result.n_restarted:
        rows.append(("Restarted", f"{result.n_restarted} trials"))
    if result.n_in_doubt or not (result.complete or result.stopped_early):
        rows.append(("Worst, best case", "{:.1%}, {:.1%}".format(*result.bounds)))
    if result.failure_causes:
        rows.append(("Failures", ", ".join(f"{count} {cause}" for cause, count in result.failure_causes.items())))
    if result.env_return is not None:
        rows.append(("Return", str(result.env_return)))
    if result.header.decision is not None:
        rows.append(("Against baseline", _decision(result.header.decision)))
    if result.replay is not None:
        rows += result.replay.rows()
    if result.collisions.n:
        rows.append(("Collision", str(result.collisions)))
    if result.mean_partial_progress is not None:
        rows.append(("Partial progress", f"{result.mean_partial_progress:.2f} on average"))
    speed = f", {result.steps_per_second:,.0f} scored steps/s" if result.steps_per_second else ""
    rows.append(("Time", f"{result.elapsed_seconds:.0f} s{speed}"))
    if total := sum(result.worker_seconds.values()):
        shares = (f"{name} {result.worker_seconds.get(name, 0) / total:.0%}" for name in _ACTIVITIES)
        rows.append(("Workers' time", ", ".join(shares)))
    return [*rows, ("Protocol", result.protocol_sha256[:12])]
