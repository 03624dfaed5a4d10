"""Testing every pair of runs, episode by episode, with a correction for the number of tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from robotrial.comparison import paired
from robotrial.comparison.groups import Groups
from robotrial.comparison.measures import SUCCESS, EpisodeMeans, Measure, further_measures
from robotrial.comparison.model import Effect, Flip, Needed, Pair, Row, Run
from robotrial.comparison.sequential import ALPHA
from robotrial.comparison.stopped import anytime_effects
from robotrial.helpers.errors import InputError


class _Test(NamedTuple):
    """What one test compares: two runs, on one group of episodes or on all."""

    a: str
    b: str
    group: str | None = None


_Family = dict[_Test, Effect]
"""The results of the tests that one correction covers."""
_Means = dict[int, float]
"""A run's mean by episode index."""


def make_pairs(runs: Sequence[Run], groups: Groups) -> list[Pair]:
    """Compare each run with each later one.

    Holm's correction covers all pairs: for success, for each metric, and for all the groups of one kind. A pair with
    a run that was free to stop early gets only the anytime-valid test of success.

    Raises:
        InputError: If two runs have no scored episode in common.
    """
    run_pairs = list(combinations(runs, 2))
    anytime = anytime_effects(runs)
    fixed_sample = [(a.name, b.name) for a, b in run_pairs if (a.name, b.name) not in anytime]

    success_means = _means_by_run(SUCCESS, runs)
    success = _test_family(SUCCESS, success_means, fixed_sample)
    success |= {_Test(a, b): effect for (a, b), effect in anytime.items() if effect is not None}
    metrics = {
        measure.name: _test_family(measure, _means_by_run(measure, runs), fixed_sample)
        for measure in further_measures(runs)
    }
    breakdown = {kind: _test_family(SUCCESS, success_means, fixed_sample, groups[kind]) for kind in groups}

    pairs = []
    for a, b in run_pairs:
        test = _Test(a.name, b.name)
        if test not in success:
            raise InputError(f"{a.name} and {b.name} have no scored episode in common. Run both on the same episodes.")
        effect = success[test]
        means_a = success_means[a.name]
        means_b = success_means[b.name]

        bounds = None
        if (a.name, b.name) not in anytime:
            bounds = _difference_bounds(means_a, means_b)
        needed = None
        if effect.verdict == "not_separated" and not effect.withheld:
            needed = _needed_size(a, b, means_a.seen, means_b.seen, ALPHA / len(run_pairs))

        pair = Pair(
            a=a.name,
            b=b.name,
            success=effect,
            metrics={name: family[test] for name, family in metrics.items() if test in family},
            breakdown={kind: _effects_by_group(family, a, b, groups[kind]) for kind, family in breakdown.items()},
            flipped=tuple(_flips(a, b, means_a.seen, means_b.seen)),
            bounds=bounds,
            needed=needed,
        )
        pairs.append(pair)
    return pairs


def _means_by_run(measure: Measure, runs: Sequence[Run]) -> dict[str, EpisodeMeans]:
    return {run.name: measure.episode_means(run) for run in runs}


def _test_family(
    measure: Measure,
    means: Mapping[str, EpisodeMeans],
    name_pairs: Sequence[tuple[str, str]],
    groups: Mapping[str, list[int]] | None = None,
) -> _Family:
    """Test these pairs of runs on each of the `groups` of episodes, or else on all episodes.

    A verdict stands only if it is the same when the trials without a trustworthy score all go one way, or the other.
    """
    run_tests = partial(_run_tests, measure, name_pairs, groups)
    seen = {name: run_means.seen for name, run_means in means.items()}
    family = run_tests(seen, seen)
    if all(run_means.is_certain for run_means in means.values()):
        return family

    worst = {name: run_means.worst for name, run_means in means.items()}
    best = {name: run_means.best for name, run_means in means.items()}
    favouring_a = run_tests(best, worst)
    favouring_b = run_tests(worst, best)
    for test, effect in family.items():
        if means[test.a].is_certain and means[test.b].is_certain:
            continue
        if favouring_a[test].verdict != effect.verdict or favouring_b[test].verdict != effect.verdict:
            family[test] = replace(effect, verdict="not_separated", withheld=True)
    return family


def _run_tests(
    measure: Measure,
    name_pairs: Sequence[tuple[str, str]],
    groups: Mapping[str, list[int]] | None,
    means_as_a: Mapping[str, _Means],
    means_as_b: Mapping[str, _Means],
) -> _Family:
    """The corrected tests, in which a run has `means_as_a` where it is run a, and `means_as_b` where it is run b."""
    family = {}
    for a, b in name_pairs:
        means_a = means_as_a[a]
        means_b = means_as_b[b]
        if groups is None:
            episodes_by_test = {_Test(a, b): list(means_a)}
        else:
            episodes_by_test = {_Test(a, b, group): episodes for group, episodes in groups.items()}

        for test, episodes in episodes_by_test.items():
            shared = [index for index in episodes if index in means_a and index in means_b]
            if shared:
                values_a = [means_a[index] for index in shared]
                values_b = [means_b[index] for index in shared]
                family[test] = measure.effect(values_a, values_b)
    return _holm_corrected(family)


def _holm_corrected(family: _Family) -> _Family:
    p_values = paired.holm([effect.p_unadjusted for effect in family.values()])
    corrected = {}
    for (test, effect), p_value in zip(family.items(), p_values, strict=True):
        corrected[test] = replace(effect, p_value=p_value, verdict=paired.verdict(effect.difference, p_value))
    return corrected


def _effects_by_group(family: _Family, a: Run, b: Run, groups: Mapping[str, list[int]]) -> dict[str, Effect]:
    effects = {}
    for group in groups:
        test = _Test(a.name, b.name, group)
        if test in family:
            effects[group] = family[test]
    return effects


def _flips(a: Run, b: Run, rates_a: _Means, rates_b: _Means) -> Iterator[Flip]:
    for index in sorted(rates_a.keys() & rates_b.keys()):
        a_solves = rates_a[index] > 0.5
        b_solves = rates_b[index] > 0.5
        if a_solves != b_solves:
            row_a = _example_trial(a.scenes[index], a_solves)
            row_b = _example_trial(b.scenes[index], b_solves)
            yield Flip(index, row_a.prompt or row_b.prompt, rates_a[index], rates_b[index], row_a, row_b)


def _example_trial(rows: list[Row], success: bool) -> Row:
    """A trial with this outcome, and with a video if one has."""
    return max(rows, key=lambda row: (row.success == success, row.video_path is not None))


def _difference_bounds(a: EpisodeMeans, b: EpisodeMeans) -> tuple[float, float] | None:
    """The lowest and highest difference that two runs' trials without a trustworthy score allow."""
    if a.is_certain and b.is_certain:
        return None
    shared = a.worst.keys() & b.worst.keys()
    lowest = fmean(b.worst[index] - a.best[index] for index in shared)
    highest = fmean(b.best[index] - a.worst[index] for index in shared)
    return lowest, highest


def _needed_size(a: Run, b: Run, rates_a: _Means, rates_b: _Means, alpha: float) -> Needed:
    shared = sorted(rates_a.keys() & rates_b.keys())
    differences = [rates_b[index] - rates_a[index] for index in shared]
    seeds = min(a.n_seeds, b.n_seeds)
    seed_variance = None
    if seeds > 1:
        seed_variance = _seed_variance(a, rates_a, shared) + _seed_variance(b, rates_b, shared)
    return paired.needed(differences, seeds, seed_variance, alpha)


def _seed_variance(run: Run, rates: _Means, episodes: list[int]) -> float:
    """The variance that the seeds give to an episode's success rate, averaged over these episodes."""
    variances = []
    for index in episodes:
        degrees_of_freedom = max(1, len(run.scenes[index]) - 1)
        variances.append(rates[index] * (1 - rates[index]) / degrees_of_freedom)
    return fmean(variances)
