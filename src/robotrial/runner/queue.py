"""The trials that wait, and what becomes of those that were lost with a worker or a call to the policy."""

import random
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

TRIES = 3
"""How often a trial is lost, at the least, before it is given up."""

_BATCH_SHRINK_FACTOR = 8
_SHUFFLED_STRETCHES = 1000
"""A long run is shuffled in stretches of neighbours, or each trial would make a dataset read another file."""


class TrialQueue:
    """Hands out the ids of trials in a shuffled order, so that the running rate is not that of one object or goal.

    Lost trials start again. From their second loss they run in ever smaller batches, until the one that is
    to blame fails alone. So it takes no other trial with it.
    """

    def __init__(self, trial_ids: Iterable[int], shuffle: bool = True) -> None:
        order = list(trial_ids)
        if shuffle:
            order = _shuffled(order)
        self._waiting = deque(order)
        self._losses: Counter[int] = Counter()
        self._max_batch_size: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def peek(self, count: int) -> Iterator[int]:
        """The next `count` trials, which stay in the queue."""
        return islice(self._waiting, count)

    def take(self, running: Collection[int], slots: int) -> list[int]:
        """Remove and return as many trials as a worker may start now.

        Args:
            running: The trials that the worker is playing.
            slots: How many trials it can play at once.
        """
        limits = [self._max_batch_size[trial_id] for trial_id in running if trial_id in self._max_batch_size]
        batch_size = min([slots, *limits])

        taken: list[int] = []
        while self._waiting:
            next_id = self._waiting[0]
            batch_size = min(batch_size, self._max_batch_size.get(next_id, slots))
            if len(running) + len(taken) >= batch_size:
                break
            taken.append(self._waiting.popleft())
        return taken

    def drop_unstarted(self) -> None:
        """Remove the trials that have never started. Those that were lost stay."""
        self._waiting = deque(trial_id for trial_id in self._waiting if trial_id in self._losses)

    def lose(self, trial_ids: Collection[int]) -> list[int]:
        """Put trials that were lost together back at the front. Returns those that are given up instead."""
        self._losses.update(trial_ids)
        if len(trial_ids) == 1:
            (lone_id,) = trial_ids
            if self._losses[lone_id] >= TRIES:
                return [lone_id]

        for trial_id in trial_ids:
            if self._losses[trial_id] > 1:
                self._max_batch_size[trial_id] = max(1, len(trial_ids) // _BATCH_SHRINK_FACTOR)

        by_losses = sorted(trial_ids, key=lambda trial_id: self._losses[trial_id])
        self._waiting.extendleft(by_losses)  # This reverses them, so the one that was lost most often comes first.
        return []


def _shuffled(trial_ids: list[int]) -> list[int]:
    """The trials in a shuffled order that depends only on how many they are."""
    num_trials = len(trial_ids)
    length = max(1, num_trials // _SHUFFLED_STRETCHES)
    stretches = [trial_ids[start : start + length] for start in range(0, num_trials, length)]
    random.Random(num_trials).shuffle(stretches)
    return list(chain.from_iterable(stretches))
