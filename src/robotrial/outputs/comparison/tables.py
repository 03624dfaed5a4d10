"""The tables of a comparison, as plain text. The terminal and Markdown show the same ones."""

from collections.abc import Iterator
from typing import NamedTuple

from robotrial.comparison import settings
from robotrial.comparison.model import PROGRESS, RETURN, Comparison, Effect, Pair
from robotrial.comparison.words import advice, p_text, span
from robotrial.results.statistics import Rate

_SHOWN_GROUPS, _SHOWN_FLIPS, _MOST_PAIRS, _BAR = 12, 12, 10, 20
_FORMATS = {PROGRESS: ".2f", RETURN: ",.5g"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: tuple[str, ...] = ()


def tables(comparison: Comparison) -> Iterator[Table]:
    yield _runs(comparison)
    if comparison.curve:
        rows = [
            [f"{run.steps:,}", run.name, _percent(run.success), "#" * round(_BAR * (run.success.rate or 0))]
            for run in comparison.curve
        ]
        yield Table("Success against training step", ["Step", "Run", "Success", ""], rows)
    if any(run.n_untrusted or run.n_restarted for run in comparison.runs):
        yield _untrusted(comparison)
    if comparison.settings:
        yield _settings(comparison)
    many = len(comparison.pairs) > _MOST_PAIRS
    yield from (_pair(pair) for pair in comparison.pairs if not many or pair.a == comparison.runs[0].name)
    yield from (_breakdown(comparison, kind) for kind in comparison.breakdown)


def _percent(rate: Rate) -> str:
    return f"{rate.rate:.1%} ({rate.count}/{rate.n})" if rate.n else "none"


def _runs(comparison: Comparison) -> Table:
    rows = []
    for run in comparison.runs:
        interval = "{:.1%} to {:.1%}".format(*run.success.ci95 or (0, 1))
        counts = map(str, (len(run.scenes), run.n_seeds))
        rows.append([run.name, _percent(run.success), interval, *counts, comparison.letters[run.name]])
    notes = ["Runs that share a letter are not separated."]
    if (fixed := sum(pair.success.test != "betting" for pair in comparison.pairs)) > 1:
        which = "p" if fixed == len(comparison.pairs) else "fixed-sample p"
        notes.append(f"Each {which} has Holm's correction for {fixed} pairs.")
    if len(comparison.pairs) > _MOST_PAIRS:
        notes.append("The pairs with the first run follow. --json has them all.")
    return Table("Runs", ["Run", "Success", "95% interval", "Scenes", "Seeds", "Group"], rows, (" ".join(notes),))


def _untrusted(comparison: Comparison) -> Table:
    header = ["Run", "Errors", "Unfinished", "Restarted", "In doubt", "Worst case", "Best case"]
    rows = []
    for run in comparison.runs:
        counts = run.n_errors, run.n_unfinished, run.n_restarted, run.n_in_doubt
        rows.append([run.name, *map(str, counts), *(f"{rate:.1%}" for rate in run.bounds)])
    return Table("Trials without a score, or with a second chance", header, rows)


def _settings(comparison: Comparison) -> Table:
    rows = [
        [settings.title(name), run, settings.shown(value)]
        for name, by_run in comparison.settings.items()
        for run, value in by_run.items()
    ]
    return Table("Settings that differ", ["Setting", "Run", "Value"], rows)


def _effect(pair: Pair, name: str, effect: Effect) -> list[str]:
    low, high = effect.ci95
    mean = _FORMATS.get(name, ".1%")
    change = f"+{mean}"
    better = {"a_better": pair.a, "b_better": pair.b}.get(effect.verdict, "withheld" if effect.withheld else "")
    means = f"{effect.mean_a:{mean}} to {effect.mean_b:{mean}}"
    difference = f"{effect.difference:{change}} [{low:{change}}, {high:{change}}]"
    return [name.replace(PROGRESS, "progress"), means, difference, p_text(effect.p_value), better]


def _pair(pair: Pair) -> Table:
    rows = [_effect(pair, name, effect) for name, effect in [("success", pair.success), *pair.metrics.items()]]
    notes = []
    for name, gained in ((pair.b, True), (pair.a, False)):
        if flips := [str(flip.episode_index) for flip in pair.flipped if (flip.rate_b > flip.rate_a) == gained]:
            rest = f" and {len(flips) - _SHOWN_FLIPS} more" if len(flips) > _SHOWN_FLIPS else ""
            notes.append(f"Episodes that only {name} solves: {', '.join(flips[:_SHOWN_FLIPS])}{rest}.")
    for kind, effects in pair.breakdown.items():
        for verdict, name in (("b_better", pair.b), ("a_better", pair.a)):
            if groups := [group for group, effect in effects.items() if effect.verdict == verdict]:
                notes.append(f"By {kind}, {name} is better on: {', '.join(groups[:_SHOWN_GROUPS])}.")
    if pair.success.test == "betting":
        notes.append("The interval and p are anytime-valid.")
    if pair.bounds:
        notes.append(f"With the trials that have no trustworthy score, the difference could be {span(pair.bounds)}.")
    if pair.needed:
        notes.append(f"Not separated: {advice(pair.needed)}.")
    title = f"From {pair.a} to {pair.b}, on {pair.success.n_scenes:,} scenes"
    return Table(title, ["Measure", "Mean", "Difference [95%]", "p", "Better"], rows, tuple(notes))


def _breakdown(comparison: Comparison, kind: str) -> Table:
    """The groups in which the runs are furthest apart, if there are many."""
    groups = comparison.breakdown[kind]

    def gap(name: str) -> float:
        rates = [rate.rate for rate in groups[name].values() if rate.rate is not None] or [0]
        return max(rates) - min(rates)

    shown = sorted(groups, key=gap, reverse=True)[:_SHOWN_GROUPS]
    rows = [[name, *map(_percent, rates.values())] for name, rates in groups.items() if name in shown]
    notes = (f"{len(groups) - len(shown)} more, with smaller gaps, are in --json.",) if len(groups) > len(shown) else ()
    return Table(f"By {kind}", [kind.capitalize(), *(run.name for run in comparison.runs)], rows, notes)
