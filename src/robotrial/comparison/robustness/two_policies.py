"""Which of two policies is more robust on an axis: which retains the larger share of its own plain successes.

A difference of losses in points would favour the policy with less to lose. A test on only the scenes that both solve
would favour the one whose successes are less a matter of luck. The two shares favour neither.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from robotrial.comparison import paired
from robotrial.comparison.model import Verdict
from robotrial.comparison.robustness import words
from robotrial.comparison.robustness.ladder import Curve, Curves
from robotrial.comparison.robustness.levels import Case, Scenes
from robotrial.comparison.robustness.model import AxisComparison, PolicyResult
from robotrial.comparison.sequential import ALPHA

_DECIMALS = 3
"""The test rounds each scene's part, as a share of the largest, to this many. Finer ones only slow it down."""


@dataclass(frozen=True)
class _Lead:
    """By how much policy b retains more than policy a, averaged over the levels."""

    retained_a: float
    retained_b: float
    by_scene: np.ndarray
    """Each scene's part of the lead. They add up to it."""
    lowest_plain_rate: float

    @property
    def p_value(self) -> float:
        """The sign-flip test of the scenes' parts, after adding one scene won and one lost by the largest part.

        The parts are skewed where a policy has few successes. Without the two scenes, the test would err too often.
        """
        largest = np.abs(self.by_scene).max()
        if not largest:
            return 1.0
        parts = np.round(self.by_scene / largest, _DECIMALS)
        return paired.p_value(np.append(parts, [1.0, -1.0]))

    def interval(self, alpha: float) -> tuple[float, float]:
        """The interval of the lead. It is worked out on a scale on which one plain success counts as 1."""
        scale = self.lowest_plain_rate
        low, high = paired.interval(self.by_scene * len(self.by_scene) * scale, limit=math.inf, alpha=alpha)
        return low / scale, high / scale


def compare_policies(
    a: PolicyResult, b: PolicyResult, curves_a: Curves, curves_b: Curves
) -> tuple[AxisComparison, ...]:
    """Compare two policies on each axis, with Holm's correction for the number of axes.

    A verdict stands only if it is the same when the trials without a trustworthy score all favour one, or the other.
    """
    curves = {name: (curves_a[name], curves_b[name]) for name in curves_a}
    leads = _leads(curves, "seen", "seen")
    tests = _corrected(leads)
    favouring_a = favouring_b = tests
    if not all(_is_certain(both) for both in curves.values()):
        favouring_a = _corrected(_leads(curves, "least_lost", "most_lost"))
        favouring_b = _corrected(_leads(curves, "most_lost", "least_lost"))

    comparisons = []
    for axis in a.axes:
        p_value, verdict = tests[axis.name]
        other_verdicts = {other[axis.name][1] for other in (favouring_a, favouring_b)}
        withheld = other_verdicts != {verdict} and not _is_certain(curves[axis.name])
        comparison = AxisComparison(
            axis=axis.name,
            retained_a=None,
            retained_b=None,
            ci95=None,
            p_value=p_value,
            verdict="not_separated" if withheld else verdict,
            withheld=withheld,
            summary="",
        )

        lead = leads[axis.name]
        if lead is not None:
            low, high = lead.interval(ALPHA / len(curves))
            if p_value > ALPHA:
                low = min(low, 0.0)
                high = max(high, 0.0)
            comparison = replace(comparison, retained_a=lead.retained_a, retained_b=lead.retained_b, ci95=(low, high))
        comparisons.append(replace(comparison, summary=words.comparison_summary(comparison, a, b)))
    return tuple(comparisons)


def _is_certain(curves: Sequence[Curve]) -> bool:
    return all(pair.is_certain for curve in curves for pair in curve.values())


def _leads(curves: Mapping[str, Sequence[Curve]], case_a: Case, case_b: Case) -> dict[str, _Lead | None]:
    return {name: _lead(curve_a, curve_b, case_a, case_b) for name, (curve_a, curve_b) in curves.items()}


def _corrected(leads: Mapping[str, _Lead | None]) -> dict[str, tuple[float, Verdict]]:
    """The corrected p-value and the verdict of each axis."""
    p_values = paired.holm([1.0 if lead is None else lead.p_value for lead in leads.values()])
    tests = {}
    for (name, lead), p_value in zip(leads.items(), p_values, strict=True):
        difference = 0.0 if lead is None else paired.rounded(lead.retained_b - lead.retained_a)
        tests[name] = (p_value, paired.verdict(difference, p_value))
    return tests


def _lead(curve_a: Curve, curve_b: Curve, case_a: Case, case_b: Case) -> _Lead | None:
    """The lead over the levels at which both have a plain success on their common scenes. `None` if there are none."""
    levels: list[tuple[Scenes, Scenes]] = []
    for level, pair_a in curve_a.items():
        scenes_b = curve_b[level].scenes(case_b, among=pair_a.scenes(case_a).indices)
        scenes_a = pair_a.scenes(case_a, among=scenes_b.indices)
        if scenes_a.plain_rate and scenes_b.plain_rate:
            levels.append((scenes_a, scenes_b))
    if not levels:
        return None

    by_scene: dict[int, float] = defaultdict(float)
    for scenes_a, scenes_b in levels:
        for index, part in zip(scenes_a.indices, _parts_of_lead(scenes_a, scenes_b), strict=True):
            by_scene[index] += part / len(levels)

    return _Lead(
        retained_a=paired.rounded(fmean(scenes.retained or 0 for scenes, _ in levels)),
        retained_b=paired.rounded(fmean(scenes.retained or 0 for _, scenes in levels)),
        by_scene=np.array([paired.rounded(part) for part in by_scene.values()]),
        lowest_plain_rate=min(scenes.plain_rate for both in levels for scenes in both),
    )


def _parts_of_lead(a: Scenes, b: Scenes) -> list[float]:
    """What each scene adds to b's retained share minus a's, at one level.

    A scene counts by how far it departs from the share that both would retain if they were alike.
    """
    common_share = (a.varied_rate + b.varied_rate) / (a.plain_rate + b.plain_rate)
    surplus_a = (a.varied - common_share * a.plain) / a.plain_rate
    surplus_b = (b.varied - common_share * b.plain) / b.plain_rate
    return (a.shares * (surplus_b - surplus_a)).tolist()
