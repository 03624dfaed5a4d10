"""Fixed-sample statistics of the differences between two runs, with one difference per episode."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist

import numpy as np
from scipy.special import gammaln

from robotrial.comparison.model import Effect, Needed, Verdict
from robotrial.comparison.sequential import ALPHA
from robotrial.results.statistics import Mean

POWER = 0.8
"""The chance with which a planned test finds its difference."""
SMALL_DIFFERENCE = 0.05
"""The difference that a larger test is planned for when the runs are level."""

_TINY = 1e-9
"""A smaller difference is a rounding error."""
_DIFFERENCE_DECIMALS = 12
_MEAN_DECIMALS = 11

_GRID_POINTS = 200_000
"""About how many sums the sign-flip test tells apart."""
_COARSEST_SCALE = 60
"""The grid always holds sixtieths, and so the means of up to six seeds."""
_LARGEST_DENOMINATOR = 10_000

_normal_quantile = NormalDist().inv_cdf


def effect(
    a: Sequence[float], b: Sequence[float], limit: float = 1.0, weights: Sequence[float] | None = None
) -> Effect:
    """Test two runs on a measure with limits, such as success.

    Args:
        a: The mean of run a in each episode.
        b: The mean of run b in the same episodes.
        limit: The largest difference that the measure allows.
        weights: The share of the average that each episode has. Unset: they count equally.
    """
    differences = np.round(np.subtract(b, a, dtype=float), _DIFFERENCE_DECIMALS)
    difference = float(np.average(differences, weights=weights))
    difference = rounded(difference)
    p = p_value(differences * _relative(weights))
    is_binary = weights is None and {*a, *b} <= {0, 1}
    return Effect(
        n_scenes=len(differences),
        mean_a=float(np.average(a, weights=weights)),
        mean_b=float(np.average(b, weights=weights)),
        difference=difference,
        ci95=interval(differences, limit, weights),
        p_value=p,
        p_unadjusted=p,
        verdict=verdict(difference, p),
        test="mcnemar" if is_binary else "sign_flip",
    )


def rounded(difference: float) -> float:
    """A difference of two means without its rounding error, so that equal means differ by exactly 0."""
    return float(np.round(difference, _MEAN_DECIMALS)) + 0.0  # The sum turns -0.0 into 0.0.


def _relative(weights: Sequence[float] | None) -> np.ndarray:
    """The weights as shares of the largest."""
    if weights is None:
        return np.ones(1)
    return np.divide(weights, max(weights))


def unbounded_effect(a: Sequence[float], b: Sequence[float]) -> Effect:
    """Test two runs on a measure without limits, such as a return: the same test, and Student's interval."""
    differences = np.subtract(b, a, dtype=float)
    mean = Mean.of({episode: [difference] for episode, difference in enumerate(differences.tolist())})
    largest = np.abs(differences).max()
    p = p_value(differences / largest) if largest else 1.0
    return Effect(
        n_scenes=len(differences),
        mean_a=float(np.mean(a)),
        mean_b=float(np.mean(b)),
        difference=mean.mean,
        ci95=mean.ci95 or (-math.inf, math.inf),
        p_value=p,
        p_unadjusted=p,
        verdict=verdict(mean.mean, p),
        test="sign_flip",
    )


def verdict(difference: float, p: float) -> Verdict:
    """Which run is better, given the mean of b minus a and its p-value."""
    if p > ALPHA or difference == 0:
        return "not_separated"
    if difference > 0:
        return "b_better"
    return "a_better"


def p_value(differences: Sequence[float] | np.ndarray) -> float:
    """The two-sided sign-flip test over all 2**n patterns. With one seed, this is McNemar's exact test."""
    values = np.asarray(differences, dtype=float)
    values = values[np.abs(values) > _TINY]
    if not len(values):
        return 1.0

    sizes = _as_whole_numbers(np.abs(values))
    chances = _chances_of_sums(sizes)
    smaller_sum = min(sizes[values > 0].sum(), sizes[values < 0].sum())
    one_tail = float(chances[: smaller_sum + 1].sum())
    return min(1.0, 2 * one_tail)


def _as_whole_numbers(sizes: np.ndarray) -> np.ndarray:
    """Scale the sizes of the differences to whole numbers.

    Means over seeds are fractions, and lose nothing. Other values are rounded, which keeps the test's level.
    """
    finest_scale = max(_COARSEST_SCALE, int(_GRID_POINTS / sizes.sum()))
    scale = 1
    for size in np.unique(sizes).tolist():
        fraction = Fraction(size).limit_denominator(_LARGEST_DENOMINATOR)
        scale = math.lcm(scale, fraction.denominator)
        if scale > finest_scale or abs(fraction - size) > _TINY:
            scale = finest_scale
            break
    return np.maximum(1, np.rint(sizes * scale)).astype(np.int64)


def _chances_of_sums(sizes: np.ndarray) -> np.ndarray:
    """The chance of each sum from 0 up, if a fair coin decides for each size whether it is added."""
    chances = np.ones(1)
    for size, count in sorted(Counter(sizes.tolist()).items()):
        weights = _fair_binomial(count)
        wider = np.zeros(len(chances) + size * count)
        for heads in np.flatnonzero(weights):
            shift = heads * size
            wider[shift : shift + len(chances)] += weights[heads] * chances
        chances = wider
    return chances


def _fair_binomial(tosses: int) -> np.ndarray:
    """The chance of each number of heads, from 0 to `tosses`."""
    heads = np.arange(tosses + 1)
    log_ways = gammaln(tosses + 1) - gammaln(heads + 1) - gammaln(tosses - heads + 1)
    return np.exp(log_ways - tosses * math.log(2))


def interval(
    differences: Sequence[float] | np.ndarray,
    limit: float = 1.0,
    weights: Sequence[float] | None = None,
    alpha: float = ALPHA,
) -> tuple[float, float]:
    """An interval for the mean difference, of 95% unless `alpha` is set, after adding one episode won and one lost.

    With one seed this is Bonett and Price's interval. The two episodes keep it honest when few others differ.
    Where episodes have `weights`, the two weigh as much as the heaviest.
    """
    padded = np.append(differences, [1.0, -1.0])
    centre = padded.mean()
    standard_error = padded.std() / math.sqrt(len(padded))
    if weights is not None:
        shares = np.append(_relative(weights), [1.0, 1.0])
        shares /= shares.sum()
        centre = shares @ padded
        standard_error = np.linalg.norm(shares * (padded - centre))

    half_width = _normal_quantile(1 - alpha / 2) * standard_error
    low = max(-limit, centre - half_width)
    high = min(limit, centre + half_width)
    return float(low), float(high)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values after Holm's correction for multiple tests, in the order given."""
    order = np.argsort(p_values, kind="stable")
    tests_left = np.arange(len(order), 0, -1)
    scaled = np.asarray(p_values)[order] * tests_left
    adjusted = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted[np.argsort(order)].tolist()


def needed(differences: Sequence[float] | np.ndarray, seeds: int, noise: float | None, alpha: float = ALPHA) -> Needed:
    """Estimate by a normal approximation how many episodes, or seeds, would separate two runs.

    Args:
        differences: The difference in success rate in each episode.
        seeds: The number of seeds that each episode has now.
        noise: The part of the differences' variance that comes from the seeds, if it is known.
        alpha: The level of the test.
    """
    n_episodes = len(differences)
    target = abs(float(np.mean(differences)))
    if target <= _TINY:
        target = SMALL_DIFFERENCE
    mean_square = max(float(np.mean(np.square(differences))), target / seeds)
    standard_errors = _normal_quantile(1 - alpha / 2) + _normal_quantile(POWER)
    allowed_variance = (target / standard_errors) ** 2  # Of the mean difference.

    episodes = max(n_episodes + 1, math.ceil(mean_square / allowed_variance))

    # More seeds shrink only the seeds' part of the variance. If that is unknown, assume the best: that it is all.
    seed_variance = mean_square - target**2
    if noise is not None:
        seed_variance = min(noise, seed_variance)
    room_for_seed_variance = n_episodes * allowed_variance - (mean_square - seed_variance)
    more_seeds = None
    if room_for_seed_variance > 0 and seed_variance > 0:
        more_seeds = max(seeds + 1, math.ceil(seeds * seed_variance / room_for_seed_variance))

    return Needed(target, round_up_to_two_digits(episodes), more_seeds, seeds_at_least=noise is None)


def round_up_to_two_digits(number: int) -> int:
    """The next number that has only zeros after its first two digits."""
    unit = 10 ** max(0, len(str(number)) - 2)
    return math.ceil(number / unit) * unit
