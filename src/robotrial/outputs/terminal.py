"""Printing a run's result in the terminal, when the run ends."""

from collections.abc import Iterator
from itertools import islice

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from robotrial.comparison.steps import read_labels
from robotrial.outputs.commands import resume_command
from robotrial.results import skills
from robotrial.results.statistics import Rate
from robotrial.results.store import Decision
from robotrial.results.summary import ACTIVITIES, RunResult

_VERDICT_WORDS = {"a_better": "worse", "b_better": "better", "not_separated": "not separated"}
"""How the run stands to its baseline, which is run a."""

_SHOWN_ERRORS = 3
_SHOWN_GROUPS = 12
_SHOWN_SEEDS = 12
_SHOWN_VIDEOS = 4
_SHOWN_HASH_DIGITS = 12
_BAR_CHARACTERS = 10

_Rows = Iterator[tuple[str, str]]
"""The label and the value of each row of the main table."""


def print_result(result: RunResult, console: Console) -> None:
    """Print a run's main figures, its stages and groups, and then its files, notes and errors."""
    console.print(_main_table(result))
    if result.stages:
        console.print(_funnel_table(result))
    for kind, rates in result.breakdown.items():
        if len(rates) > 1:
            console.print(_group_table(kind, rates, "summary.json"))
    for kind, rates in result.skills.tables.items():
        console.print(_group_table(kind, rates, skills.FILE_NAME))
    console.out("\n".join(_closing_lines(result)), highlight=False)


def _main_table(result: RunResult) -> Table:
    rows = [
        ("Run", _title(result)),
        *_benchmark_rows(result),
        *_success_rows(result),
        *_outcome_rows(result),
        *_time_rows(result),
        ("Protocol", result.protocol_sha256[:_SHOWN_HASH_DIGITS]),
    ]
    table = Table(show_header=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        table.add_row(Text(label), Text(value))
    return table


def _title(result: RunResult) -> str:
    """The run's name, and its label `name`. In a sweep, only that tells the checkpoints of one server apart."""
    label = read_labels(result.header.args).get("name")
    if not label:
        return result.header.name
    return f"{label}: {result.header.name}"


def _benchmark_rows(result: RunResult) -> _Rows:
    if result.benchmark is not None:
        yield "Benchmark", result.benchmark
    if result.average is not None:
        yield "Average", result.average


def _success_rows(result: RunResult) -> _Rows:
    """The success rate, and the trials that it leaves out or cannot trust."""
    yield "Success", str(result.success)
    yield from _seed_rows(result.by_seed)

    ended = f"{result.success.n} scored, {result.n_errors} errors"
    if result.n_left_out:
        ended += f", {result.n_left_out} left out"
    if result.stopped_early:
        yield "Trials", f"{ended}, {result.n_unfinished} not needed"
    elif result.n_left_out or not result.complete:
        yield "Trials", f"{ended}, {result.n_unfinished} unfinished"
    if result.n_restarted:
        yield "Restarted", f"{result.n_restarted} trials"

    lacks_scores = not result.complete and not result.stopped_early
    if result.n_in_doubt or lacks_scores:
        worst, best = result.bounds
        yield "Worst, best case", f"{worst:.1%}, {best:.1%}"


def _seed_rows(by_seed: dict[int, Rate]) -> _Rows:
    """The success rate of each policy seed. Of many seeds, only the worst and the best are shown."""
    if len(by_seed) <= 1:
        return
    if len(by_seed) <= _SHOWN_SEEDS:
        for seed, rate in by_seed.items():
            yield f"  seed {seed}", str(rate)
        return

    rates = {seed: rate.rate for seed, rate in by_seed.items() if rate.rate is not None}
    if rates:
        for rank, choose in (("worst", min), ("best", max)):
            seed = choose(rates, key=rates.__getitem__)
            yield f"  {rank} seed, {seed}", str(by_seed[seed])
    yield f"  all {len(by_seed):,} seeds", "in summary.json"


def _outcome_rows(result: RunResult) -> _Rows:
    """What the run has measured besides success."""
    if result.failure_causes:
        yield "Failures", ", ".join(f"{count} {cause}" for cause, count in result.failure_causes.items())
    if result.env_return is not None:
        yield "Return", str(result.env_return)
    if result.header.decision is not None:
        yield "Against baseline", _describe_decision(result.header.decision)
    if result.replay is not None:
        yield from result.replay.rows()
    if result.collisions.n:
        yield "Collision", str(result.collisions)
    if result.mean_partial_progress is not None:
        yield "Partial progress", f"{result.mean_partial_progress:.2f} on average"


def _time_rows(result: RunResult) -> _Rows:
    duration = f"{result.elapsed_seconds:.0f} s"
    if result.steps_per_second:
        duration += f", {result.steps_per_second:,.0f} scored steps/s"
    yield "Time", duration

    total_s = sum(result.worker_seconds.values())
    if total_s:
        shares = [f"{activity} {result.worker_seconds.get(activity, 0) / total_s:.0%}" for activity in ACTIVITIES]
        yield "Workers' time", ", ".join(shares)


def _describe_decision(decision: Decision) -> str:
    text = f"{_VERDICT_WORDS[decision['verdict']]} after {decision['scenes']} scenes"
    with_errors = decision["scenes_with_errors"]
    if with_errors:
        text += f". {with_errors} of them have errors or scores in doubt, which count against either verdict"
    return text


def _funnel_table(result: RunResult) -> Table:
    table = Table("Stage", "", "Reached", Column("Lost before", justify="right"), box=None)
    for stage, reached, lost in result.funnel:
        bar = "#" * round(_BAR_CHARACTERS * (reached.rate or 0))
        table.add_row(Text(stage), bar, Text(str(reached)), str(lost))
    return table


def _group_table(kind: str, rates: dict[str, Rate], file_name: str) -> Table:
    """Success by group. Of many groups it has the weakest, and points to the file that has them all."""
    weakest_first = sorted(rates, key=lambda group: rates[group].rate or 0)
    shown = weakest_first[:_SHOWN_GROUPS]

    table = Table(Column(Text(kind.capitalize())), "Success", box=None)
    for group, rate in rates.items():
        if group in shown:
            table.add_row(Text(group), Text(str(rate)))
    if len(rates) > len(shown):
        table.add_row("...", f"{len(rates) - len(shown)} stronger ones are in {file_name}")
    return table


def _closing_lines(result: RunResult) -> Iterator[str]:
    if result.header.num_trials == result.success.n == 1:  # Its hash shows whether a rerun has repeated the trial.
        (record,) = result.records()
        yield f"Trajectory: {record['trajectory_sha256']}"
    yield f"Results: {result.folder}"
    for path in result.videos[:_SHOWN_VIDEOS]:
        yield f"Video: {path}"
    if len(result.videos) > _SHOWN_VIDEOS:
        yield f"Further videos: {len(result.videos) - _SHOWN_VIDEOS:,} in {result.videos[0].parent}"
    for note in result.notes:
        yield f"Note: {note}"
    for message, count in islice(result.errors.items(), _SHOWN_ERRORS):
        yield f"Error in {count} of the trials: {message}"
    for message, count in islice(result.restarts.items(), _SHOWN_ERRORS):
        yield f"Cause of {count} of the restarts: {message}"

    resume = resume_command(result.folder)
    if result.stopped_early:
        yield f"To run the other trials too: {resume} --no-stop-when-decided"
    elif result.n_unfinished:
        yield f"To finish the run: {resume}"
    elif result.errors:
        yield f"To run the trials with errors again: {resume} --retry-errors"
