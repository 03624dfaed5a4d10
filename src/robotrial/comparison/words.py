"""A comparison in plain words."""

from collections.abc import Sequence

from robotrial.comparison.model import Needed, Pair

_WITHHELD = "the trials without a trustworthy score could change the verdict"


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def span(ends: tuple[float, float]) -> str:
    return f"{100 * ends[0]:+.1f} to {100 * ends[1]:+.1f} points"


def p_text(p: float) -> str:
    """Never rounded across the level of the test."""
    return "< 0.001" if p < 0.001 else f"{p:.5f}" if abs(p - 0.05) < 0.001 else f"{p:.3f}"


def advice(needed: Needed) -> str:
    seeds = f"{'at least' if needed.seeds_at_least else 'about'} {needed.seeds} seeds on the present ones"
    return (
        f"about {needed.episodes:,} episodes{f', or {seeds},' if needed.seeds else ''} "
        f"would settle a difference of {100 * needed.difference:.1f} points"
    )


def verdict(ranking: Sequence[str], pairs: Sequence[Pair], all_trusted: bool = True) -> str:
    """`ranking` has the highest success rate first. Unless `all_trusted`, that is the rate in the worst case."""
    if len(pairs) == 1:
        return _of_two(pairs[0])
    sentence = _of_many(ranking, pairs, "rate" if all_trusted else "worst-case rate")
    withheld = sum(pair.success.withheld for pair in pairs)
    if withheld:
        return f"{sentence} In {withheld} of the {len(pairs)} pairs, {_WITHHELD}."
    return sentence


def _of_many(ranking: Sequence[str], pairs: Sequence[Pair], rate: str) -> str:
    best = ranking[0]
    own = [pair for pair in pairs if best in (pair.a, pair.b)]
    beaten = {pair.b if pair.a == best else pair.a for pair in own if winner(pair) == best}
    behind, level = ([name for name in ranking[1:] if (name in beaten) == side] for side in (True, False))
    if not level:
        return f"{best} is better than each of the other {len(behind)} runs."
    if behind:
        return f"{best} is better than {listed(behind)}, but is not shown to be better than {listed(level)}."
    if separated := sum(winner(pair) is not None for pair in pairs):
        return f"{best} has the highest {rate} but beats no other run; {separated} of {len(pairs)} pairs are separated."
    return f"No two of the {len(ranking)} runs are separated; {best} has the highest {rate}, which may be chance."


def winner(pair: Pair) -> str | None:
    return {"a_better": pair.a, "b_better": pair.b}.get(pair.success.verdict)


def _of_two(pair: Pair) -> str:
    effect = pair.success
    p = f"p {p_text(effect.p_value)}" if effect.p_value < 0.001 else f"p = {p_text(effect.p_value)}"
    p = f"anytime-valid {p}" if effect.test == "betting" else p
    sides = [(pair.a, effect.mean_a), (pair.b, effect.mean_b)]
    (first, rate), (second, other) = reversed(sides) if effect.verdict == "b_better" else sides
    evidence = f"{rate:.1%} against {other:.1%} on {effect.n_scenes:,} scenes ({p})"
    if winner(pair):
        return f"{first} is better than {second}: {evidence}."
    if effect.withheld:
        allowed = f" (they allow {span(pair.bounds)})" if pair.bounds else ""
        return f"{first} and {second} are not separated: {evidence}, but {_WITHHELD}{allowed}."
    return f"{first} and {second} are not separated: {evidence}{f'; {advice(pair.needed)}' if pair.needed else ''}."
