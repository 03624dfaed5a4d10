"""The statistics of a stress test, on simulated runs. benchmarks/stress_error_rates.py has the full tables."""

import math
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.planted_curves import LEVELS, Planted, draw_threshold, holds, run_of, stress_one, stress_two

from robotrial.comparison.model import Row, Run
from robotrial.comparison.robustness.conclusion import conclude
from robotrial.comparison.robustness.ladder import Ladder, catch_up, count_tests, sweep_axes
from robotrial.comparison.robustness.levels import PairedLevel
from robotrial.comparison.robustness.verdicts import judge_policy

WIND = Ladder("wind", "m/s", LEVELS)
N = 40
ALL_SOLVED = [True] * N


def run_with(outcomes):
    """A run with one seed. An outcome may also be an `error`, `left out`, or `doubtful`, which is a failure."""
    rows = []
    for index, outcome in enumerate(outcomes):
        if outcome == "doubtful":
            rows.append(Row(index, 0, False, in_doubt=True))
        elif isinstance(outcome, str):
            rows.append(Row(index, 0, None, error=outcome, left_out=outcome == "left out"))
        else:
            rows.append(Row(index, 0, outcome))
    return Run.of("run", Path("run"), rows)


def player(plain, outcomes_at, reaches=lambda level: True):
    return lambda wanted: [PairedLevel(plain, run_with(outcomes_at(level)), reaches(level)) for _, level in wanted]


def axis_of(outcomes_at, plain_outcomes=ALL_SOLVED, ladder=WIND, reaches=lambda level: True):
    plain = run_with(plain_outcomes)
    curves = sweep_axes([ladder], player(plain, outcomes_at, reaches))
    (axis,) = judge_policy("policy", plain, [ladder], curves, count_tests([ladder], 1)).axes
    return axis


def up_to(threshold):
    return lambda level: [level < threshold] * N


def played(axis):
    return [result.level for result in axis.levels]


def compared(plain_a, at_a, plain_b, at_b):
    plains = [run_with(plain_a), run_with(plain_b)]
    plays = [player(plains[0], at_a), player(plains[1], at_b)]
    curves = [sweep_axes([WIND], play) for play in plays]
    catch_up(curves[1], curves[0], plays[1])
    catch_up(curves[0], curves[1], plays[0])
    entries = [
        (judge_policy(name, plain, [WIND], own, 12), plain, own)
        for name, plain, own in zip("ab", plains, curves, strict=True)
    ]
    return conclude(Path(), entries, 12, None).comparison[0]


@pytest.mark.parametrize(
    ("shape", "rate", "is_noisy", "scenes", "widest"),
    [("hard", 0.7, False, 20, 1.2), ("by scene", 1.0, False, 50, 3.5), ("soft", 0.7, True, 100, 4)],
)
def test_the_interval_holds_a_planted_threshold_and_is_not_wide(shape, rate, is_noisy, scenes, widest):
    rng = np.random.default_rng(0)
    covered = []
    widths = []
    for _ in range(60):
        truth = draw_threshold(rng)
        (axis,) = stress_one(Planted(shape, rate, truth, is_noisy), rng, scenes).axes
        low, high = axis.breaking_point_ci95
        covered.append(holds(axis, truth))
        widths.append(high / low if low and high else math.inf)
        assert axis.breaking_point is None or holds(axis, axis.breaking_point)
    assert fmean(covered) >= 0.9
    assert median(widths) <= widest


@pytest.mark.parametrize("seeds", [1, 3])
def test_an_indifferent_policy_is_seldom_fragile_on_any_axis(seeds):
    rng = np.random.default_rng(1)
    results = [stress_one(Planted("soft", 0.5, is_noisy=True), rng, 40, n_axes=3, n_seeds=seeds) for _ in range(60)]
    assert fmean(any(axis.is_fragile for axis in result.axes) for result in results) <= 0.05
    assert fmean(any(axis.breaking_point for axis in result.axes) for result in results) <= 0.05


@pytest.mark.parametrize(("shape", "is_noisy"), [("by scene", False), ("soft", True)])
def test_a_plain_rate_makes_no_policy_more_robust_and_a_higher_threshold_does(shape, is_noisy):
    rng = np.random.default_rng(2)
    weak = Planted(shape, 0.4, 0.05, is_noisy)
    equal = [stress_two(weak, replace(weak, plain_rate=1.0), rng, 60)[0].verdict for _ in range(30)]
    assert equal.count("not_separated") >= 28
    brittle = replace(weak, plain_rate=1.0, threshold=0.01)
    unequal = [stress_two(weak, brittle, rng, 60)[0].verdict for _ in range(10)]
    assert unequal.count("a_better") >= 9


@given(st.floats(0.001, 0.3))
def test_added_levels_are_readable_and_close_in_on_a_sudden_drop(threshold):
    axis = axis_of(up_to(threshold))
    low, high = axis.breaking_point_ci95
    assert low < threshold <= high
    assert low <= axis.breaking_point <= high
    assert high / low < (1.2 if threshold > LEVELS[0] else 2.1)
    assert all(float(f"{level:.3g}") == level for level in played(axis))
    assert sum(result.is_added for result in axis.levels) == 4
    assert sum(level >= threshold for level in played(axis) if level in LEVELS) == 1


@pytest.mark.parametrize("threshold", range(1, 9))
def test_whole_levels_find_the_first_that_breaks(threshold):
    axis = axis_of(up_to(threshold), ladder=Ladder("crowd", "people", (2, 4, 8), is_whole=True))
    assert (axis.breaking_point, axis.breaking_point_ci95) == (threshold, (threshold, threshold))
    assert all(isinstance(level, int) for level in played(axis))


def test_named_levels_say_which_break():
    outcomes = {"empty": [False] * N, "terse.txt": [index >= 15 for index in range(N)], "polite.txt": ALL_SOLVED}
    axis = axis_of(outcomes.get, ladder=Ladder("prompt", "", tuple(outcomes)))
    assert [result.loses for result in axis.levels] == [True, True, False]
    assert (axis.breaking_point, axis.breaking_point_ci95, axis.broken_by) == (None, None, ("empty",))
    assert axis.summary == "loses 100% of its successes with empty"


def test_own_levels_are_all_played():
    axis = axis_of(up_to(0), ladder=replace(WIND, plays_all=True, max_added=0))
    assert played(axis) == list(LEVELS)


def test_a_loss_of_less_than_half_is_fragile_without_a_breaking_point():
    axis = axis_of(lambda level: [level < 0.3 or index >= 12 for index in range(N)])
    assert (axis.verdict, axis.breaking_point, axis.breaking_point_ci95) == ("fragile", None, (0.3, None))
    assert axis.summary == "loses 30% of its successes at 0.3 m/s"
    top = axis.levels[-1].effect
    assert top.difference == pytest.approx(-0.3)
    assert top.p_value == pytest.approx(8 * 2 * 0.5**12)
    assert top.ci95[0] < -0.3 < top.ci95[1] < 0


def test_gains_make_up_for_losses():
    plain = [index < 20 for index in range(N)]
    axis = axis_of(lambda level: plain[::-1], plain)
    assert (axis.verdict, axis.breaking_point) == ("no_loss_shown", None)


@pytest.mark.parametrize("n_solved", [0, 1, 4])
def test_few_plain_successes_decide_nothing(n_solved):
    axis = axis_of(up_to(0), [index < n_solved for index in range(N)])
    assert (axis.verdict, axis.breaking_point, axis.breaking_point_ci95) == ("undecided", None, (0, None))
    assert played(axis) == [LEVELS[0]]
    assert axis.levels[0].effect.ci95[1] >= 0


def test_an_axis_that_does_not_reach_the_policy_shows_no_robustness():
    axis = axis_of(up_to(1), reaches=lambda level: False)
    assert (axis.verdict, axis.breaking_point_ci95, played(axis)) == ("not_reached", None, [0.01, 0.3])

    only_when_strong = axis_of(up_to(0.05), reaches=lambda level: level >= 0.05)
    assert holds(only_when_strong, 0.05)
    assert only_when_strong.breaking_point == pytest.approx(0.05, rel=0.1)


def test_a_scene_that_is_left_out_counts_on_neither_side():
    plain = [index < 30 for index in range(N)]
    axis = axis_of(lambda level: ["left out"] * 10 + plain[10:], plain)
    assert axis.verdict == "no_loss_shown"
    for result in axis.levels:
        assert (result.effect.n_scenes, result.effect.difference, result.retained) == (30, 0, 1)
        assert (result.n_left_out, result.n_untrusted) == (10, 0)
    assert axis_of(lambda level: ["left out"] * N).summary == "undecided: every scene is left out"


@pytest.mark.parametrize("untrusted", ["error", "doubtful"])
@pytest.mark.parametrize("n_untrusted", [28, N])
def test_trials_without_a_trustworthy_score_give_no_verdict_that_they_could_undo(untrusted, n_untrusted):
    def outcomes_at(level):
        return ALL_SOLVED if level < 0.1 else [untrusted] * n_untrusted + ALL_SOLVED[n_untrusted:]

    axis = axis_of(outcomes_at)
    assert (axis.verdict, axis.breaking_point, axis.breaking_point_ci95) == ("undecided", None, (0.03, None))
    assert not any(result.loses for result in axis.levels)


def test_a_few_errors_leave_a_clear_verdict_standing():
    axis = axis_of(lambda level: ["error"] * 2 + up_to(0.05)(level)[2:])
    assert axis.is_fragile
    assert axis.breaking_point == pytest.approx(0.05, rel=0.1)


def test_errors_that_could_undo_the_half_leave_a_loss_without_a_breaking_point():
    axis = axis_of(lambda level: [False] * 15 + ["error"] * 15 + [True] * 10)
    assert (axis.verdict, axis.breaking_point, axis.broken_by) == ("fragile", None, ())


def test_a_policy_is_not_more_robust_for_breaking_down_where_it_would_fail():
    def fails_in_half(level):
        return [index % 2 == 0 for index in range(N)]

    def crashes_in_that_half(level):
        return [success or "error" for success in fails_in_half(level)]

    def crashes_elsewhere(level):
        return ["error" if success else True for success in fails_in_half(level)]

    assert compared(ALL_SOLVED, fails_in_half, ALL_SOLVED, up_to(1)).verdict == "b_better"
    for outcomes_at in (crashes_in_that_half, crashes_elsewhere):
        comparison = compared(ALL_SOLVED, fails_in_half, ALL_SOLVED, outcomes_at)
        assert (comparison.verdict, comparison.withheld) == ("not_separated", True)

    def crashes_from_the_third_level(level):
        return ALL_SOLVED if level < 0.1 else ["error"] * N

    comparison = compared(
        ALL_SOLVED, lambda level: [index >= 12 for index in range(N)], ALL_SOLVED, crashes_from_the_third_level
    )
    assert (comparison.verdict, comparison.withheld) == ("not_separated", True)


def test_two_policies_are_held_against_their_own_plain_rates():
    half_solved = [index % 2 == 0 for index in range(N)]

    def weak_until(threshold):
        return lambda level: [success and level < threshold for success in half_solved]

    same = compared(ALL_SOLVED, up_to(0.05), half_solved, weak_until(0.05))
    assert (same.verdict, same.retained_a, same.p_value) == ("not_separated", same.retained_b, 1)
    later = compared(ALL_SOLVED, up_to(0.05), half_solved, weak_until(0.07))
    assert later.verdict == "b_better"
    assert 0 < later.ci95[0] < later.retained_b - later.retained_a < later.ci95[1]
    assert compared(ALL_SOLVED, up_to(0.05), [False] * N, up_to(0)).retained_b is None


def test_the_scene_is_the_unit_under_several_seeds():
    plain = run_of([[True] * 10] * 4)
    pair = PairedLevel(plain, run_of([[False] * 10] * 4))
    assert pair.effect(n_tests=1).p_value == pytest.approx(2 * 0.5**4)
    assert not pair.surely_breaks


def test_a_benchmark_weighs_its_tasks_equally():
    def run(solves_small_task):
        rows = [Row(index, 0, True, groups={"task": "large"}) for index in range(30)]
        rows += [Row(index, 0, solves_small_task, groups={"task": "small"}) for index in range(30, 40)]
        return replace(Run.of("run", Path("run"), rows), average="tasks")

    pair = PairedLevel(run(True), run(False))
    assert pair.retained == 0.5
    assert pair.effect(n_tests=1).difference == -0.5
    assert not pair.surely_holds


def test_the_axes_are_ranked_by_what_their_listed_levels_lose():
    thresholds = {"never": 9, "late": 0.2, "early": 0.02, "earlier": 0.012, "unseen": 9}
    ladders = [replace(WIND, name=name) for name in thresholds]
    plain = run_with(ALL_SOLVED)

    def play(wanted):
        return [
            PairedLevel(plain, run_with(up_to(thresholds[name])(level)), name != "unseen") for name, level in wanted
        ]

    result = judge_policy("policy", plain, ladders, sweep_axes(ladders, play), count_tests(ladders, 1))
    ranking = [(axis.name, axis.mean_loss) for axis in result.axes]
    assert ranking == [("earlier", 0.75), ("early", 0.75), ("late", 0.25), ("never", 0), ("unseen", 0)]
