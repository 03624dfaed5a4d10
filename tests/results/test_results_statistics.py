import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from robotrial.results.statistics import Tally, wilson


def rate_of(outcomes):
    tally = Tally()
    for scene, outcome in outcomes:
        tally.add(scene, bool(outcome))
    return tally.rate()


@given(st.lists(st.booleans(), min_size=1, max_size=300))
def test_one_trial_per_scene_gives_scipys_wilson_interval(outcomes):
    expected = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    assert rate_of(enumerate(outcomes)).ci95 == pytest.approx(tuple(expected), abs=1e-12)


@given(st.lists(st.booleans(), min_size=1, max_size=50), st.integers(2, 5))
def test_seeds_that_always_agree_add_no_confidence(outcomes, seeds):
    assert rate_of(list(enumerate(outcomes)) * seeds).ci95 == pytest.approx(rate_of(enumerate(outcomes)).ci95)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=60))
def test_the_interval_lies_between_those_of_the_trials_and_of_the_scenes(outcomes):
    rate = rate_of(outcomes)
    narrow, wide = wilson(rate.rate, rate.n), wilson(rate.rate, len(dict(outcomes)))
    ends = [0, wide[0], rate.ci95[0], narrow[0], rate.rate, narrow[1], rate.ci95[1], wide[1], 1]
    assert np.diff(ends).min() > -1e-12
    assert rate_of(outcomes[::-1]) == rate


def test_the_interval_covers_the_true_rate_when_scenes_differ():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        outcomes = random.random((30, 5)) < random.beta(0.7, 0.3, (30, 1))
        low, high = rate_of((scene, outcome) for scene, row in enumerate(outcomes) for outcome in row).ci95
        covered += low <= 0.7 <= high
    assert 930 <= covered <= 980


def test_no_trials_give_no_rate():
    assert (rate_of([]).rate, rate_of([]).ci95, str(rate_of([]))) == (None, None, "no trial scored")
