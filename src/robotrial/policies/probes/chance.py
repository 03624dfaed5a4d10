"""Comparing a model's replies: how far apart they are, and whether noise alone could make some of them so alike."""

from collections.abc import Sequence

import numpy as np

JITTER = 1e-4
"""The largest `gap` that kernels which add in no fixed order are taken to cause."""
ROUNDING = 0.03
"""The largest `gap` that another batch size is taken to cause. bfloat16 has only 8 bits."""

_FAR = 1e30
"""What stands for a value that is missing or not finite."""
_SHUFFLES_AT_ONCE = 1000
_ENOUGH_HITS = 20


def gap(one: np.ndarray, other: np.ndarray) -> float:
    """The largest difference between two replies, as a share of their largest value. 0 means equal bits."""
    if one.shape != other.shape or (np.isfinite(one) != np.isfinite(other)).any():
        return np.inf

    is_finite = np.isfinite(one)
    values = np.stack([one[is_finite], other[is_finite]])
    largest = np.abs(values).max(initial=0)
    if largest == 0:
        return 0.0
    return float(np.ptp(values / largest, axis=0).max())


def spread(replies: Sequence[np.ndarray]) -> float:
    """The largest `gap` between the first of some replies and another."""
    return max(gap(replies[0], reply) for reply in replies)


def distances(replies: Sequence[np.ndarray]) -> np.ndarray:
    """(N, N): the Euclidean distance between each two replies."""
    points = np.full((len(replies), max(reply.size for reply in replies)), _FAR)
    for point, reply in zip(points, replies, strict=True):
        finite = np.nan_to_num(reply.ravel(), nan=_FAR)
        point[: reply.size] = finite.clip(-_FAR, _FAR)
    return np.array([np.linalg.norm(points - point, axis=1) for point in points])


def chance_of_closeness(
    replies: Sequence[np.ndarray], pairs: Sequence[tuple[int, int]], kinds: np.ndarray, shuffles: int
) -> float:
    """The p-value of a permutation test: how often noise would bring these pairs of replies as close as they are.

    It holds for noise of any distribution, as long as each call draws its own.

    Args:
        replies: The replies, in the order of their calls.
        pairs: The places of the replies that a fault would make alike.
        kinds: For each reply, which request it answers. Only the replies to one request are shuffled among themselves.
        shuffles: How often they are shuffled at most. The p-value is never below 1 / (shuffles + 1).
    """
    between = distances(replies)
    firsts, seconds = np.array(pairs).T
    observed = between[firsts, seconds].sum() * (1 + 1e-9)  # A tie must count, in whatever order it is summed.

    rng = np.random.default_rng(0)
    hits = 0
    tried = 0
    while tried < shuffles and hits < _ENOUGH_HITS:
        orders = np.tile(np.arange(len(replies)), (_SHUFFLES_AT_ONCE, 1))
        for kind in np.unique(kinds):
            orders[:, kinds == kind] = rng.permuted(orders[:, kinds == kind], axis=1)
        sums = between[orders[:, firsts], orders[:, seconds]].sum(axis=1)
        hits += int((sums <= observed).sum())
        tried += _SHUFFLES_AT_ONCE
    return (hits + 1) / (tried + 1)
