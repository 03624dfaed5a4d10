"""The tests of runs that have no scene in common."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support.commands import call, parse_strict

from robotrial import compare
from robotrial.comparison import unpaired
from robotrial.comparison.unpaired import Block


def trials(successes, n):
    return [1.0] * successes + [0.0] * (n - successes)


def sheet(text):
    Path("a.csv").write_text(text)
    return "a.csv"


def test_fourteen_against_eighteen_of_twenty():
    ended = call("compare 14/20 18/20 --json --html page.html")
    (pair,) = parse_strict(ended.out)["pairs"]
    assert (pair["test"], pair["paired"], pair["n_unpaired"]) == ("boschloo", False, [20, 20])
    assert pair["p_value"] == pytest.approx(stats.boschloo_exact([[14, 18], [6, 2]]).pvalue)
    assert (pair["verdict"], pair["difference"], pair["needed"]["trials"]) == ("not_separated", 0.2, 67)
    sentence = "in 20 and 20 unpaired episodes (p = 0.154); about 67 trials of each would settle"
    assert sentence in Path("page.html").read_text(encoding="utf-8")
    assert "paired by episode" not in Path("page.html").read_text(encoding="utf-8")
    assert sentence in call("compare 14/20 18/20 --markdown").out


def test_the_better_run_is_named_first_with_its_own_size():
    assert "19/20 is better than 10/30: 95.0% against 33.3% in 20 and 30 unpaired" in call("compare 10/30 19/20").out
    assert call("compare 19/20 10/30 --fail-on-regression").status == 3


@pytest.mark.parametrize(
    ("count", "message"), [("21/20", "more than 20"), ("0/0", "no trials"), ("1/9999999", "limit")]
)
def test_impossible_counts_are_refused(count, message):
    ended = call(f"compare {count} 1/2")
    assert (ended.status, message in ended.err) == (2, True)


def test_the_interval_is_newcombes():
    """His example (a), in Statistics in Medicine 17 (1998), 873-890, is 56/70 against 48/80."""
    effect = unpaired.effect([Block(1, trials(48, 80), trials(56, 70))])
    assert effect.ci95 == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(("a", "b"), [((250, 500), (290, 520)), ((0, 300), (9, 300)), ((9000, 9000), (0, 9000))])
def test_large_counts_get_fishers_test(a, b):
    effect = unpaired.effect([Block(1, trials(*a), trials(*b))])
    table = [[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]
    tails = [stats.fisher_exact(table, side).pvalue for side in ("less", "greater")]
    assert (effect.test, effect.p_value) == ("fisher", pytest.approx(2 * min(tails)))


def test_no_common_rate_is_rejected_too_often():
    sizes = (6, 9)
    rejected = np.zeros([n + 1 for n in sizes])
    for a, b in np.ndindex(rejected.shape):
        rejected[a, b] = unpaired.effect([Block(1, trials(a, 6), trials(b, 9))]).verdict != "not_separated"
    levels = []
    for rate in np.linspace(0, 1, 101):
        chances_a, chances_b = (stats.binom.pmf(np.arange(n + 1), n, rate) for n in sizes)
        levels.append(chances_a @ rejected @ chances_b)
    assert 0.025 < max(levels) <= 0.05


_OUTCOMES = st.lists(st.sampled_from([0.0, 1.0]), min_size=1, max_size=3)


@given(st.lists(st.tuples(_OUTCOMES, _OUTCOMES), min_size=2, max_size=3))
def test_the_stratified_test_counts_every_deal(tasks):
    blocks = [Block(len(a) * len(b) / (len(a) + len(b)), a, b) for a, b in tasks]
    deals = [[sum(dealt) for dealt in itertools.combinations(a + b, len(b))] for a, b in tasks]
    totals = np.array([sum(deal) for deal in itertools.product(*deals)])
    seen = sum(sum(b) for _, b in tasks)
    expected = min(1, 2 * min(np.mean(totals <= seen), np.mean(totals >= seen)))
    assert unpaired.effect(blocks).p_value == pytest.approx(expected)


_MEANS = st.lists(st.sampled_from([0.0, 0.5, 1.0]), min_size=1, max_size=8)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from([1, 3]), _MEANS, _MEANS), min_size=1, max_size=2))
def test_swapping_the_runs_mirrors_the_effect(blocks):
    effect = unpaired.effect([Block(weight, a, b) for weight, a, b in blocks])
    mirrored = unpaired.effect([Block(weight, b, a) for weight, a, b in blocks])
    assert effect.p_value == pytest.approx(mirrored.p_value, abs=0.02)
    assert effect.ci95 == pytest.approx((-mirrored.ci95[1], -mirrored.ci95[0]))
    assert -1 - 1e-9 <= effect.ci95[0] <= effect.difference + 1e-9 <= effect.ci95[1] + 2e-9 <= 1 + 3e-9


def test_more_trials_of_an_easy_task_win_nothing():
    comparison = compare(sheet("policy,easy,hard\na,81/90,1/10\nb,9/10,9/90\n"))
    effect = comparison.pairs[0].success
    assert [run.success.rate for run in comparison.runs] == [0.82, 0.18]
    assert (effect.test, effect.difference, effect.verdict) == ("stratified", 0, "not_separated")
    assert any("50.0% and 50.0% in place of 82.0% and 18.0%" in warning for warning in comparison.warnings)


def test_repeats_of_a_scene_are_not_counted_as_trials_of_their_own():
    lines = [f"{policy},{policy}{scene},{int(policy == 'b')}\n" for policy in "ab" for scene in range(2)] * 20
    effect = compare(sheet("policy,scene,success\n" + "".join(lines))).pairs[0].success
    assert (effect.n_unpaired, effect.verdict) == ((2, 2), "not_separated")


def test_the_permutation_test_agrees_with_the_count_of_all_deals():
    effect = unpaired.effect([Block(1, [0, 0.2, 0.2, 0.4], [0.6, 0.8, 0.8, 1])])
    assert (effect.test, effect.p_value) == ("permutation", pytest.approx(2 / math.comb(8, 4), abs=0.003))


def test_errors_that_could_undo_the_verdict_withhold_it():
    lines = ["a,1\n"] * 3 + ["a,0\n"] * 7 + ["b,1\n"] * 10
    assert compare(sheet("policy,success\n" + "".join(lines))).pairs[0].success.verdict == "b_better"
    (pair,) = compare(sheet("policy,success\n" + "".join(lines) + "b,error\n" * 10)).pairs
    assert (pair.success.verdict, pair.success.withheld) == ("not_separated", True)
    assert pair.bounds == pytest.approx((0.2, 0.7))


def test_the_trials_that_would_settle_it_have_the_power():
    n = compare(["2/5", "4/5"]).pairs[0].needed.trials
    random = np.random.default_rng(0)
    counts = random.binomial(n, [0.4, 0.8], size=(300, 2))
    found = [unpaired.effect([Block(1, trials(a, n), trials(b, n))]).verdict == "b_better" for a, b in counts]
    assert 0.76 < np.mean(found) < 0.9
