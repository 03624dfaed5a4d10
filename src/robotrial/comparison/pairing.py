"""Testing every pair of runs, with a correction for the number of tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np

from robotrial.comparison import paired, unpaired
from robotrial.comparison.design import Design, Means
from robotrial.comparison.groups import Groups
from robotrial.comparison.matching import aligned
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
_Designs = Mapping[tuple[str, str], Design]
"""The design of each pair that is tested, by the names of its runs."""


def success_effect(a: Run, b: Run) -> Effect:
    """The test of two runs' success, without a correction: paired on the scenes that they share, and else unpaired.

    The protocols are not checked.

    Raises:
        InputError: If the runs have no scored trials that can be held against each other.
    """
    if a.name == b.name:
        b = replace(b, name=f"{b.name} (2)")
    a, b = aligned([a, b])
    if a.decision or b.decision:
        effect = anytime_effects([a, b])[a.name, b.name]
    else:
        family = _test_family(SUCCESS, _means_by_run(SUCCESS, [a, b]), {(a.name, b.name): Design.of(a, b)})
        effect = family.get(_Test(a.name, b.name))
    if effect is None:
        raise _nothing_in_common(a, b)
    return effect


def make_pairs(runs: Sequence[Run], groups: Groups) -> list[Pair]:
    """Compare each run with each later one. The runs are `aligned`: one episode index is one scene in all of them.

    Holm's correction covers all pairs: for success, for each metric, and for all the groups of one kind. A pair with
    a run that was free to stop early gets only the anytime-valid test of success.

    Raises:
        InputError: If two runs have no scored trials that can be held against each other.
    """
    run_pairs = list(combinations(runs, 2))
    anytime = anytime_effects(runs)
    designs = {(a.name, b.name): Design.of(a, b, runs) for a, b in run_pairs}
    fixed_sample = {names: design for names, design in designs.items() if names not in anytime}
    by_scene = {names: design for names, design in fixed_sample.items() if design.is_paired}

    success_means = _means_by_run(SUCCESS, runs)
    success = _test_family(SUCCESS, success_means, fixed_sample)
    success |= {_Test(a, b): effect for (a, b), effect in anytime.items() if effect is not None}
    metrics = {
        measure.name: _test_family(measure, _means_by_run(measure, runs), by_scene)
        for measure in further_measures(runs)
    }
    breakdown = {kind: _test_family(SUCCESS, success_means, fixed_sample, groups[kind]) for kind in groups}

    pairs = []
    for a, b in run_pairs:
        test = _Test(a.name, b.name)
        if test not in success:
            raise _nothing_in_common(a, b)
        effect = success[test]
        design = designs[a.name, b.name]
        means_a = success_means[a.name]
        means_b = success_means[b.name]

        bounds = None
        if (a.name, b.name) not in anytime:
            bounds = _difference_bounds(design, means_a, means_b)
        needed = None
        if effect.verdict == "not_separated" and not effect.withheld:
            needed = _needed_size(a, b, design, ALPHA / len(run_pairs))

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


def _nothing_in_common(a: Run, b: Run) -> InputError:
    return InputError(f"{a.name} and {b.name} have no scored episode in common. Run both on the same episodes.")


def _means_by_run(measure: Measure, runs: Sequence[Run]) -> dict[str, EpisodeMeans]:
    return {run.name: measure.episode_means(run) for run in runs}


def _test_family(
    measure: Measure,
    means: Mapping[str, EpisodeMeans],
    designs: _Designs,
    groups: Mapping[str, list[int]] | None = None,
) -> _Family:
    """Test these pairs of runs on each of the `groups` of episodes, or else on all episodes.

    A verdict stands only if it is the same when the trials without a trustworthy score all go one way, or the other.
    """
    run_tests = partial(_run_tests, measure, designs, groups)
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
    designs: _Designs,
    groups: Mapping[str, list[int]] | None,
    means_as_a: Mapping[str, Means],
    means_as_b: Mapping[str, Means],
) -> _Family:
    """The corrected tests, in which a run has `means_as_a` where it is run a, and `means_as_b` where it is run b."""
    family = {}
    for (a, b), design in designs.items():
        means_a = means_as_a[a]
        means_b = means_as_b[b]
        if groups is None:
            episodes_by_test = {_Test(a, b): list(means_a | means_b)}
        else:
            episodes_by_test = {_Test(a, b, group): episodes for group, episodes in groups.items()}

        for test, episodes in episodes_by_test.items():
            effect = design.effect(measure, _within(means_a, episodes), _within(means_b, episodes))
            if effect is not None:
                family[test] = effect
    return _holm_corrected(family)


def _within(means: Means, episodes: list[int]) -> Means:
    return {index: means[index] for index in episodes if index in means}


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


def _flips(a: Run, b: Run, rates_a: Means, rates_b: Means) -> Iterator[Flip]:
    for index in sorted(rates_a.keys() & rates_b.keys()):
        a_solves = rates_a[index] > 0.5
        b_solves = rates_b[index] > 0.5
        if a_solves != b_solves:
            rows_a = [row for row in a.scenes[index] if row.success == a_solves]
            rows_b = [row for row in b.scenes[index] if row.success == b_solves]
            row_a, row_b = _example_trials(rows_a, rows_b)
            yield Flip(index, row_a.prompt or row_b.prompt, rates_a[index], rates_b[index], row_a, row_b)


def _example_trials(rows_a: list[Row], rows_b: list[Row]) -> tuple[Row, Row]:
    """A trial from each list: of one seed if they share any, and with as many videos as possible."""
    by_seed_b = {row.policy_seed: row for row in sorted(rows_b, key=_has_video)}
    of_one_seed = [(row, by_seed_b[row.policy_seed]) for row in rows_a if row.policy_seed in by_seed_b]
    if of_one_seed:
        return max(of_one_seed, key=lambda rows: sum(map(_has_video, rows)))
    return max(rows_a, key=_has_video), max(rows_b, key=_has_video)


def _has_video(row: Row) -> bool:
    return row.video_path is not None


def _difference_bounds(design: Design, a: EpisodeMeans, b: EpisodeMeans) -> tuple[float, float] | None:
    """The lowest and highest difference that two runs' trials without a trustworthy score allow."""
    if a.is_certain and b.is_certain:
        return None
    return design.difference(a.best, b.worst), design.difference(a.worst, b.best)


def _needed_size(a: Run, b: Run, design: Design, alpha: float) -> Needed:
    rates_a = a.means()
    rates_b = b.means()
    seeds = min(a.n_seeds, b.n_seeds)
    if not design.is_paired:
        return unpaired.needed(design.blocks(rates_a, rates_b), seeds, alpha)

    shared = sorted(rates_a.keys() & rates_b.keys())
    differences = np.array([rates_b[index] - rates_a[index] for index in shared])
    weights = design.weights(shared)
    if weights is not None:  # The plain mean of these is the weighted mean, and varies as much.
        differences *= np.multiply(weights, len(shared))
    seed_variance = None
    if seeds > 1:
        seed_variance = _seed_variance(a, rates_a, shared) + _seed_variance(b, rates_b, shared)
    return paired.needed(differences, seeds, seed_variance, alpha)


def _seed_variance(run: Run, rates: Means, episodes: list[int]) -> float:
    """The variance that the seeds give to an episode's success rate, averaged over these episodes."""
    variances = []
    for index in episodes:
        degrees_of_freedom = max(1, len(run.scenes[index]) - 1)
        variances.append(rates[index] * (1 - rates[index]) / degrees_of_freedom)
    return fmean(variances)
