"""MMRV and the correlations.

The scores are those that SimplerEnv publishes (Li et al., 2024; simpler-env/SimplerEnv, 4ab7178, MIT licence). The
expected figures are what its own `mean_maximum_rank_violation` and `pearson_correlation` return for them.
"""

import numpy as np
import pytest
from scipy import stats

from robotrial.comparison.table.agreement import agreement

# By task: the simulated rates, the real ones, MMRV and Pearson's correlation.
SIMPLER = {
    "pick_coke_can": (
        [0.787, 0.857, 0.71, 0.567, 0.027, 0.17],
        [0.907, 0.853, 0.92, 0.76, 0.133, 0.293],
        0.0313333333,
        0.975434,
    ),
    "move_near": ([0.779, 0.442, 0.354, 0.317, 0.05, 0.042], [0.733, 0.633, 0.583, 0.45, 0.017, 0.35], 0.111, 0.856097),
    "open_drawer": ([0.157, 0.601, 0.463, 0.296, 0, 0.009], [0.333, 0.815, 0.704, 0.519, 0, 0.148], 0, 0.983166),
    "close_drawer": (
        [0.343, 0.861, 0.667, 0.891, 0.278, 0.444],
        [0.63, 0.926, 0.889, 0.741, 0, 0.519],
        0.1233333333,
        0.771233,
    ),
    "apple_in_drawer": ([0.037, 0.065, 0.13, 0.213, 0, 0], [0.074, 0.185, 0.185, 0.407, 0, 0], 0, 0.969172),
    "spoon_on_towel": ([0, 0.125, 0.472], [0, 0.333, 0.417], 0, 0.826944),
    "carrot_on_plate": ([0.042, 0.083, 0.097], [0, 0.25, 0.083], 0.1113333333, 0.571368),
    "stack_cube": ([0, 0, 0.042], [0, 0, 0.125], 0, 0.999997),
    "eggplant_in_basket": ([0, 0.431, 0.569], [0, 0.25, 0.4], 0, 0.989415),
}


@pytest.mark.parametrize("task", SIMPLER)
def test_simplerenvs_figures_on_its_published_scores(task):
    simulated, real, mmrv, pearson = SIMPLER[task]
    result = agreement(simulated, real)
    assert result.mmrv == pytest.approx(mmrv, abs=1e-10)
    assert result.pearson == pytest.approx(pearson, abs=1e-5)  # SimplerEnv adds 1e-8 to the denominator.


def test_a_tie_counts_against_one_policy_of_the_pair():
    assert agreement([0.5, 0.5], [0.2, 0.8]).mmrv == pytest.approx(0.3)
    assert agreement([0.6, 0.5], [0.2, 0.8]).mmrv == pytest.approx(0.6)
    assert agreement([0.1 + 0.2, 0.3], [0.2, 0.8]).mmrv == pytest.approx(0.3)
    assert agreement([0.2, 0.8], [0.5, 0.5]).mmrv == 0


def test_equal_rates_have_no_correlation():
    result = agreement([0.5, 0.5, 0.5], [0.1, 0.2, 0.9])
    assert (result.spearman, result.spearman_p, result.pearson) == (None, None, None)


def test_chance_is_counted_over_all_rankings():
    result = agreement([0.1, 0.2, 0.3], [0.0, 0.5, 1.0])
    assert result.spearman_p == pytest.approx(1 / 6)
    # One ranking is right, two swap neighbours, two are rotations and one is reversed.
    assert result.mmrv_by_chance == pytest.approx((0 + 2 * 1 / 3 + 3 * 2.5 / 3) / 6)


@pytest.mark.parametrize("n_policies", [4, 7, 12])
def test_correlations_are_scipys_and_ignore_the_order(n_policies):
    rng = np.random.default_rng(n_policies)
    for _ in range(5):
        simulated, real = rng.integers(0, 11, (2, n_policies)) / 10
        result = agreement(simulated, real)
        assert result.spearman == pytest.approx(stats.spearmanr(simulated, real).statistic)
        assert result.pearson == pytest.approx(stats.pearsonr(simulated, real).statistic)

        order = rng.permutation(n_policies)
        shuffled = agreement(simulated[order], real[order])
        assert shuffled.mmrv == pytest.approx(result.mmrv)
        assert shuffled.spearman_p == pytest.approx(result.spearman_p, abs=0.03)
