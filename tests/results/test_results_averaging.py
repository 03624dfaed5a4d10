"""Averages over tasks and suites, and their intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.results.averaging import AveragedTally, Stratum, episode_weights
from robotrial.results.funnel import merged_order
from robotrial.results.statistics import wilson

AVERAGES = ("episodes", "tasks", "suites")


def averaged(average, counts):
    """The rate of tasks whose (successes, trials) are given by their suite and name."""
    tally = AveragedTally(average)
    for (suite, task), (successes, trials) in counts.items():
        for trial in range(trials):
            tally.add(Stratum(suite, task), (task, trial), trial < successes)
    return tally.rate()


@pytest.mark.parametrize(("average", "rate"), [("episodes", 15 / 40), ("tasks", 0.5), ("suites", 0.375)])
def test_each_average_has_its_own_weights(average, rate):
    result = averaged(average, {("a", "1"): (10, 10), ("a", "2"): (5, 10), ("b", "3"): (0, 20)})
    assert (result.count, result.n, result.rate) == (15, 40, pytest.approx(rate))


@given(st.lists(st.integers(0, 6), min_size=4, max_size=4), st.sampled_from(AVERAGES))
def test_a_balanced_run_has_the_pooled_rate_and_wilsons_interval(successes, average):
    result = averaged(average, {(str(task // 2), str(task)): (count, 6) for task, count in enumerate(successes)})
    assert result.rate == sum(successes) / 24
    assert result.ci95 == pytest.approx(wilson(result.rate, 24))


@given(st.lists(st.tuples(st.sampled_from([None, "a", "b"]), st.sampled_from("wxyz")), min_size=1))
def test_the_weights_of_the_episodes_add_up_to_one(places):
    strata = {index: Stratum(*place) for index, place in enumerate(places)}
    for average in AVERAGES:
        assert sum(episode_weights(average, strata).values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("rates", "sizes"),
    [((0.5, 0.5), (5, 100)), ((0.5, 0.02), (10, 200)), ((0.9, 0.6, 0.2), (40, 10, 4)), ((0.8,) * 10, (2,) * 9 + (20,))],
)
def test_the_interval_covers_the_mean_of_unequal_tasks(rates, sizes):
    generator = np.random.default_rng(0)
    covered = []
    for successes in generator.binomial(sizes, rates, (600, len(sizes))).tolist():
        counts = {(None, str(task)): pair for task, pair in enumerate(zip(successes, sizes, strict=True))}
        low, high = averaged("tasks", counts).ci95
        covered.append(low <= np.mean(rates) <= high)
    assert np.mean(covered) >= 0.93


def test_seeds_that_agree_add_no_precision():
    tally = AveragedTally("tasks")
    for scene in range(20):
        for _ in range(3):
            tally.add(Stratum(task=str(scene % 2)), scene, scene < 10)
    assert tally.rate().ci95 == pytest.approx(wilson(0.5, 20))


@given(st.permutations([("reached", "grasped", "placed"), ("opened", "reached", "placed"), ("turned on",), ()]))
def test_the_funnel_keeps_each_tasks_order_whichever_ends_first(orders):
    assert merged_order(orders) == ["opened", "reached", "grasped", "placed", "turned on"]
