"""Which regions could explain the failures so far.

The model has one rate of failure inside a region of up to three conditions, and a lower one outside. Its posterior
is held as a sample of regions, which each round of trials reweights and Gibbs sampling then spreads out again.
The model only steers the search. No reported rate or test depends on it being true.
"""

import numpy as np

from robotrial.comparison.regions.region import Region
from robotrial.comparison.regions.scenes import Scenes

MAX_CONDITIONS = 3
SAMPLE_SIZE = 256
"""How many regions stand for the posterior."""

_NO_CONDITION = 0
"""The number of the condition that every scene meets."""
_CHANCE_OF_NO_CONDITION = 0.65
"""In the prior, for each of a region's three places."""
_GIBBS_SWEEPS = 2
_BLOCK = 64
_SMALLEST_SHARE = 0.02
"""The prior has no region that would cover less if its conditions were independent. Most of a sample would be tiny."""
_SMALLEST_TESTED_SHARE = 0.01
"""A region must cover this share of the scenes, and leave as much, or too few fresh ones would lie on one side."""
_COST_OF_A_CONDITION = 0.02
"""The overlap that one more condition must gain to be worth reading."""

_OUTSIDE_RATES = (0.003, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7)
_LOSSES_INSIDE = (0.5, 0.8, 0.95, 0.99)
"""The share of the successes outside a region that are lost inside it."""
_RATES = np.array([(rate + (1 - rate) * loss, rate) for rate in _OUTSIDE_RATES for loss in _LOSSES_INSIDE])
"""(pairs, 2): the rates of failure inside and outside that the model allows. All pairs are equally likely."""


class Posterior:
    """A sample of the regions where a policy may fail most, given the outcomes of some of the `scenes`.

    It depends on nothing but the scenes, the seed and the calls of `add`.
    """

    def __init__(self, scenes: Scenes, seed: int = 0) -> None:
        weights = scenes.conditions()
        self._conditions = [None, *weights]
        self._meets = np.array([np.ones(len(scenes), dtype=bool), *map(scenes.meeting, weights)])
        """(conditions, scenes) bool."""

        prior = np.array([0, *weights.values()])
        prior *= (1 - _CHANCE_OF_NO_CONDITION) / prior.sum()
        prior[_NO_CONDITION] = _CHANCE_OF_NO_CONDITION
        self._log_prior = np.log(prior).astype(np.float32)
        self._shares = self._meets.mean(axis=1, dtype=np.float32)

        self._rng = np.random.default_rng(seed)
        drawn = self._rng.choice(len(prior), (10 * SAMPLE_SIZE, MAX_CONDITIONS), p=prior)
        is_large_enough = self._shares[drawn].prod(axis=1) >= _SMALLEST_SHARE
        self._regions = drawn[is_large_enough][:SAMPLE_SIZE]
        """(sample, 3): the numbers of each region's conditions."""
        self._played = np.zeros(0, dtype=int)
        self._failed = np.zeros(0, dtype=bool)

    def add(self, places: np.ndarray, failed: np.ndarray) -> None:
        """Take in the outcomes of a round: the places of its scenes, and whether the policy failed in each."""
        before = _log_sum(self._log_likelihoods())
        self._played = np.append(self._played, places).astype(int)
        self._failed = np.append(self._failed, failed).astype(bool)
        after = _log_sum(self._log_likelihoods())
        self._resample(after - before)

        meets_played = self._meets[:, self._played]
        as_numbers = meets_played.T.astype(np.float32)
        for _ in range(_GIBBS_SWEEPS):
            rates = self._draw_rates()
            for slot in range(MAX_CONDITIONS):
                self._redraw_condition(slot, rates, meets_played, as_numbers)

    def predict(self, places: np.ndarray) -> np.ndarray:
        """(sample, places): the chance of a failure in each of these scenes, if each sampled region were true."""
        rates = self._draw_rates().astype(np.float32)
        return np.where(self._inside(self._regions, places), rates[:, :1], rates[:, 1:])

    def best_region(self) -> Region | None:
        """The region with the largest expected overlap with the true one. `None` if all outcomes are the same."""
        if self._failed.all() or not self._failed.any():
            return None
        sampled = self._inside(self._regions).astype(np.float32)
        candidates = _with_fewer_conditions(self._regions)
        inside = self._inside(candidates).astype(np.float32)

        sizes = inside.sum(axis=1)
        common = inside @ sampled.T
        either = sizes[:, None] + sampled.sum(axis=1) - common
        overlaps = (common / np.maximum(either, 1)).mean(axis=1)
        merits = overlaps - _COST_OF_A_CONDITION * np.count_nonzero(candidates, axis=1)

        shares = sizes / inside.shape[1]
        can_be_tested = np.minimum(shares, 1 - shares) >= _SMALLEST_TESTED_SHARE
        if not can_be_tested.any():
            return None
        best = candidates[np.argmax(np.where(can_be_tested, merits, -np.inf))]
        return Region.of(filter(None, (self._conditions[number] for number in best)))

    def _inside(self, regions: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
        """(regions, places) bool: which of these scenes lie in each region. Unset: all scenes."""
        inside = self._meets[regions].all(axis=1)
        return inside if places is None else inside[:, places]

    def _log_likelihoods(self) -> np.ndarray:
        """(sample, pairs of rates): the log likelihood of all outcomes so far."""
        inside = self._inside(self._regions, self._played)
        sides = np.stack([inside, ~inside], axis=1)
        failures = (sides & self._failed).sum(axis=2)
        successes = (sides & ~self._failed).sum(axis=2)
        return failures @ np.log(_RATES).T + successes @ np.log1p(-_RATES).T

    def _resample(self, log_weights: np.ndarray) -> None:
        """Keep each region in proportion to its weight, by systematic resampling."""
        cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
        points = (np.arange(SAMPLE_SIZE) + self._rng.random()) / SAMPLE_SIZE * cumulative[-1]
        self._regions = self._regions[np.searchsorted(cumulative, points)]

    def _draw_rates(self) -> np.ndarray:
        """(sample, 2): rates of failure inside and outside each region, drawn given the outcomes."""
        return _RATES[self._draw(self._log_likelihoods())]

    def _redraw_condition(self, slot: int, rates: np.ndarray, meets_played: np.ndarray, as_numbers: np.ndarray) -> None:
        """Draw one condition of every region anew from all there are, given the region's others and its rates."""
        inside_rate, outside_rate = np.hsplit(rates, 2)
        of_failure = np.log(inside_rate / outside_rate)
        of_success = np.log((1 - inside_rate) / (1 - outside_rate))
        gains_if_inside = np.where(self._failed, of_failure, of_success)

        others = np.delete(self._regions, slot, axis=1)
        gains = (gains_if_inside * meets_played[others].all(axis=1)).astype(np.float32)
        log_weights = gains @ as_numbers + self._log_prior

        least_share = _SMALLEST_SHARE / self._shares[others].prod(axis=1, keepdims=True)
        np.putmask(log_weights, self._shares < np.minimum(least_share, 1), -np.inf)
        self._regions[:, slot] = self._draw(log_weights)

    def _draw(self, log_weights: np.ndarray) -> np.ndarray:
        """For each row, a column that is drawn in proportion to its weight.

        A block of columns is drawn first, as summing is many times quicker than a cumulative sum over all.
        """
        rows, columns = log_weights.shape
        weights = np.zeros((rows, columns + -columns % _BLOCK), dtype=np.float32)
        relative = log_weights - log_weights.max(axis=1, keepdims=True)
        np.exp(np.maximum(relative, -60), out=weights[:, :columns])  # Tinier floats are slow.

        blocks = weights.reshape(rows, -1, _BLOCK)
        block = self._draw_column(blocks @ np.ones(_BLOCK, dtype=np.float32))
        return block * _BLOCK + self._draw_column(blocks[np.arange(rows), block])

    def _draw_column(self, weights: np.ndarray) -> np.ndarray:
        cumulative = np.cumsum(weights, axis=1, dtype=float)
        points = self._rng.random((len(weights), 1)) * cumulative[:, -1:]
        return np.argmax(cumulative > points, axis=1)


def _log_sum(log_values: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(log_values, axis=1)


def _with_fewer_conditions(regions: np.ndarray) -> np.ndarray:
    """The distinct ones among these regions and those that lack one of their conditions."""
    variants = [regions]
    for slot in range(MAX_CONDITIONS):
        variant = regions.copy()
        variant[:, slot] = _NO_CONDITION
        variants.append(variant)
    return np.unique(np.sort(np.concatenate(variants), axis=1), axis=0)
