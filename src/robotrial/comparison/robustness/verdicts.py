"""What the levels that a policy has played say about each axis, and the ranking of the axes.

Each p-value has Bonferroni's correction for the most levels that the whole stress test could play. An added level was
chosen by looking at the others, so it counts as a loss only where a listed level of its axis does.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import get_args

from robotrial.comparison.model import Effect, Run
from robotrial.comparison.paired import rounded
from robotrial.comparison.robustness import words
from robotrial.comparison.robustness.breaking import find_crossing
from robotrial.comparison.robustness.ladder import Curve, Curves, Ladder, numbered
from robotrial.comparison.robustness.levels import HALF, PairedLevel
from robotrial.comparison.robustness.model import AxisResult, AxisVerdict, Example, Level, LevelResult, PolicyResult
from robotrial.comparison.sequential import ALPHA


def judge_policy(name: str, plain: Run, ladders: Sequence[Ladder], curves: Curves, n_tests: int) -> PolicyResult:
    """One policy's result, with p-values and intervals that are corrected for `n_tests` tests."""
    ranked = []
    for ladder in ladders:
        axis = _judge_axis(ladder, curves[ladder.name], n_tests)
        ranked.append((_rank(axis, ladder), axis))
    ranked.sort(key=lambda entry: entry[0])
    return PolicyResult(name, plain.folder, plain.success, tuple(axis for _, axis in ranked))


def _rank(axis: AxisResult, ladder: Ladder) -> tuple[int, float, float, str]:
    """Of two axes with the same mean loss, the one that breaks earlier within its listed levels comes first."""
    place_of_break = math.inf
    if axis.breaking_point is not None:
        place_of_break = axis.breaking_point / float(ladder.listed[-1])
    return get_args(AxisVerdict).index(axis.verdict), -(axis.mean_loss or 0), place_of_break, axis.name


def _judge_axis(ladder: Ladder, curve: Curve, n_tests: int) -> AxisResult:
    levels = _judge_levels(ladder, curve, n_tests)
    is_fragile = any(result.loses for result in levels)
    is_reached = is_fragile or any(result.reached for result in levels)
    broken_by = tuple(result.level for result in levels if result.loses and _loses_half(curve[result.level]))

    breaking_point = None
    interval = None
    if is_reached and not ladder.has_names:
        crossing = find_crossing(numbered(curve), ladder.is_whole)
        interval = crossing.interval
        if broken_by or crossing.high is not None:  # Otherwise, chance or errors may explain the fall to one half.
            breaking_point = crossing.estimate

    verdict: AxisVerdict = "fragile" if is_fragile else "not_reached"
    doubt = None
    if is_reached and not is_fragile:
        doubt = _doubt(levels, curve, n_tests, breaks=breaking_point is not None)
        verdict = "undecided" if doubt else "no_loss_shown"

    axis = AxisResult(
        name=ladder.name,
        unit=ladder.unit,
        levels=levels,
        verdict=verdict,
        breaking_point=breaking_point,
        breaking_point_ci95=interval,
        broken_by=broken_by,
        mean_loss=_mean_loss(ladder, curve),
        example=_example(levels, curve, breaking_point),
        summary="",
    )
    return replace(axis, summary=words.axis_summary(axis, doubt))


def _judge_levels(ladder: Ladder, curve: Curve, n_tests: int) -> tuple[LevelResult, ...]:
    effects = {level: pair.effect(n_tests) for level, pair in curve.items()}
    listed_effects = [effects.get(level) for level in ladder.listed]
    listed_losses = [effect for effect in listed_effects if effect is not None and effect.difference < 0]

    results = []
    in_order: list[Level] = list(curve) if ladder.has_names else [*sorted(numbered(curve))]
    for level in in_order:
        pair = curve[level]
        effect = effects[level]
        is_added = level not in ladder.listed
        if effect is not None and is_added:
            effect = _no_surer_than(effect, listed_losses)
        if effect is not None and effect.p_value > ALPHA:  # The interval is approximate. The test is exact.
            low, high = effect.ci95
            effect = replace(effect, ci95=(min(low, 0.0), max(high, 0.0)))

        result = LevelResult(
            level=level,
            folder=pair.varied.folder,
            success=pair.varied.success,
            effect=effect,
            retained=pair.retained,
            n_left_out=len(pair.varied.left_out | pair.plain.left_out),
            n_untrusted=pair.varied.n_untrusted,
            reached=pair.reached,
            is_added=is_added,
        )
        results.append(result)
    return tuple(results)


def _no_surer_than(effect: Effect, listed_losses: Sequence[Effect]) -> Effect:
    """The effect of an added level, with no stronger a verdict than the listed levels give."""
    best_listed = min((loss.p_value for loss in listed_losses), default=1.0)
    effect = replace(effect, p_value=max(effect.p_value, best_listed))
    if effect.verdict == "not_separated" or any(loss.verdict == "a_better" for loss in listed_losses):
        return effect
    return replace(effect, verdict="not_separated", withheld=effect.p_value <= ALPHA)


def _loses_half(pair: PairedLevel) -> bool:
    """Whether a level loses at least half of the plain successes, whatever the errors hide."""
    retained = pair.least_lost.retained
    return retained is not None and retained <= HALF


def _doubt(levels: Sequence[LevelResult], curve: Curve, n_tests: int, breaks: bool) -> str | None:
    """Why an axis without a significant loss cannot be said to show none."""
    for result in levels:
        is_withheld = result.effect.withheld if result.effect else not curve[result.level].is_certain
        if is_withheld:
            return words.ERRORS

    if all(result.effect is None for result in levels):
        return words.ALL_LEFT_OUT
    if breaks or not any(_could_show_loss(pair, n_tests) for pair in curve.values()):
        return words.TOO_FEW
    return None


def _could_show_loss(pair: PairedLevel, n_tests: int) -> bool:
    """Whether it would be significant if the level lost every plain success."""
    return pair.seen.p_value(pair.seen.plain) * n_tests <= ALPHA


def _mean_loss(ladder: Ladder, curve: Curve) -> float | None:
    """A listed level without a result is taken to lose as much as the one below it."""
    losses: list[float] = []
    for level in ladder.listed:
        retained = curve[level].retained if level in curve else None
        if retained is not None:
            losses.append(1 - retained)
        elif losses and not ladder.has_names:
            losses.append(losses[-1])
    if not losses:
        return None
    return rounded(fmean(losses))


def _example(levels: Sequence[LevelResult], curve: Curve, breaking_point: float | None) -> Example | None:
    """A trial that is lost at the first level from the breaking point up, or else at the level that loses most."""
    candidates = sorted((result for result in levels if result.loses), key=lambda result: result.retained or 0)
    if breaking_point is not None:
        candidates = [result for result in levels if float(result.level) >= breaking_point]

    for result in candidates:
        pair = curve[result.level]
        solved = {(row.episode_index, row.policy_seed) for row in pair.plain.rows if row.trusted_success}
        for row in pair.varied.rows:
            if row.trusted_success is False and (row.episode_index, row.policy_seed) in solved:
                return Example(result.level, result.folder, row.episode_index, row.policy_seed or 0)
    return None
