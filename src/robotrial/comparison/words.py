"""The sentences and phrases that describe a comparison."""

from collections.abc import Sequence

from robotrial.comparison.model import Effect, Needed, Pair
from robotrial.comparison.sequential import ALPHA

_WITHHELD = "the trials without a trustworthy score could change the verdict"
_P_RESOLUTION = 0.001


def listed(names: Sequence[str]) -> str:
    """One or more names as a phrase, as in `a, b and c`."""
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"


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


def advice(needed: Needed) -> str:
    """A clause that says how many episodes, or seeds, would settle a difference."""
    size = f"about {needed.episodes:,} episodes"
    if needed.seeds and needed.seeds_at_least:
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
        return f"{pair.b} is better than {pair.a}: {_evidence(effect, effect.mean_b, effect.mean_a)}."

    evidence = _evidence(effect, effect.mean_a, effect.mean_b)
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


def _evidence(effect: Effect, first_rate: float, second_rate: float) -> str:
    """As in `80.0% against 60.0% on 50 scenes (p = 0.012)`."""
    significance = f"p = {p_text(effect.p_value)}"
    if effect.p_value < _P_RESOLUTION:
        significance = f"p < {_P_RESOLUTION}"
    if effect.test == "betting":
        significance = f"anytime-valid {significance}"
    return f"{first_rate:.1%} against {second_rate:.1%} on {effect.n_scenes:,} scenes ({significance})"
