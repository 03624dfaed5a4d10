"""Where a trial's chance of success collapses, as a posterior over its steps.

The model has one chance before the collapse and a much lower one after it, and sums over the likely values of both.
The chance may also change once on each side: a poor grasp halves it, a slip leaves a little of it, and then that goes.
"""

import numpy as np

_CHANCES_BEFORE = np.array([0.2, 0.3, 0.45, 0.6, 0.8, 0.95])
"""The chances with which a trial can still be won."""
_PRIOR_BEFORE = np.full(len(_CHANCES_BEFORE), 1 / len(_CHANCES_BEFORE))
_CHANCES_AFTER = np.array([1e-4, 0.04, 0.1])
"""Those with which it hardly is."""
_PRIOR_AFTER = np.array([0.9, 0.05, 0.05])
_PRIOR_OF_EARLIER_CHANGE = 0.3
_PRIOR_OF_LATER_CHANGE = 0.7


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
        before = _log_likelihoods(wins_before, losses_before, _CHANCES_BEFORE)
        after = _log_likelihoods(wins.sum() - wins_before, losses.sum() - losses_before, _CHANCES_AFTER)

        evidence_before = _log_evidence(before, _PRIOR_BEFORE, _PRIOR_OF_EARLIER_CHANGE)
        evidence_after = _log_evidence(after[::-1], _PRIOR_AFTER, _PRIOR_OF_LATER_CHANGE)[::-1]
        log_posterior = evidence_before + evidence_after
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


def _log_evidence(steady: np.ndarray, prior: np.ndarray, prior_of_change: float) -> np.ndarray:
    """How well one side of the collapse is explained by one chance, or by one that follows another at some step.

    Args:
        steady: (steps, chances) The log likelihoods of one chance, from the trial's end on this side up to each step.
        prior: The prior of each chance.
        prior_of_change: That of a second chance.
    """
    any_chance = np.logaddexp.reduce(steady + np.log(prior), axis=1, keepdims=True)
    num_steps = np.arange(1, len(steady) + 1)[:, None]
    gain_by_change = np.logaddexp.accumulate(any_chance - steady, axis=0) - np.log(num_steps)
    gain = np.logaddexp(np.log1p(-prior_of_change), np.log(prior_of_change) + gain_by_change)
    return np.logaddexp.reduce(steady + gain + np.log(prior), axis=1)
