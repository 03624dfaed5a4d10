"""Fixed-sample statistics of per-scene differences."""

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
SMALL_DIFFERENCE = 0.05
"""What a larger test is planned for when the runs are level."""
_TINY = 1e-9
_GRID_POINTS = 200_000
_quantile = NormalDist().inv_cdf


def effect(a: Sequence[float], b: Sequence[float], limit: float = 1.0) -> Effect:
    """`a` and `b` hold one mean per scene. No difference can be larger than `limit`."""
    differences = np.round(np.subtract(b, a, dtype=float), 12)
    difference, p = float(np.round(differences.mean(), 11)) + 0.0, p_value(differences)
    return Effect(
        n_scenes=len(differences),
        mean_a=float(np.mean(a)),
        mean_b=float(np.mean(b)),
        difference=difference,
        ci95=interval(differences, limit),
        p_value=p,
        p_unadjusted=p,
        verdict=verdict(difference, p),
        test="mcnemar" if {*a, *b} <= {0, 1} else "sign_flip",
    )


def unbounded_effect(a: Sequence[float], b: Sequence[float]) -> Effect:
    """The effect on a measure without limits, such as a return: the same test, and Student's interval."""
    differences = np.subtract(b, a, dtype=float)
    mean = Mean.of({scene: [value] for scene, value in enumerate(differences.tolist())})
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
    return "not_separated" if p > ALPHA or not difference else "b_better" if difference > 0 else "a_better"


def p_value(differences: Sequence[float] | np.ndarray) -> float:
    """The two-sided sign-flip test over all 2**n patterns. With one seed, this is McNemar's exact test."""
    values = np.asarray(differences, dtype=float)
    values = values[np.abs(values) > _TINY]
    if not len(values):
        return 1.0
    sizes = _whole(np.abs(values))
    chances = np.ones(1)  # Of each sum that the sizes with a plus sign can have.
    for size, count in sorted(Counter(sizes.tolist()).items()):
        wider, weights = np.zeros(len(chances) + size * count), _fair_binomial(count)
        for heads in np.flatnonzero(weights):
            wider[heads * size : heads * size + len(chances)] += weights[heads] * chances
        chances = wider
    smaller = min(sizes[values > 0].sum(), sizes[values < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def _whole(sizes: np.ndarray) -> np.ndarray:
    """Means over seeds are fractions, and lose nothing. Other values are rounded, which keeps the test's level."""
    finest, scale = max(60, int(_GRID_POINTS / sizes.sum())), 1
    for size in np.unique(sizes).tolist():
        fraction = Fraction(size).limit_denominator(10_000)
        scale = math.lcm(scale, fraction.denominator)
        if scale > finest or abs(fraction - size) > _TINY:
            scale = finest
            break
    return np.maximum(1, np.rint(sizes * scale)).astype(np.int64)


def _fair_binomial(n: int) -> np.ndarray:
    heads = np.arange(n + 1)
    return np.exp(gammaln(n + 1) - gammaln(heads + 1) - gammaln(n - heads + 1) - n * math.log(2))


def interval(differences: Sequence[float] | np.ndarray, limit: float = 1.0) -> tuple[float, float]:
    """A 95% interval for the mean, after adding one scene won and one lost.

    With one seed this is Bonett and Price's interval. The two scenes keep it honest when few others differ.
    """
    padded = np.append(differences, [1.0, -1.0])
    centre, spread = padded.mean(), _quantile(1 - ALPHA / 2) * padded.std() / math.sqrt(len(padded))
    return float(max(-limit, centre - spread)), float(min(limit, centre + spread))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)].tolist()


def needed(differences: Sequence[float], seeds: int, noise: float | None, alpha: float = ALPHA) -> Needed:
    """A normal approximation. `noise` is the part of the differences' variance that comes from seeds, if known."""
    n, seen = len(differences), abs(float(np.mean(differences)))
    target = seen if seen > _TINY else SMALL_DIFFERENCE
    square = max(float(np.mean(np.square(differences))), target / seeds)
    allowed = (target / (_quantile(1 - alpha / 2) + _quantile(POWER))) ** 2  # The variance of the mean.
    shrinking = square - target**2 if noise is None else min(noise, square - target**2)
    room = n * allowed - (square - shrinking)
    more_seeds = max(seeds + 1, math.ceil(seeds * shrinking / room)) if room > 0 and shrinking > 0 else None
    episodes = max(n + 1, math.ceil(square / allowed))
    unit = 10 ** max(0, len(str(episodes)) - 2)
    return Needed(target, math.ceil(episodes / unit) * unit, more_seeds, noise is None)
