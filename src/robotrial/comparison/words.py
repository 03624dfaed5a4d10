"""The sentences and phrases that describe a comparison."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.comparison.model import Effect, Needed, Pair, Run
from robotrial.comparison.sequential import ALPHA
from robotrial.results.benchmarks import describe_benchmark
from robotrial.results.variations import describe_variation

UNPAIRED_TESTS = {
    "boschloo": "Boschloo's exact test",
    "fisher": "Fisher's exact test",
    "stratified": "the exact Cochran-Mantel-Haenszel test, within each task",
    "permutation": "a permutation test of the scenes, within each task",
}
"""Each unpaired test in words, by its name in `Effect.test`."""

_WITHHELD = "the trials without a trustworthy score could change the verdict"
_P_RESOLUTION = 0.001
_MOST_NAMES = 4
_AVERAGES = {
    "episodes": "Success is pooled over the episodes.",
    "tasks": "Success is the mean over the tasks.",
    "suites": "Success is the mean over the suites of their means over tasks.",
}


def listed(names: Sequence[str]) -> str:
    """One or more names as a phrase, as in `a, b and c`."""
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def some_of(names: Sequence[str], others: str = "more") -> str:
    """A few names as a phrase. Of many it has the first, as in `a, b, c and 5 more`."""
    if len(names) <= _MOST_NAMES:
        return listed(names)
    shown = names[: _MOST_NAMES - 1]
    return listed([*shown, f"{len(names) - len(shown)} {others}"])


def unique_names(names: Sequence[str], fallbacks: Sequence[str]) -> list[str]:
    """The names, with its fallback in place of each that is shared. If some still repeat, all get their positions."""
    counts = Counter(names)
    chosen = [name if counts[name] == 1 else fallback for name, fallback in zip(names, fallbacks, strict=True)]
    if len(set(chosen)) < len(chosen):
        return [f"{name} ({position})" for position, name in enumerate(chosen, 1)]
    return chosen


def span(ends: tuple[float, float]) -> str:
    """A range of differences in percentage points, as in `-2.0 to +5.5 points`."""
    low, high = ends
    return f"{100 * low:+.1f} to {100 * high:+.1f} points"


def p_text(p: float) -> str:
    """A p-value as text, with enough digits that it is never rounded across the level of the test."""
    if p < _P_RESOLUTION:
        return f"< {_P_RESOLUTION}"
    if abs(p - ALPHA) < _P_RESOLUTION:
        return f"{p:.5f}"
    return f"{p:.3f}"


def p_clause(p: float) -> str:
    """As in `p = 0.012` or `p < 0.001`."""
    if p < _P_RESOLUTION:
        return f"p {p_text(p)}"
    return f"p = {p_text(p)}"


def sample(effect: Effect) -> str:
    """What a test rests on, as in `on 50 scenes` or `in 20 and 25 unpaired episodes`."""
    if effect.n_unpaired is None:
        return f"on {effect.n_scenes:,} scenes"
    n_a, n_b = effect.n_unpaired
    return f"in {n_a:,} and {n_b:,} unpaired episodes"


def protocol_notes(runs: Sequence[Run]) -> Iterator[str]:
    """A sentence for each benchmark that the runs name, with its way of averaging, and for each variation."""
    names_by_sentence = defaultdict(list)
    for run in runs:
        if run.protocol is not None and "benchmark" in run.protocol:
            title = describe_benchmark(run.protocol) or run.protocol["benchmark"]["name"]
            names_by_sentence[f"{title}. {_AVERAGES[run.average]}"].append(run.name)
    for sentence, names in names_by_sentence.items():
        whose = "" if len(names) == len(runs) else f" of {listed(names)}"
        yield f"Benchmark{whose}: {sentence}"
    for run in runs:
        variation = describe_variation(run.protocol)
        if variation is not None:
            yield f"Variation of {run.name}: {variation}."


def advice(needed: Needed) -> str:
    """A clause that says how many episodes, or seeds, would settle a difference."""
    size = f"about {needed.episodes:,} episodes"
    if needed.trials == needed.episodes:
        size = f"about {needed.trials:,} trials of each"
    elif needed.trials:
        size += f" of each, or {needed.trials:,} trials,"
    elif needed.seeds and needed.seeds_at_least:
        size += f", or at least {needed.seeds} seeds on the present ones,"
    elif needed.seeds:
        size += f", or about {needed.seeds} seeds on the present ones,"
    return f"{size} would settle a difference of {100 * needed.difference:.1f} points"


def winner(pair: Pair) -> str | None:
    """The name of the run with significantly more success, or `None` if the two are not separated."""
    return {"a_better": pair.a, "b_better": pair.b}.get(pair.success.verdict)


def verdict(ranking: Sequence[str], pairs: Sequence[Pair], all_trusted: bool = True) -> str:
    """The conclusion of a comparison.

    Args:
        ranking: The names of the runs, with the highest success rate first.
        pairs: The tests of every pair of runs.
        all_trusted: Whether every ended trial has a trustworthy score. If not, the ranking is by the worst case.
    """
    if len(pairs) == 1:
        return _verdict_on_two(pairs[0])

    rate_name = "rate" if all_trusted else "worst-case rate"
    sentence = _verdict_on_many(ranking, pairs, rate_name)
    withheld = [pair for pair in pairs if pair.success.withheld]
    if withheld:
        return f"{sentence} In {len(withheld)} of the {len(pairs)} pairs, {_WITHHELD}."
    return sentence


def _verdict_on_many(ranking: Sequence[str], pairs: Sequence[Pair], rate_name: str) -> str:
    best, *others = ranking
    in_pairs_won: set[str] = set()
    for pair in pairs:
        if winner(pair) == best:
            in_pairs_won.update((pair.a, pair.b))
    beaten = [name for name in others if name in in_pairs_won]
    unbeaten = [name for name in others if name not in in_pairs_won]

    if not unbeaten:
        return f"{best} is better than each of the other {len(beaten)} runs."
    if beaten:
        return f"{best} is better than {listed(beaten)}, but is not shown to be better than {listed(unbeaten)}."

    leads = f"{best} has the highest {rate_name}"
    separated = [pair for pair in pairs if winner(pair) is not None]
    if separated:
        return f"{leads} but beats no other run; {len(separated)} of {len(pairs)} pairs are separated."
    return f"No two of the {len(ranking)} runs are separated; {leads}, which may be chance."


def _verdict_on_two(pair: Pair) -> str:
    effect = pair.success
    if effect.verdict == "b_better":
        return f"{pair.b} is better than {pair.a}: {_evidence(_swapped(effect))}."

    evidence = _evidence(effect)
    if effect.verdict == "a_better":
        return f"{pair.a} is better than {pair.b}: {evidence}."

    sentence = f"{pair.a} and {pair.b} are not separated: {evidence}"
    if effect.withheld:
        sentence += f", but {_WITHHELD}"
        if pair.bounds:
            sentence += f" (they allow {span(pair.bounds)})"
    elif pair.needed:
        sentence += f"; {advice(pair.needed)}"
    return f"{sentence}."


def _evidence(effect: Effect) -> str:
    """As in `80.0% against 60.0% on 50 scenes (p = 0.012)`."""
    significance = p_clause(effect.p_value)
    if effect.test == "betting":
        significance = f"anytime-valid {significance}"
    return f"{effect.mean_a:.1%} against {effect.mean_b:.1%} {sample(effect)} ({significance})"


def _swapped(effect: Effect) -> Effect:
    """An effect with the rate and the size of run b in the place of a's, to name b first."""
    sizes = None
    if effect.n_unpaired is not None:
        sizes = effect.n_unpaired[::-1]
    return replace(effect, mean_a=effect.mean_b, mean_b=effect.mean_a, n_unpaired=sizes)
