"""Proving that a model carries something from one trial into the next, however noisy it is.

That two equal requests get different actions proves nothing, as noise does the same. Two things do: a reply that has
the size of an earlier batch, and replies that depend on the order of their calls more than chance allows.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from robotrial.helpers.errors import InputError, PolicyCallError
from robotrial.policies.model.shapes import USE_LOADER
from robotrial.policies.probes.chance import JITTER, chance_of_closeness, distances, spread
from robotrial.policies.probes.prober import Prober, Sample, WrongShapeError

MEND = (
    "Keep what it remembers under obs['__trial_id__'], drop that where obs['__reset__'] is true, and set "
    f"stateful = True. {USE_LOADER}"
)
_OLD_BATCH = "The policy answers a new trial with actions that it had queued for an earlier batch, of another size."
_OLD_TRIAL = "The first actions of a trial depend on the trials that the policy was asked about before."

_LONGEST_QUEUE = 128
_SHORT_SERIES = 32
_LONG_SERIES = 256
_SHUFFLES = 10_000
_SUSPICIOUS = 0.03
_DAMNING = 1e-4
"""A proof needs two series in a row below this p-value."""


class MemoryLeakError(InputError):
    """A model has been shown to carry something from one trial into the next."""


@dataclass
class Starts:
    """The replies to two samples, each of which was sent several times as the start of a new trial."""

    first: list[np.ndarray] = field(default_factory=list)
    other: list[np.ndarray] = field(default_factory=list)

    @property
    def spread(self) -> float:
        """The largest gap between two replies to one sample."""
        return max(spread(self.first), spread(self.other))

    def follow_observation(self, real: np.ndarray) -> bool:
        """Whether each reply is plainly made for its own sample, which no queue could do.

        Args:
            real: What the model has answered to the first sample in its trial.
        """
        is_first = np.array([True] * (1 + len(self.first)) + [False] * len(self.other))
        between = distances([real, *self.first, *self.other])
        is_same_sample = is_first[:, None] == is_first
        return bool(2 * between[is_same_sample].max() < between[~is_same_sample].min())


def check_memory(prober: Prober, first: Sample, other: Sample, real: np.ndarray, thorough: bool = False) -> Starts:
    """Start trials with two samples in turn. This takes up to seven calls, unless the replies give cause for more.

    Args:
        prober: It asks the model.
        first: The first request of a trial.
        other: A request with another observation.
        real: What the model has answered to `first` in its trial.
        thorough: Also look for memory that is faint beside the effect of the observation.

    Returns:
        The replies to the first five calls.

    Raises:
        MemoryLeakError: If a leak is proven.
        WrongShapeError: If the model cannot answer a single row.
    """
    starts = Starts()
    for is_first in (False, True, True, False, True):  # No queue's length fits this order.
        if is_first:
            starts.first.append(start_past_queue(prober, first))
        else:
            starts.other.append(start_past_queue(prober, other))

    if prober.model.is_batched:  # A queue answers one of these two calls with the wrong number of rows.
        with suppress(PolicyCallError, WrongShapeError):  # It may be written for one environment only.
            start_past_queue(prober, first, copies=2)
        start_past_queue(prober, first)

    is_steady = starts.spread <= JITTER
    ignores_observation = spread([starts.first[0], starts.other[0]]) <= JITTER
    has_changed = spread([real, starts.first[0]]) > JITTER
    may_be_stuck = ignores_observation and (has_changed or thorough)
    if is_steady and not may_be_stuck:
        return starts
    if not thorough and starts.follow_observation(real):
        return starts

    _check_order(prober, first, other, real)
    return starts


def start_past_queue(prober: Prober, sample: Sample, copies: int = 1) -> np.ndarray:
    """As `Prober.start`, but raises `MemoryLeakError` if single steps fit the batch only after a queue has run out."""
    try:
        return prober.start(sample, copies)
    except WrongShapeError as error:
        is_one_step = len(error.shape) == 2 or error.shape[:1] == (1,)
        has_other_size = error.shape[-2:-1] != (copies,)
        may_be_queued = is_one_step and has_other_size and prober.model.is_batched
        if may_be_queued and _fits_later(prober, sample, copies):
            raise MemoryLeakError(f"{_OLD_BATCH} {MEND}") from error
        raise


def _fits_later(prober: Prober, sample: Sample, copies: int) -> bool:
    for _ in range(_LONGEST_QUEUE):
        with suppress(WrongShapeError):
            prober.start(sample, copies)
            return True
    return False


def _check_order(prober: Prober, first: Sample, other: Sample, real: np.ndarray) -> None:
    """Raise `MemoryLeakError` if the replies in a random series of starts depend on their neighbours."""
    rng = np.random.default_rng(0)
    for length in (_SHORT_SERIES, _LONG_SERIES):
        series = _Series(prober, [first, other], rng, length)
        chance = series.chance()
        if chance < _DAMNING and _Series(prober, [first, other], rng, length).chance() < _DAMNING:
            raise MemoryLeakError(f"{_OLD_TRIAL} {MEND}")
        if chance > _SUSPICIOUS and not series.is_unlike(real):
            return


class _Series:
    """The replies to so many starts, each with one of two samples that is drawn at random."""

    def __init__(self, prober: Prober, samples: list[Sample], rng: np.random.Generator, length: int) -> None:
        self._kinds = rng.permutation(length) % 2
        self._replies = [start_past_queue(prober, samples[kind]) for kind in self._kinds]

    def chance(self) -> float:
        """The smaller p-value of two signs of memory.

        A queue or a running sum makes a reply resemble the one before it. A history of observations makes those
        replies resemble each other that came after the same sample.
        """
        places = range(len(self._kinds))
        places_by_context = defaultdict(list)
        for before, place in pairwise(places):
            places_by_context[self._kinds[before], self._kinds[place]].append(place)

        in_one_context: list[tuple[int, int]] = []
        for alike in places_by_context.values():
            in_one_context += pairwise(alike)
            in_one_context += zip(alike, alike[2:], strict=False)

        suspects = (list(pairwise(places)), in_one_context)
        return min(chance_of_closeness(self._replies, pairs, self._kinds, _SHUFFLES) for pairs in suspects)

    def is_unlike(self, real: np.ndarray) -> bool:
        """Whether the real reply to the first sample is far from all here, as when all are from one long queue."""
        own_replies = [self._replies[place] for place in np.flatnonzero(self._kinds == 0)]
        between = distances([real, *own_replies])
        return bool(between[0, 1:].min() > between[1:, 1:].max())
