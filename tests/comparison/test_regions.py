"""Regions of failure: their words, the search for them, and their test."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from robotrial.comparison.regions.confirming import Side, choose_fresh, confirm
from robotrial.comparison.regions.region import Between, OneOf, Region
from robotrial.comparison.regions.rounds import Rounds, round_sizes
from robotrial.comparison.regions.scenes import Scenes
from robotrial.core.factors import Factor

SIDE = Factor("y", "the target is", "m", "to the left", "to the right")
AHEAD = Factor("x", "the target is", "m", "ahead")
COUNT = Factor("n", "there are", positive="blocks")
TASK = Factor("task", "the task is")
ANY_REGION = Region.of([Between(SIDE, low=0.1)])


@pytest.mark.parametrize(
    ("conditions", "words"),
    [
        ([Between(SIDE, low=0.12)], "the target is over 12 cm to the left"),
        ([Between(SIDE, high=-0.07)], "the target is at least 7 cm to the right"),
        ([Between(SIDE, low=-0.07)], "the target is under 7 cm to the right"),
        ([Between(SIDE, -0.2, -0.1)], "the target is between 10 and 20 cm to the right"),
        ([Between(SIDE, -0.02, 0.055)], "the target is between 2 cm to the right and 5.5 cm to the left"),
        ([Between(SIDE, low=0.1), Between(SIDE, -0.1, 0.2)], "the target is between 10 and 20 cm to the left"),
        (
            [Between(SIDE, low=0.1), Between(AHEAD, high=0.4)],
            "the target is over 10 cm to the left and at most 40 cm ahead",
        ),
        ([Between(COUNT, 2, 5, is_whole=True)], "there are between 3 and 5 blocks"),
        (
            [Between(COUNT, 2, 3, is_whole=True), OneOf(TASK, ("a", "b c"))],
            'the task is a or "b c" and there are 3 blocks',
        ),
        ([Between(Factor("f", "friction loses", "share"), low=0.5)], "friction loses over 50%"),
    ],
)
def test_a_region_reads_as_a_clause(conditions, words):
    assert str(Region.of(conditions)) == words


@given(st.lists(st.one_of(st.none(), st.floats(-1e6, 1e6), st.sampled_from([np.nan, np.inf])), max_size=30))
def test_each_condition_has_scenes_on_both_sides_and_none_that_lacks_its_factor(values):
    scenes = Scenes([{} if value is None else {SIDE: value} for value in values])
    is_known = np.array([value is not None and np.isfinite(value) for value in values], dtype=bool)
    weights = scenes.conditions()
    assert sum(weights.values()) == pytest.approx(1 if weights else 0)
    for condition in weights:
        meets = scenes.meeting(condition)
        assert not meets[~is_known].any()
        assert not meets[is_known].all()


@given(st.integers(1, 10_000))
def test_the_rounds_spend_the_budget_and_are_few(trials):
    sizes = list(round_sizes(trials))
    assert sum(sizes) == trials
    assert len(sizes) < 60


def test_the_search_finds_a_corner_as_often_as_three_times_as_many_uniform_trials():
    """A quick version of benchmarks/search.py: the corner holds 5% of the scenes, and six factors are irrelevant."""
    values = np.random.default_rng(0).random((2000, 8))
    factors = [Factor(f"f{number}", f"f{number} is") for number in range(8)]
    scenes = Scenes([dict(zip(factors, row, strict=True)) for row in values.tolist()])
    planted = values[:, :2].min(axis=1) > 1 - np.sqrt(0.05)

    def finds(seed, trials, is_adaptive):
        rng = np.random.default_rng(seed)
        failed = (rng.random(len(scenes)) < np.where(planted, 0.9, 0.1)).astype(float)
        unplayed = iter(rng.permutation(len(scenes)))
        rounds = Rounds(scenes, seed)
        for size in round_sizes(trials):
            places = rounds.choose(size) if is_adaptive else np.fromiter(unplayed, int, size)
            rounds.record(places, failed[places])
        stated = scenes.within(rounds.posterior.best_region())
        return (stated & planted).sum() / (stated | planted).sum() >= 0.7

    adaptive = sum(finds(seed, 80, is_adaptive=True) for seed in range(8))
    uniform = sum(finds(seed, 240, is_adaptive=False) for seed in range(8))
    assert adaptive >= max(uniform, 6)


def side(failures, successes, unknown=0, left_out=0):
    return Side(np.repeat([1, 0, np.nan], [failures, successes, unknown + left_out]), left_out)


@pytest.mark.parametrize(("n_inside", "n_outside"), [(4, 5), (15, 15), (5, 25)])
def test_a_policy_that_fails_at_random_is_seldom_confirmed_at_any_rate(n_inside, n_outside):
    confirmed = [
        (inside, outside)
        for inside in range(n_inside + 1)
        for outside in range(n_outside + 1)
        if confirm(ANY_REGION, 0.1, side(inside, n_inside - inside), side(outside, n_outside - outside)).is_confirmed
    ]
    inside, outside = np.array(confirmed).T
    for rate in np.linspace(0.05, 0.95, 19):
        assert (binom.pmf(inside, n_inside, rate) * binom.pmf(outside, n_outside, rate)).sum() <= 0.025


def test_unknown_outcomes_are_in_no_rate_and_can_withhold_the_verdict():
    with_left_out = confirm(ANY_REGION, 0.1, side(6, 0, left_out=9), side(0, 8, left_out=7))
    assert (with_left_out.is_confirmed, with_left_out.n_unscored) == (True, 16)

    with_errors = confirm(ANY_REGION, 0.1, side(6, 0, unknown=9), side(0, 8, unknown=7))
    assert (with_errors.inside, with_errors.outside) == (with_left_out.inside, with_left_out.outside)
    assert (with_errors.inside.n, with_errors.p_value < 0.001, with_errors.is_confirmed) == (6, True, False)
    assert not confirm(ANY_REGION, 0.1, side(0, 0, unknown=5), side(0, 0, left_out=5)).is_confirmed


def test_the_other_side_gets_the_trials_that_one_has_no_scenes_for():
    is_inside = np.arange(100) % 25 == 0
    assert [len(places) for places in choose_fresh(is_inside, 20)] == [4, 16]
    assert [len(places) for places in choose_fresh(~is_inside, 20)] == [16, 4]
