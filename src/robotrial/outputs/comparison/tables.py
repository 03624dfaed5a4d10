"""The tables of a comparison, as plain text. The terminal and Markdown show the same ones."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from robotrial.comparison import settings
from robotrial.comparison.model import PROGRESS, RETURN, Comparison, Effect, Pair
from robotrial.comparison.words import UNPAIRED_TESTS, advice, p_text, protocol_notes, sample, span
from robotrial.results.statistics import Rate

_SHOWN_GROUPS = 12
_SHOWN_FLIPS = 12
_MAX_PAIRS = 10
"""With more pairs, only those with the baseline get a table."""
_BAR_CHARACTERS = 20

_NUMBER_FORMATS = {PROGRESS: ".2f", RETURN: ",.5g"}
_RATE_FORMAT = ".1%"


class Table(NamedTuple):
    """A table of text cells, with a title above it and notes below."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: tuple[str, ...] = ()


def tables(comparison: Comparison) -> Iterator[Table]:
    """The tables that have something to say about this comparison, in the order in which they are shown."""
    yield _runs_table(comparison)
    if comparison.curve:
        yield _curve_table(comparison)
    if any(run.n_untrusted or run.n_restarted for run in comparison.runs):
        yield _untrusted_table(comparison)
    if comparison.settings:
        yield _settings_table(comparison)

    if len(comparison.pairs) > _MAX_PAIRS:
        shown_pairs = comparison.baseline_pairs
    else:
        shown_pairs = list(comparison.pairs)
    for pair in shown_pairs:
        yield _pair_table(comparison, pair)

    for kind in comparison.breakdown:
        yield _breakdown_table(comparison, kind)


def _rate_cell(rate: Rate) -> str:
    if not rate.n:
        return "none"
    return f"{rate.rate:.1%} ({rate.count}/{rate.n})"


def _runs_table(comparison: Comparison) -> Table:
    header = ["Run", "Success", "95% interval", "Scenes", "Seeds", "Group"]
    rows = []
    for run in comparison.runs:
        low, high = run.success.ci95 or (0, 1)
        interval = f"{low:.1%} to {high:.1%}"
        letters = comparison.letters[run.name]
        rows.append([run.name, _rate_cell(run.success), interval, str(len(run.scenes)), str(run.n_seeds), letters])

    note = "Runs that share a letter are not separated."
    n_fixed_sample = sum(1 for pair in comparison.pairs if pair.success.test != "betting")
    if n_fixed_sample > 1:
        corrected = "p" if n_fixed_sample == len(comparison.pairs) else "fixed-sample p"
        note += f" Each {corrected} has Holm's correction for {n_fixed_sample} pairs."
    if len(comparison.pairs) > _MAX_PAIRS:
        note += " The pairs with the first run follow. --json has them all."
    return Table("Runs", header, rows, (*protocol_notes(comparison.runs), note))


def _curve_table(comparison: Comparison) -> Table:
    rows = []
    for run in comparison.curve:
        bar = "#" * round(_BAR_CHARACTERS * (run.success.rate or 0))
        rows.append([f"{run.steps:,}", run.name, _rate_cell(run.success), bar])
    return Table("Success against training step", ["Step", "Run", "Success", ""], rows)


def _untrusted_table(comparison: Comparison) -> Table:
    header = ["Run", "Errors", "Unfinished", "Restarted", "In doubt", "Worst case", "Best case"]
    rows = []
    for run in comparison.runs:
        counts = [run.n_errors, run.n_unfinished, run.n_restarted, run.n_in_doubt]
        worst, best = run.bounds
        rows.append([run.name, *map(str, counts), f"{worst:.1%}", f"{best:.1%}"])
    return Table("Trials without a score, or with a second chance", header, rows)


def _settings_table(comparison: Comparison) -> Table:
    rows = []
    for setting, by_run in comparison.settings.items():
        for run_name, value in by_run.items():
            rows.append([settings.title(setting), run_name, settings.shown(value)])
    return Table("Settings that differ", ["Setting", "Run", "Value"], rows)


def _pair_table(comparison: Comparison, pair: Pair) -> Table:
    title = f"From {pair.a} to {pair.b}, {sample(pair.success)}"
    header = ["Measure", "Mean", "Difference [95%]", "p", "Better"]
    rows = [_effect_row(pair, "success", pair.success)]
    rows += [_effect_row(pair, measure, effect) for measure, effect in pair.metrics.items()]

    notes = [*_flip_notes(pair), *_group_notes(comparison, pair)]
    if pair.success.test == "betting":
        notes.append("The interval and p are anytime-valid.")
    if not pair.success.paired:
        notes.append(f"The test is {UNPAIRED_TESTS[pair.success.test]}.")
    if pair.bounds:
        notes.append(f"With the trials that have no trustworthy score, the difference could be {span(pair.bounds)}.")
    if pair.needed:
        notes.append(f"Not separated: {advice(pair.needed)}.")
    return Table(title, header, rows, tuple(notes))


def _effect_row(pair: Pair, measure: str, effect: Effect) -> list[str]:
    unsigned = _NUMBER_FORMATS.get(measure, _RATE_FORMAT)
    signed = f"+{unsigned}"
    low, high = effect.ci95
    return [
        measure.replace(PROGRESS, "progress"),
        f"{effect.mean_a:{unsigned}} to {effect.mean_b:{unsigned}}",
        f"{effect.difference:{signed}} [{low:{signed}}, {high:{signed}}]",
        p_text(effect.p_value),
        _better_cell(pair, effect),
    ]


def _better_cell(pair: Pair, effect: Effect) -> str:
    if effect.verdict == "a_better":
        return pair.a
    if effect.verdict == "b_better":
        return pair.b
    if effect.withheld:
        return "withheld"
    return ""


def _flip_notes(pair: Pair) -> Iterator[str]:
    """For each run, a note of the episodes that it alone solves."""
    gained = [flip for flip in pair.flipped if flip.rate_b > flip.rate_a]
    lost = [flip for flip in pair.flipped if flip.rate_b <= flip.rate_a]
    for run_name, flips in ((pair.b, gained), (pair.a, lost)):
        if not flips:
            continue
        episodes = ", ".join(str(flip.episode_index) for flip in flips[:_SHOWN_FLIPS])
        if len(flips) > _SHOWN_FLIPS:
            episodes += f" and {len(flips) - _SHOWN_FLIPS} more"
        yield f"Episodes that only {run_name} solves: {episodes}."


def _group_notes(comparison: Comparison, pair: Pair) -> Iterator[str]:
    """For each run and kind of group, a note of the groups in which the run is significantly better."""
    for kind, effects in pair.breakdown.items():
        for verdict, run_name in (("b_better", pair.b), ("a_better", pair.a)):
            groups = [group for group, effect in effects.items() if effect.verdict == verdict]
            titles = [comparison.title_of(kind, group) for group in groups[:_SHOWN_GROUPS]]
            separator = "; " if any("," in title for title in titles) else ", "
            rest = f" and {len(groups) - len(titles)} more" if len(groups) > len(titles) else ""
            if titles:
                yield f"By {kind}, {run_name} is better on: {separator.join(titles)}{rest}."


def _breakdown_table(comparison: Comparison, kind: str) -> Table:
    """Success in each group of one kind. Of many groups, it has those in which the runs are furthest apart."""
    groups = comparison.breakdown[kind]
    by_gap = sorted(groups, key=lambda group: _largest_gap(groups[group]), reverse=True)
    shown = by_gap[:_SHOWN_GROUPS]

    header = [kind.capitalize()] + [run.name for run in comparison.runs]
    rows = []
    for group, rates in groups.items():
        if group in shown:
            rows.append([comparison.title_of(kind, group), *map(_rate_cell, rates.values())])
    notes = []
    if len(groups) > len(shown):
        notes.append(f"{len(groups) - len(shown)} more, with smaller gaps, are in --json.")
    return Table(f"By {kind}", header, rows, tuple(notes))


def _largest_gap(rates: Mapping[str, Rate]) -> float:
    known = [rate.rate for rate in rates.values() if rate.rate is not None]
    return max(known, default=0) - min(known, default=0)
