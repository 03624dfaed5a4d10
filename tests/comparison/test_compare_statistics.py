import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from robotrial.comparison import paired
from robotrial.comparison.letters import letters


@given(st.integers(0, 400), st.integers(1, 400), st.integers(0, 50))
def test_one_seed_is_mcnemar(gained, lost, level):
    effect = paired.effect([0] * gained + [1] * (lost + level), [1] * gained + [0] * lost + [1] * level)
    assert effect.test == "mcnemar"
    assert effect.p_value == pytest.approx(stats.binomtest(gained, gained + lost).pvalue, rel=1e-9)
    assert effect.ci95[0] <= effect.difference <= effect.ci95[1]


def _enumerated(differences):
    return stats.permutation_test([differences], np.sum, permutation_type="samples", n_resamples=np.inf).pvalue


@given(st.lists(st.tuples(st.integers(-5, 5), st.sampled_from([5, 6, 10])), min_size=2, max_size=8))
def test_several_seeds_agree_with_enumeration(scenes):
    whole = np.array([count * 30 // seeds for count, seeds in scenes], dtype=float)  # Exact ties, for SciPy.
    assert paired.p_value([count / seeds for count, seeds in scenes]) == pytest.approx(_enumerated(whole))


def test_values_that_are_no_fractions_agree_with_enumeration():
    differences = np.random.default_rng(0).normal(0.2, 0.4, 10)
    assert paired.p_value(differences) == pytest.approx(_enumerated(differences), abs=2e-3)


def test_a_large_sample_agrees_with_the_binomial():
    assert paired.p_value([0.2] * 50_500 + [-0.2] * 49_500) == pytest.approx(stats.binomtest(50_500, 100_000).pvalue)


@pytest.mark.parametrize("n", [20, 160])
def test_the_interval_covers_at_few_successes(n):
    counts = [(won, lost) for won in range(min(n, 40) + 1) for lost in range(min(n - won, 25) + 1)]
    ends = np.array([paired.interval([1] * won + [-1] * lost + [0] * (n - won - lost)) for won, lost in counts])
    cells = [(won, lost, n - won - lost) for won, lost in counts]
    for win, lose in [(0.005, 0), (0.02, 0), (0.0375, 0.0125), (0.05, 0.05), (0.12, 0.03)]:
        chances = stats.multinomial.pmf(cells, n, [win, lose, 1 - win - lose])
        assert chances[(ends[:, 0] <= win - lose) & (win - lose <= ends[:, 1])].sum() >= 0.94


def test_holm():
    assert paired.holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@given(st.sets(st.sampled_from(list(combinations("uvwxyz", 2)))))
def test_runs_share_a_letter_exactly_if_they_are_not_separated(separated):
    marks = letters(list("uvwxyz"), sorted(separated))
    assert marks["u"].startswith("a")
    assert all(marks.values())
    assert {(a, b) for a, b in combinations("uvwxyz", 2) if not set(marks[a]) & set(marks[b])} == separated


def test_the_advised_episodes_have_about_the_promised_power():
    needed = paired.needed([1] * 12 + [-1] * 6 + [0] * 142, seeds=1, noise=None)
    samples = np.random.default_rng(0).choice([1, -1, 0], (300, needed.episodes), p=np.array([12, 6, 142]) / 160)
    assert 0.7 < np.mean([paired.p_value(sample) <= 0.05 for sample in samples]) < 0.88


def test_seeds_do_not_help_when_the_scenes_differ():
    differences = [1] * 12 + [-1] * 6 + [0] * 142
    assert paired.needed(differences, seeds=3, noise=0).seeds is None
    assert paired.needed(differences, seeds=3, noise=np.var(differences)).seeds > 3
    assert math.isclose(paired.needed([0] * 20, seeds=1, noise=None).difference, 0.05)
