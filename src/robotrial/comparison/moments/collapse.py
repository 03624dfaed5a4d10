"""Where a trial's chance of success collapses, as a posterior over its steps.

The model has one chance before the collapse and a much lower one after it, and sums over the likely values of both.
The chance may also have changed once before, as when a poor grasp halves it and a slip ends it.
"""

import numpy as np

_CHANCES_BEFORE = np.array([0.15, 0.25, 0.4, 0.6, 0.8, 0.95])
_CHANCES_AFTER = np.array([1e-4, 0.03, 0.08])
_PRIOR_AFTER = np.array([0.9, 0.07, 0.03])
_PRIOR_OF_EARLIER_CHANGE = 0.3


class Collapse:
    """The posterior of the first step after which a trial is hardly won.

    Args:
        wins: For each step at which the trial can be left, how many branches from there have succeeded.
        losses: How many have failed.
    """

    def __init__(self, wins: np.ndarray, losses: np.ndarray) -> None:
        self._wins = wins
        wins_before = wins.cumsum()  # Entry i is for a collapse at step i + 1.
        losses_before = losses.cumsum()
        before = _with_earlier_change(_log_likelihoods(wins_before, losses_before, _CHANCES_BEFORE))
        after = _log_likelihoods(wins.sum() - wins_before, losses.sum() - losses_before, _CHANCES_AFTER)

        log_posterior = np.logaddexp.reduce(before, axis=1) + np.logaddexp.reduce(after + np.log(_PRIOR_AFTER), axis=1)
        posterior = np.exp(log_posterior - log_posterior.max())
        self._cumulative = posterior.cumsum() / posterior.sum()

    def quantile(self, share: float) -> int:
        """The step by which the chance has collapsed with this probability."""
        return int(np.searchsorted(self._cumulative, share)) + 1

    def bracket(self, doubt: float) -> tuple[int, int]:
        """Two steps that hold the collapse but for this probability on each side. A branch has won from the first."""
        earliest = self.quantile(doubt)
        winning_steps = np.flatnonzero(self._wins[:earliest])
        return int(winning_steps.max(initial=0)), self.quantile(1 - doubt)


def _log_likelihoods(wins: np.ndarray, losses: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """(steps, chances): how well each chance explains each count of wins and losses."""
    return np.outer(wins, np.log(chances)) + np.outer(losses, np.log1p(-chances))


def _with_earlier_change(steady: np.ndarray) -> np.ndarray:
    """The same log likelihoods, if each chance may have followed any other at any earlier step."""
    any_chance = np.logaddexp.reduce(steady, axis=1, keepdims=True) - np.log(steady.shape[1])
    num_steps = np.arange(1, len(steady) + 1)[:, None]
    gain_by_change = np.logaddexp.accumulate(any_chance - steady, axis=0) - np.log(num_steps)
    return steady + np.logaddexp(np.log1p(-_PRIOR_OF_EARLIER_CHANGE), np.log(_PRIOR_OF_EARLIER_CHANGE) + gain_by_change)
