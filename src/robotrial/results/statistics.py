"""Rates and their intervals. The scene is the unit: its trials under several seeds are not independent."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev
from typing import TypeVar

_Key = TypeVar("_Key")
_Z = NormalDist().inv_cdf(0.975)


def wilson(rate: float, n: float) -> tuple[float, float]:
    """Wilson's 95% score interval for a rate that was seen in `n` independent trials."""
    centre = rate + _Z**2 / (2 * n)
    spread = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    scale = 1 + _Z**2 / n
    # At the two ends, rounding would leave the limit just short of the rate itself.
    low = 0.0 if rate == 0 else (centre - spread) / scale
    high = 1.0 if rate == 1 else (centre + spread) / scale
    return low, high


@dataclass(frozen=True)
class Rate:
    """How often something happened in `n` trials, with its 95% interval."""

    count: int
    n: int
    rate: float | None
    """`None` if `n` is 0."""
    ci95: tuple[float, float] | None

    @classmethod
    def of(cls, count: int, n: int) -> "Rate":
        """The rate of `n` trials that are independent. A `Tally` gives that of trials which share their scenes."""
        if not n:
            return cls(0, 0, None, None)
        return cls(count, n, count / n, wilson(count / n, n))

    def __str__(self) -> str:
        if self.ci95 is None:
            return "no trial scored"
        low, high = self.ci95
        return f"{self.rate:.1%} ({self.count}/{self.n}), 95% interval {low:.1%} to {high:.1%}"


@dataclass(frozen=True)
class Mean:
    """The mean of a number without fixed limits, such as a return."""

    n: int
    mean: float
    standard_error: float | None
    """`None` with a single scene."""
    ci95: tuple[float, float] | None

    @classmethod
    def of(cls, by_scene: Mapping[int, Sequence[float]]) -> "Mean":
        """The mean over the scenes of each one's own mean, with Student's interval."""
        from scipy.special import stdtrit  # Only runs with rewards wait for SciPy to load.

        means = [fmean(values) for values in by_scene.values()]
        n = sum(map(len, by_scene.values()))
        mean = fmean(means)
        if len(means) < 2:
            return cls(n, mean, None, None)
        standard_error = stdev(means) / math.sqrt(len(means))
        spread = float(stdtrit(len(means) - 1, 0.975)) * standard_error
        return cls(n, mean, standard_error, (mean - spread, mean + spread))

    def __str__(self) -> str:
        text = f"{self.mean:,.5g} on average (n = {self.n})"
        if self.ci95 is None:
            return text
        low, high = self.ci95
        return f"{text}, 95% interval {low:,.5g} to {high:,.5g}"


class Tally:
    """Counts yes-or-no outcomes as they arrive, each in constant time, and keeps those of one scene together."""

    def __init__(self) -> None:
        self._scenes: dict[Hashable, tuple[int, int]] = {}
        self._count = 0
        self._n = 0
        # The sums over the scenes of count**2, count * n and n**2, from which the variance follows.
        self._count_squares = 0
        self._products = 0
        self._n_squares = 0

    @property
    def scenes(self) -> int:
        """The number of scenes that have an outcome."""
        return len(self._scenes)

    def add(self, scene: Hashable, outcome: bool) -> None:
        """Count the outcome of one trial in this scene."""
        old_count, old_n = self._scenes.get(scene, (0, 0))
        count = old_count + outcome
        n = old_n + 1
        self._scenes[scene] = (count, n)

        self._count += outcome
        self._n += 1
        self._count_squares += count**2 - old_count**2
        self._products += count * n - old_count * old_n
        self._n_squares += n**2 - old_n**2

    def rate(self) -> Rate:
        """The rate so far. Its interval allows for the likeness of the trials of one scene."""
        if not self._n:
            return Rate(0, 0, None, None)
        rate = self._count / self._n
        return Rate(self._count, self._n, rate, wilson(rate, self.effective_n()))

    def effective_n(self) -> float:
        """How many independent trials would give the variance that is seen between scenes. It needs an outcome."""
        rate = self._count / self._n
        scenes = self.scenes
        if scenes in (1, self._n) or rate in (0, 1):
            return scenes
        residuals = self._count_squares - 2 * rate * self._products + rate**2 * self._n_squares
        variance = residuals / self._n**2 * scenes / (scenes - 1)
        trial_variance = rate * (1 - rate)
        variance_if_independent = trial_variance / self._n
        return max(scenes, trial_variance / max(variance, variance_if_independent))


def rates_of(tallies: Mapping[_Key, Tally]) -> dict[_Key, Rate]:
    """The rate of each tally."""
    return {key: tally.rate() for key, tally in tallies.items()}
