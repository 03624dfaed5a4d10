"""The result of a whole stress test: the comparison of its policies, its verdict and its warnings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from robotrial.comparison.model import Run
from robotrial.comparison.robustness import words
from robotrial.comparison.robustness.ladder import Curves
from robotrial.comparison.robustness.model import AxisComparison, PolicyResult, StressResult
from robotrial.comparison.robustness.two_policies import compare_policies
from robotrial.comparison.sequential import ALPHA
from robotrial.comparison.words import listed
from robotrial.results.variations import level_text

_MANY_LEFT_OUT = 0.25
"""A level that leaves out more than this share of the scenes gets a warning."""


def conclude(
    folder: Path, played: Sequence[tuple[PolicyResult, Run, Curves]], n_tests: int, background: str | None
) -> StressResult:
    """Join the results of one or two policies.

    Args:
        folder: The stress test's folder.
        played: Each policy's result, with its plain run and its curves.
        n_tests: The number of tests that the results are corrected for.
        background: The `--vary` that all runs share.
    """
    policies = tuple(policy for policy, _, _ in played)
    comparison: tuple[AxisComparison, ...] = ()
    if len(played) == 2:
        (a, _, curves_a), (b, _, curves_b) = played
        comparison = compare_policies(a, b, curves_a, curves_b)

    runs = []
    warnings = []
    for policy, plain, curves in played:
        own_runs = [plain, *(pair.varied for curve in curves.values() for pair in curve.values())]
        runs += own_runs
        whose = f"{policy.name}: " if len(played) > 1 else ""
        warnings += [whose + warning for warning in _warnings(policy, own_runs, n_tests)]

    searches = [policy.search for policy in policies if policy.search is not None]
    return StressResult(
        folder=folder,
        policies=policies,
        comparison=comparison,
        n_tests=n_tests,
        n_trials=sum(run.n_trials for run in runs) + sum(search.n_trials for search in searches),
        n_errors=sum(run.n_errors + run.n_unfinished for run in runs) + sum(search.n_errors for search in searches),
        background=background,
        verdict=words.verdict(policies, comparison),
        warnings=tuple(warnings),
    )


def _warnings(policy: PolicyResult, runs: Sequence[Run], n_tests: int) -> Iterator[str]:
    """What limits one policy's result. The first of its `runs` is the plain one."""
    plain = runs[0]
    n_solved = sum(1 for rate in plain.means().values() if rate)
    n_needed = _scenes_needed(n_tests)
    if policy.axes and 0 < n_solved < n_needed:
        yield (
            f"Scenes that the plain run solves: {n_solved}. A level must lose {n_needed} to be significant among "
            f"{n_tests} tests. Play more episodes, or fewer axes."
        )

    with_errors = [run for run in runs if run.n_errors]
    if with_errors:
        first_error = next(row.error for row in with_errors[0].rows if row.error and not row.left_out)
        yield (
            f"Trials that ended in an error: {sum(run.n_errors for run in runs)}. --retry-errors plays them again. "
            f"The first, in {with_errors[0].folder.name}: {first_error.splitlines()[0]}"
        )

    unfinished = [run.folder.name for run in runs if run.n_unfinished]
    if unfinished:
        yield f"No trial got through at {listed(unfinished)}. Mend the cause, then resume with --retry-errors."

    n_scenes = len(plain.episode_indices)
    for axis in policy.axes:
        thinned = [result for result in axis.levels if result.n_left_out > _MANY_LEFT_OUT * n_scenes]
        if thinned:
            yield (
                f"{axis.name} at {level_text(thinned[0].level, axis.unit)} leaves out {thinned[0].n_left_out} "
                f"of {n_scenes} scenes as no fair test. Its figures there hold for the other scenes only."
            )
    yield from plain.notes_on_success


def _scenes_needed(n_tests: int) -> int:
    """The fewest scenes that a level must lose, while it wins none, for the corrected sign test to be significant."""
    count = 1
    while 2 * n_tests / 2**count > ALPHA:
        count += 1
    return count
