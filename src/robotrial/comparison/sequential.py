"""A test of paired differences that holds at every look, by betting (Waudby-Smith and Ramdas, 2024).

For each value that the mean difference might have, gamblers stake fixed shares of their wealth, scene after scene, on
the next difference lying above it or below it. At the true mean the bets are fair, so by Ville's inequality their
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
_STAKES = np.linspace(0.05, 0.95, 10)
_BISECTIONS = 20

Outcomes = Sequence[float | None]
"""Of one run in one scene, by seed. `None` is an error, or a score that is in doubt."""


class BettingTest:
    """Is run b better or worse than run a? It takes no more scenes once it has decided.

    An error counts against each bet in turn: as a failure of b or a success of a for the bet on b, and the other way
    round for the bet on a. To leave such scenes out would favour a policy that breaks down where it would fail.
    """

    def __init__(self, alpha: float = ALPHA) -> None:
        self.alpha, self.scenes, self.scenes_with_errors = alpha, 0, 0
        self.verdict = "not_separated"
        self._leads: Counter[tuple[float, float]] = Counter()
        self._log_wealth = np.zeros((2, len(_STAKES)))
        self._peak, self._scored, self._total = 0.0, 0, 0.0

    @property
    def decided(self) -> bool:
        return self.verdict != "not_separated"

    @property
    def p_value(self) -> float:
        return math.exp(-self._peak)

    @property
    def difference(self) -> float | None:
        """The mean of b minus a, over the scenes in which both have a score."""
        return self._total / self._scored if self._scored else None

    def add(self, a: Outcomes, b: Outcomes) -> None:
        if self.decided:
            return
        self.scenes += 1
        self.scenes_with_errors += None in a or None in b
        scored_a, scored_b = ([value for value in run if value is not None] for run in (a, b))
        if scored_a and scored_b:
            self._scored += 1
            self._total += sum(scored_b) / len(scored_b) - sum(scored_a) / len(scored_a)
        leads = _mean(b, error=0) - _mean(a, error=1), _mean(a, error=0) - _mean(b, error=1)
        self._leads[leads] += 1
        self._log_wealth += _log_gains_at_zero(leads)
        self._peak = max(self._peak, _log_mean(self._log_wealth))
        if self.p_value <= self.alpha:
            on_b, on_a = map(_log_mean, self._log_wealth)
            self.verdict = "b_better" if on_b > on_a else "a_better"

    def interval(self) -> tuple[float, float]:
        """The mean differences that are not rejected. 0 lies strictly inside until the test has decided."""
        if not self.scenes:
            return -1.0, 1.0
        leads, counts = np.array(list(self._leads)), np.array(list(self._leads.values()))
        of_b, of_a = counts @ leads / self.scenes

        def edge(outside: float) -> float:
            inside = float(of_b - of_a) / 2  # No bet gains there, and the wealth is convex in the mean.
            for _ in range(_BISECTIONS):
                middle = 0.0 if inside * outside < 0 else (inside + outside) / 2  # 0 is judged without rounding.
                if _log_mean(counts @ _log_gains(leads, middle).reshape(len(counts), -1)) >= -math.log(self.alpha):
                    outside = middle
                else:
                    inside = middle
            return outside

        return edge(-1.0), edge(1.0)


def shuffled(episode_indices: Iterable[int], key: str) -> list[int]:
    """The order in which scenes are tested. It follows from `key` alone, in any version of Python or NumPy."""
    return sorted(episode_indices, key=lambda index: hashlib.sha256(f"{key} {index}".encode()).digest())


def identity(trials: Iterable[tuple[int, int, float | None]]) -> str:
    """A hash of each trial's episode, seed and success: all that the test knows of a baseline, wherever it lies."""
    return digest(sorted((scene, seed, -1 if success is None else int(success)) for scene, seed, success in trials))


def _mean(outcomes: Outcomes, error: float) -> float:
    return sum(error if value is None else value for value in outcomes) / len(outcomes)


def _log_gains(leads: np.ndarray, mean: float) -> np.ndarray:
    """By side and stake. The last axis of `leads` holds the least by which b leads a, and a leads b."""
    odds = (1 + leads) / np.maximum([1 + mean, 1 - mean], 1e-12)
    return np.log(1 - _STAKES + _STAKES * odds[..., None])


@lru_cache(maxsize=1024)
def _log_gains_at_zero(leads: tuple[float, float]) -> np.ndarray:
    return _log_gains(np.array(leads), 0.0)


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs, axis=None)) - math.log(logs.size)
