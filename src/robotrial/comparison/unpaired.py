"""Fixed-sample statistics of the success of two runs that have no scene in common, such as trials on a real robot."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from robotrial.comparison import paired
from robotrial.comparison.model import Effect, Needed
from robotrial.results.statistics import wilson

_BOSCHLOO_TABLES = 200 * 200
"""Boschloo's test visits every possible table. Above this many, Fisher's takes over, which by then loses little."""
_NUISANCE_POINTS = 64
"""From how many common rates Boschloo's test searches for the least favourable one."""
_PERMUTATIONS = 49_999
_TINY = 1e-9


class Block(NamedTuple):
    """The scenes of one task, or all scenes. Each has the share of its trials that succeeded."""

    weight: float
    """How much the block counts, relative to the others."""
    a: Sequence[float]
    b: Sequence[float]


class _Side(NamedTuple):
    """One run's rate over all blocks."""

    rate: float
    n_scenes: int
    effective_n: float
    """The number of independent trials that would be as precise."""


def means(blocks: Sequence[Block]) -> tuple[float, float]:
    """The rates of run a and run b, each weighted by block."""
    a, b = _sides(blocks)
    return a.rate, b.rate


def effect(blocks: Sequence[Block]) -> Effect:
    """Test whether two runs differ in success. With equal numbers of seeds, the test is exact."""
    a, b = _sides(blocks)
    difference = paired.rounded(b.rate - a.rate)
    test, p = _test(blocks)
    return Effect(
        n_scenes=0,
        mean_a=a.rate,
        mean_b=b.rate,
        difference=difference,
        ci95=_interval(a, b),
        p_value=p,
        p_unadjusted=p,
        verdict=paired.verdict(difference, p),
        test=test,
        n_unpaired=(a.n_scenes, b.n_scenes),
    )


def needed(blocks: Sequence[Block], seeds: int, alpha: float) -> Needed:
    """Estimate how many scenes of each run, with this many seeds, would separate two runs at the rates seen."""
    a, b = _sides(blocks)
    low, high = sorted((a.rate, b.rate))
    if high - low <= _TINY:
        low = min(max(0.0, low - paired.SMALL_DIFFERENCE / 2), 1 - paired.SMALL_DIFFERENCE)
        high = low + paired.SMALL_DIFFERENCE
    difference = high - low

    pooled = (low + high) / 2
    spread_if_equal = math.sqrt(2 * pooled * (1 - pooled))
    spread_as_seen = math.sqrt(low * (1 - low) + high * (1 - high))
    quantile = NormalDist().inv_cdf
    spread = quantile(1 - alpha / 2) * spread_if_equal + quantile(paired.POWER) * spread_as_seen
    trials = (spread / difference) ** 2

    # An exact test needs more than the normal approximation says. Boschloo's needs half of the usual correction.
    trials += 1 / difference
    if len(blocks) > 1 or trials**2 > _BOSCHLOO_TABLES:
        trials += 1 / difference

    scenes_per_trial = fmean(side.n_scenes / side.effective_n for side in (a, b))
    episodes = max(min(a.n_scenes, b.n_scenes) + 1, math.ceil(trials * scenes_per_trial - _TINY))
    episodes = paired.round_up_to_two_digits(episodes)
    return Needed(difference, episodes, seeds=None, seeds_at_least=False, trials=episodes * seeds)


def _sides(blocks: Sequence[Block]) -> tuple[_Side, _Side]:
    weights = [block.weight for block in blocks]
    return _side([block.a for block in blocks], weights), _side([block.b for block in blocks], weights)


def _side(values_by_block: Sequence[Sequence[float]], block_weights: Sequence[float]) -> _Side:
    sizes = [len(values) for values in values_by_block]
    values = np.concatenate(values_by_block)
    weights = np.repeat(np.divide(block_weights, sizes), sizes)
    rate = fmean(values.tolist(), (weights / weights.max()).tolist())
    kish_n = weights.sum() ** 2 / np.square(weights).sum()

    # A mean over seeds varies less than one trial does. One more scene won and one lost keep that gain modest.
    padded = np.append(values, [0.0, 1.0])
    gain = padded.mean() * (1 - padded.mean()) / padded.var()
    return _Side(rate, len(values), float(kish_n * gain))


def _interval(a: _Side, b: _Side) -> tuple[float, float]:
    """Newcombe's 95% interval of b minus a, which joins the two Wilson intervals."""
    low_a, high_a = wilson(a.rate, a.effective_n)
    low_b, high_b = wilson(b.rate, b.effective_n)
    difference = b.rate - a.rate
    below = math.hypot(b.rate - low_b, high_a - a.rate)
    above = math.hypot(high_b - b.rate, a.rate - low_a)
    return difference - below, difference + above


def _test(blocks: Sequence[Block]) -> tuple[str, float]:
    """The name of the test that suits these blocks, and its two-sided p-value."""
    is_binary = all({*block.a, *block.b} <= {0, 1} for block in blocks)
    # How far one success, moved from run a to run b, shifts the difference.
    shifts = [block.weight * (1 / len(block.a) + 1 / len(block.b)) for block in blocks]
    if not is_binary or not math.isclose(min(shifts), max(shifts)):
        return "permutation", _permutation_p(blocks)
    if len(blocks) > 1:
        return "stratified", _conditional_p(blocks)

    (block,) = blocks
    if len(block.a) * len(block.b) > _BOSCHLOO_TABLES:
        return "fisher", _conditional_p(blocks)
    return "boschloo", _boschloo_p(round(sum(block.a)), len(block.a), round(sum(block.b)), len(block.b))


@lru_cache(maxsize=4096)
def _boschloo_p(successes_a: int, n_a: int, successes_b: int, n_b: int) -> float:
    from scipy.stats import boschloo_exact  # It is slow to import, and paired tests do without.

    table = [[successes_a, successes_b], [n_a - successes_a, n_b - successes_b]]
    return float(boschloo_exact(table, n=_NUISANCE_POINTS).pvalue)


def _conditional_p(blocks: Sequence[Block]) -> float:
    """The exact Cochran-Mantel-Haenszel test, which for one block is Fisher's. The smaller tail is doubled."""
    from scipy.stats import hypergeom

    chances = np.ones(1)  # Of each total of b's successes, from the least that is likely enough to represent.
    seen = 0
    for block in blocks:
        successes_b = round(sum(block.b))
        successes = round(sum(block.a)) + successes_b
        n_scenes = len(block.a) + len(block.b)
        block_chances = np.exp(hypergeom.logpmf(np.arange(successes + 1), n_scenes, successes, len(block.b)))
        chances = np.convolve(chances, np.trim_zeros(block_chances))
        seen += successes_b - int(np.flatnonzero(block_chances)[0])

    lower_tail = chances[: max(0, seen + 1)].sum()
    upper_tail = chances[max(0, seen) :].sum()
    return min(1.0, 2 * float(min(lower_tail, upper_tail)))


def _permutation_p(blocks: Sequence[Block]) -> float:
    """Deal each block's scenes out to the two runs at random, and count the deals that differ as much as the real one.

    The real deal is counted among them, which makes the test exact. The difference is measured in standard errors, so
    that the test nearly holds for runs with unequal numbers of seeds, whose scenes vary unequally.
    """
    random = np.random.default_rng(0)
    differences = np.zeros(_PERMUTATIONS + 1)
    variances = np.zeros(_PERMUTATIONS + 1)
    for block in blocks:
        levels, counts = np.unique([*block.a, *block.b], return_counts=True)
        real_deal = np.equal.outer(levels, block.b).sum(axis=1)
        random_deals = random.multivariate_hypergeometric(counts, len(block.b), size=_PERMUTATIONS)
        deals_to_b = np.vstack([real_deal, random_deals])

        mean_a, variance_a = _mean_and_variance(levels, counts - deals_to_b)
        mean_b, variance_b = _mean_and_variance(levels, deals_to_b)
        differences += block.weight * (mean_b - mean_a)
        variances += block.weight**2 * (variance_a + variance_b)

    scores = differences / np.sqrt(variances)
    upper_tail = np.mean(scores >= scores[0] - _TINY)
    lower_tail = np.mean(scores <= scores[0] + _TINY)
    return min(1.0, 2 * float(min(lower_tail, upper_tail)))


def _mean_and_variance(levels: np.ndarray, deals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each deal, and that mean's variance after adding one scene won and one lost.

    Args:
        levels: (levels,), the values that scenes have.
        deals: (deals, levels), how many scenes have each value.
    """
    n_scenes = deals[0].sum()
    sums = deals @ levels
    padded_mean = (sums + 1) / (n_scenes + 2)
    padded_mean_square = (deals @ np.square(levels) + 1) / (n_scenes + 2)
    return sums / n_scenes, (padded_mean_square - np.square(padded_mean)) / n_scenes
