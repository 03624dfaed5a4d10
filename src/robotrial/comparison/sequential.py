"""A test of paired differences that holds at every look, by betting (Waudby-Smith and Ramdas, 2024).

For each value that the mean difference might have, gamblers stake fixed shares of their wealth, episode after episode,
on the next difference lying above it or below it. At the true mean the bets are fair, so by Ville's inequality their
average wealth ever reaches 1 / alpha with a probability of at most alpha.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from robotrial.helpers.hashing import digest

ALPHA = 0.05
"""The level of every test in a comparison, before any correction."""

_STAKES = np.linspace(0.05, 0.95, 10)
"""The share of their wealth that each gambler stakes."""
_BISECTIONS = 20
_LEAST_DIVISOR = 1e-12
_NO_SCORE = -1
"""Stands for the success of a trial without a score, in the hash of a baseline."""

Outcomes = Sequence[float | None]
"""One run's outcomes in one episode, by seed. `None` is an error, or a score that is in doubt."""


class BettingTest:
    """An anytime-valid test of whether run b is better or worse than run a. Once it has decided, it takes no more data.

    An error counts against each bet in turn: as a failure of b or a success of a for the bet on b, and the other way
    round for the bet on a. To leave such episodes out would favour a policy that breaks down where it would fail.

    Attributes:
        alpha: The level of the test.
        scenes: The number of episodes that the test has taken.
        scenes_with_errors: How many of those have a trial without a trustworthy score.
        verdict: `a_better`, `b_better`, or `not_separated` until the test has decided.
    """

    def __init__(self, alpha: float = ALPHA, weights: Sequence[float] | None = None) -> None:
        """Start a test.

        Args:
            alpha: The level of the test.
            weights: The share of the average that each episode has, in the order in which they will be added.
                Unset: they count equally.
        """
        self.alpha = alpha
        self.scenes = 0
        self.scenes_with_errors = 0
        self.verdict = "not_separated"

        self._lead_counts: Counter[tuple[float, float]] = Counter()
        self._log_wealth = np.zeros((2, len(_STAKES)))  # The bets on b, then those on a.
        self._peak_log_wealth = 0.0
        self._scored_weight = 0.0
        self._sum_of_differences = 0.0

        # A lead counts in proportion to its episode's weight. The heaviest count in full, so no bet can lose it all.
        self._scales = None if weights is None else np.divide(weights, max(weights))

    @property
    def decided(self) -> bool:
        """Whether the test has separated the runs."""
        return self.verdict != "not_separated"

    @property
    def p_value(self) -> float:
        """The anytime-valid p-value: one over the highest average wealth so far."""
        return math.exp(-self._peak_log_wealth)

    @property
    def difference(self) -> float | None:
        """The mean of b minus a, over the episodes in which both have a score. `None` if there are none."""
        if not self._scored_weight:
            return None
        return self._sum_of_differences / self._scored_weight

    def add(self, a: Outcomes, b: Outcomes) -> None:
        """Take the two runs' outcomes in one more episode."""
        if self.decided:
            return
        scale = 1.0 if self._scales is None else float(self._scales[self.scenes])
        self._count_episode(a, b, scale)

        least_lead_of_b = _mean(b, error=0) - _mean(a, error=1)
        least_lead_of_a = _mean(a, error=0) - _mean(b, error=1)
        leads = (scale * least_lead_of_b, scale * least_lead_of_a)
        self._lead_counts[leads] += 1
        self._log_wealth += _log_gains_at_zero(leads)
        self._peak_log_wealth = max(self._peak_log_wealth, _log_mean(self._log_wealth))

        if self.p_value <= self.alpha:
            bets_on_b, bets_on_a = self._log_wealth
            if _log_mean(bets_on_b) > _log_mean(bets_on_a):
                self.verdict = "b_better"
            else:
                self.verdict = "a_better"

    def interval(self) -> tuple[float, float]:
        """The range of mean differences that are not rejected. 0 lies strictly inside until the test has decided."""
        if not self.scenes:
            return -1.0, 1.0
        leads = np.array(list(self._lead_counts))
        counts = np.array(list(self._lead_counts.values()))

        # No bet gains at this mean, and the wealth is convex in the mean.
        mean_lead_of_b, mean_lead_of_a = counts @ leads / self.scenes
        centre = float(mean_lead_of_b - mean_lead_of_a) / 2

        low = self._find_edge(leads, counts, inside=centre, outside=-1.0)
        high = self._find_edge(leads, counts, inside=centre, outside=1.0)
        mean_scale = 1.0 if self._scales is None else float(self._scales.mean())
        low, high = np.clip(np.divide([low, high], mean_scale), -1, 1).tolist()
        return low, high

    def _count_episode(self, a: Outcomes, b: Outcomes, scale: float) -> None:
        self.scenes += 1
        if None in a or None in b:
            self.scenes_with_errors += 1

        scores_a = [score for score in a if score is not None]
        scores_b = [score for score in b if score is not None]
        if scores_a and scores_b:
            difference = sum(scores_b) / len(scores_b) - sum(scores_a) / len(scores_a)
            self._scored_weight += scale
            self._sum_of_differences += scale * difference

    def _find_edge(self, leads: np.ndarray, counts: np.ndarray, inside: float, outside: float) -> float:
        """Bisect for the end of the interval, between a mean `inside` it and one `outside`."""
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            if inside * outside < 0:
                middle = 0.0  # 0 is judged without rounding.

            log_wealth = counts @ _log_gains(leads, middle).reshape(len(counts), -1)
            if _log_mean(log_wealth) >= -math.log(self.alpha):
                outside = middle
            else:
                inside = middle
        return outside


def shuffled(episode_indices: Iterable[int], key: str) -> list[int]:
    """The order in which episodes are tested. It follows from `key` alone, in any version of Python or NumPy."""
    return sorted(episode_indices, key=lambda index: hashlib.sha256(f"{key} {index}".encode()).digest())


def identity(trials: Iterable[tuple[int, int, float | None]]) -> str:
    """A hash of each trial's episode, seed and success: all that the test knows of a baseline, wherever it lies."""
    entries = []
    for episode_index, policy_seed, success in trials:
        score = _NO_SCORE if success is None else int(success)
        entries.append((episode_index, policy_seed, score))
    return digest(sorted(entries))


def _mean(outcomes: Outcomes, error: float) -> float:
    """The mean outcome, with `error` in place of each `None`."""
    return sum(error if score is None else score for score in outcomes) / len(outcomes)


def _log_gains(leads: np.ndarray, mean: float) -> np.ndarray:
    """The log of the factor by which each gambler's wealth grows, in bets against this mean difference.

    Args:
        leads: (..., 2), the least by which b leads a in an episode, and the least by which a leads b.
        mean: The mean of b minus a at which the bets are fair.

    Returns:
        (..., 2, stakes), for the bets on b and those on a.
    """
    odds = (1 + leads) / np.maximum([1 + mean, 1 - mean], _LEAST_DIVISOR)
    return np.log(1 - _STAKES + _STAKES * odds[..., None])


@lru_cache(maxsize=1024)
def _log_gains_at_zero(leads: tuple[float, float]) -> np.ndarray:
    return _log_gains(np.array(leads), 0.0)


def _log_mean(logs: np.ndarray) -> float:
    """The log of the mean of the numbers that have these logs."""
    return float(np.logaddexp.reduce(logs, axis=None)) - math.log(logs.size)
