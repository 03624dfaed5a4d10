"""Rates and their intervals. The scene is the unit: its trials under several seeds are not independent."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

_Z = NormalDist().inv_cdf(0.975)


def wilson(rate: float, n: float) -> tuple[float, float]:
    """Wilson's 95% score interval."""
    centre, scale = rate + _Z**2 / (2 * n), 1 + _Z**2 / n
    spread = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    return 0.0 if rate == 0 else (centre - spread) / scale, 1.0 if rate == 1 else (centre + spread) / scale


@dataclass(frozen=True)
class Rate:
    count: int
    n: int
    rate: float | None
    """`None` if `n` is 0."""
    ci95: tuple[float, float] | None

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
        return text if self.ci95 is None else f"{text}, 95% interval {self.ci95[0]:,.5g} to {self.ci95[1]:,.5g}"


class Tally:
    """Counts outcomes as they arrive, in constant time."""

    def __init__(self) -> None:
        self._scenes: dict[Hashable, tuple[int, int]] = {}
        self._count = self._n = 0
        self._count_squares = self._products = self._n_squares = 0

    @property
    def scenes(self) -> int:
        return len(self._scenes)

    def add(self, scene: Hashable, outcome: bool) -> None:
        old_count, old_n = self._scenes.get(scene, (0, 0))
        self._scenes[scene] = count, n = old_count + outcome, old_n + 1
        self._count += outcome
        self._n += 1
        self._count_squares += count**2 - old_count**2
        self._products += count * n - old_count * old_n
        self._n_squares += n**2 - old_n**2

    def rate(self) -> Rate:
        if not self._n:
            return Rate(0, 0, None, None)
        rate = self._count / self._n
        return Rate(self._count, self._n, rate, wilson(rate, self._effective_n(rate)))

    def _effective_n(self, rate: float) -> float:
        """How many independent trials would give the variance that is seen between scenes."""
        scenes = self.scenes
        if scenes in (1, self._n) or rate in (0, 1):
            return scenes
        residuals = self._count_squares - 2 * rate * self._products + rate**2 * self._n_squares
        variance = residuals / self._n**2 * scenes / (scenes - 1)
        return max(scenes, rate * (1 - rate) / max(variance, rate * (1 - rate) / self._n))
