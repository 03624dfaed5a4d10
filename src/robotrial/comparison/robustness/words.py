"""The sentences and phrases that describe a stress test."""

from collections.abc import Iterator, Sequence

from robotrial.comparison.robustness.model import AxisComparison, AxisResult, PolicyResult
from robotrial.comparison.words import listed, some_of
from robotrial.results.variations import level_text

# Why an axis is undecided.
ERRORS = "the trials without a trustworthy score could change the verdict"
ALL_LEFT_OUT = "every scene is left out"
TOO_FEW = "the plain run has too few successes for a significant loss"


def axis_summary(axis: AxisResult, doubt: str | None) -> str:
    """What an axis shows, in a few words. `doubt` is why it is undecided, if it is."""
    if axis.verdict == "not_reached":
        return "does not reach the policy"
    if axis.breaking_point is not None:
        finding = _breaking_point(axis, axis.breaking_point)
        return f"{finding}, but {doubt}" if doubt else finding
    if doubt:
        return f"undecided: {doubt}"

    if axis.is_fragile:
        worst = min((result for result in axis.levels if result.loses), key=lambda result: result.retained or 0)
        preposition = "with" if axis.has_named_levels else "at"
        lost = 1 - (worst.retained or 0)
        return f"loses {lost:.0%} of its successes {preposition} {level_text(worst.level, axis.unit)}"

    tested = [result.level for result in axis.levels if result.effect is not None]
    if axis.has_named_levels:
        return f"no loss shown with {listed(list(map(level_text, tested)))}"
    return f"no loss shown up to {level_text(tested[-1], axis.unit)}"


def _breaking_point(axis: AxisResult, point: float) -> str:
    low, high = axis.breaking_point_ci95 or (0, None)
    finding = f"breaks at {level_text(point, axis.unit)}"
    if high is None and not low:
        return f"{finding} (too few scenes for an interval)"
    if high is None:
        return f"{finding} ({level_text(low)} or more)"
    if low == high:
        return finding
    return f"{finding} ({level_text(low)} to {level_text(high)})"


def comparison_summary(comparison: AxisComparison, a: PolicyResult, b: PolicyResult) -> str:
    """Which of two policies is more robust on an axis, in a few words."""
    unreached = [policy.name for policy in (a, b) if policy.axis(comparison.axis).verdict == "not_reached"]
    if len(unreached) == 2:
        return "not separated: it reaches neither policy"
    if comparison.withheld:
        return f"not separated: {ERRORS}"
    if comparison.retained_a is None or comparison.retained_b is None:
        return "not separated: a policy has no plain success on the scenes that both have a score in"

    kept_a = f"{comparison.retained_a:.0%}"
    kept_b = f"{comparison.retained_b:.0%}"
    summary = {
        "a_better": f"{a.name} is more robust: it keeps {kept_a} of its successes, against {kept_b}",
        "b_better": f"{b.name} is more robust: it keeps {kept_b} of its successes, against {kept_a}",
        "not_separated": f"not separated: they keep {kept_a} and {kept_b} of their successes",
    }[comparison.verdict]
    if unreached:
        summary += f" (the axis does not reach {unreached[0]})"
    return summary


def verdict(policies: Sequence[PolicyResult], comparison: Sequence[AxisComparison]) -> str:
    """The conclusion of a stress test."""
    if not policies[0].axes:
        findings = {policy.name: policy.search.sentence for policy in policies if policy.search is not None}
        if len(policies) > 1:
            return " ".join(f"{name}: {sentence}" for name, sentence in findings.items())
        return findings.get(policies[0].name, "No axis was swept.")
    if comparison:
        return _verdict_on_two(policies, comparison)
    return " ".join(_sentences_on_one(policies[0]))


def _sentences_on_one(policy: PolicyResult) -> Iterator[str]:
    if not policy.plain.count:
        yield "The policy solves no plain scene, so it has no successes to lose."
        return

    fragile = [axis for axis in policy.axes if axis.is_fragile]
    if len(fragile) == 1:
        yield f"The policy is fragile on {fragile[0].name}: it {fragile[0].summary}."
    elif fragile:
        yield f"The policy is fragile on {len(fragile)} of {_count_axes(len(policy.axes))}."
        yield f"The worst is {fragile[0].name}: it {fragile[0].summary}."
    else:
        yield "No axis shows a significant loss."

    undecided = [axis.name for axis in policy.axes if axis.verdict == "undecided"]
    if undecided:
        yield f"Undecided: {_some_axes(undecided)}."
    unreached = [axis.name for axis in policy.axes if axis.verdict == "not_reached"]
    if unreached:
        yield f"The policy is not reached by {_some_axes(unreached)}."


def _verdict_on_two(policies: Sequence[PolicyResult], comparison: Sequence[AxisComparison]) -> str:
    a, b = policies
    clauses = []
    for name, wins in ((a.name, "a_better"), (b.name, "b_better")):
        axes = [entry.axis for entry in comparison if entry.verdict == wins]
        if axes:
            clauses.append(f"{name} is more robust on {_some_axes(axes)}")
    if not clauses:
        return f"{a.name} and {b.name} are not separated on {_count_axes(len(comparison))}."

    sentence = f"{'; '.join(clauses)}."
    n_level = sum(entry.verdict == "not_separated" for entry in comparison)
    if n_level:
        sentence += f" They are not separated on {_count_axes(n_level)}."
    return sentence


def _count_axes(count: int) -> str:
    return "1 axis" if count == 1 else f"{count} axes"


def _some_axes(names: Sequence[str]) -> str:
    return some_of(names, "other axes")
