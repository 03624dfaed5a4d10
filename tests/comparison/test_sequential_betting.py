import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.comparison.sequential import BettingTest, shuffled

simulate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "error_rates.py"))["simulate"]
outcomes = st.lists(st.sampled_from([0, 1]), min_size=1, max_size=3)


def fed(scenes, alpha=0.05):
    test = BettingTest(alpha)
    for a, b in scenes:
        test.add(a, b)
    return test


@pytest.mark.parametrize("seeds", [1, 5])
@pytest.mark.parametrize("rate", [0.07, 0.5])
def test_false_positives_stay_at_five_percent(rate, seeds):
    repeats = 150
    found = simulate(rate, rate, seeds, 160, repeats)
    assert max(found.fixed, found.stopping) <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / repeats)


def test_a_real_difference_is_found_early_and_covered():
    found = simulate(0.5, 0.75, 3, 160, 100)
    assert min(found.fixed, found.stopping, found.stopping_coverage) >= 0.95
    assert found.scenes < 50


def test_the_wealth_is_that_of_the_formula():
    stakes = np.linspace(0.05, 0.95, 10)
    test = fed([([0], [1])] * 50)
    wealth = [np.mean([(1 + stakes) ** n, (1 - stakes) ** n]) for n in (test.scenes - 1, test.scenes)]
    assert wealth[0] < 20 <= wealth[1]
    assert (test.verdict, test.difference, test.p_value) == ("b_better", 1, pytest.approx(1 / wealth[1]))
    assert fed([([0], [1])] * 50, alpha=0.005).scenes > test.scenes


@given(st.lists(st.tuples(outcomes, outcomes), min_size=1, max_size=30), st.integers(0, 20))
def test_verdict_p_and_interval_agree_and_mirror(scenes, wins):
    scenes += [([0], [1])] * wins
    test = fed(scenes)
    mirrored = fed((b, a) for a, b in scenes)
    low, high = test.interval()
    assert -1 <= low <= test.difference <= high <= 1
    assert test.decided == (test.p_value <= 0.05) == (not low < 0 < high)
    assert (mirrored.scenes, mirrored.p_value) == (test.scenes, pytest.approx(test.p_value))
    assert mirrored.interval() == pytest.approx((-high, -low), abs=1e-5)


def test_breaking_down_in_place_of_failing_wins_nothing():
    scenes = [([0], [1]), ([1], [None])] * 100
    assert fed(scenes[::2]).decided
    test = fed(scenes)
    assert (test.verdict, test.scenes_with_errors) == ("not_separated", 100)
    assert not fed([([1], [None])] * 100).decided


def test_the_order_is_a_shuffle_that_depends_on_the_key_alone():
    order = shuffled(range(100), "a")
    assert sorted(order) == list(range(100)) != order
    assert order == shuffled(reversed(range(100)), "a") != shuffled(range(100), "b")
