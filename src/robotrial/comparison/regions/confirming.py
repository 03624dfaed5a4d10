"""Testing a region on fresh scenes. It is the search's only test, so it needs no correction."""

from dataclasses import dataclass

import numpy as np

from robotrial.comparison.regions.model import Confirmation
from robotrial.comparison.regions.region import Region
from robotrial.comparison.sequential import ALPHA
from robotrial.results.statistics import Rate

_CONFIRMING_SHARE = 0.3
_MOST_CONFIRMING = 400


@dataclass(frozen=True)
class Side:
    """The outcomes of the fresh scenes inside a region, or of those outside."""

    failed: np.ndarray
    """1 for a failure, 0 for a success, and NaN for an error, a score in doubt, or a scene that is left out."""
    n_left_out: int = 0

    @property
    def rate(self) -> Rate:
        """The rate of failures among the scores that can be trusted."""
        n_failures = int((self.failed == 1).sum())
        return Rate.of(n_failures, len(self.failed) - self.n_unscored)

    @property
    def n_unscored(self) -> int:
        """The number of trials that are not in the rate."""
        return int(np.isnan(self.failed).sum())

    @property
    def n_untrusted(self) -> int:
        """The number of fair scenes whose outcome is unknown."""
        return self.n_unscored - self.n_left_out


def confirming_trials(budget: int) -> int:
    """How many trials of a budget are kept for the test."""
    return min(round(budget * _CONFIRMING_SHARE), _MOST_CONFIRMING)


def choose_fresh(is_inside: np.ndarray, trials: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of the scenes to play inside and outside, about half of each. The scenes are in random order."""
    inside = np.flatnonzero(is_inside)
    outside = np.flatnonzero(~is_inside)
    n_inside = min(len(inside), max(trials // 2, trials - len(outside)))
    return inside[:n_inside], outside[: trials - n_inside]


def confirm(region: Region, share: float, inside: Side, outside: Side) -> Confirmation:
    """Test whether the policy fails more often inside, also if every unknown outcome speaks against that."""
    rate_inside = inside.rate
    rate_outside = outside.rate
    p_value = _fisher_p(rate_inside.count, rate_inside.n, rate_outside.count, rate_outside.n)

    n_inside = rate_inside.n + inside.n_untrusted
    n_outside = rate_outside.n + outside.n_untrusted
    most_failures_outside = rate_outside.count + outside.n_untrusted
    worst_p_value = _fisher_p(rate_inside.count, n_inside, most_failures_outside, n_outside)
    fails_more_inside = rate_inside.count * n_outside > most_failures_outside * n_inside

    return Confirmation(
        region=region,
        share=share,
        inside=rate_inside,
        outside=rate_outside,
        p_value=p_value,
        n_unscored=inside.n_unscored + outside.n_unscored,
        is_confirmed=fails_more_inside and max(p_value, worst_p_value) <= ALPHA,
    )


def _fisher_p(failures_a: int, n_a: int, failures_b: int, n_b: int) -> float:
    """Twice the smaller one-sided p-value, so that each direction is wrong at most half as often as the level."""
    from scipy.stats import fisher_exact  # It takes half a second to import.

    table = [[failures_a, n_a - failures_a], [failures_b, n_b - failures_b]]
    one_sided = min(fisher_exact(table, side).pvalue for side in ("less", "greater"))
    return min(1.0, 2 * float(one_sided))
