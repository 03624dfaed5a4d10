"""The trials that wait, and what becomes of those that were lost with a worker or a call to the policy."""

import random
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

TRIES = 3
_NARROWING = 8
_STRETCHES = 1000
"""A long run is shuffled in stretches of neighbours, or each trial would make a dataset read another file."""


class TrialQueue:
    """Hands out trials in a shuffled order, so that the running rate is not that of one object or goal.

    Lost trials start again. From their second loss they run in ever smaller company, until the one that is
    to blame fails alone. So it takes no other trial with it.
    """

    def __init__(self, trial_ids: Iterable[int], shuffle: bool = True) -> None:
        order = list(trial_ids)
        if shuffle:
            length = max(1, len(order) // _STRETCHES)
            stretches = [order[first : first + length] for first in range(0, len(order), length)]
            random.Random(len(order)).shuffle(stretches)
            order = [trial for stretch in stretches for trial in stretch]
        self._waiting = deque(order)
        self._losses: Counter[int] = Counter()
        self._company: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def peek(self, count: int) -> Iterator[int]:
        return islice(self._waiting, count)

    def take(self, running: Collection[int], slots: int) -> list[int]:
        """Trials for a worker with `slots` slots, of which `running` fill some."""
        room = min([slots, *(self._company[trial] for trial in running if trial in self._company)])
        taken: list[int] = []
        while self._waiting:
            room = min(room, self._company.get(self._waiting[0], room))
            if len(running) + len(taken) >= room:
                break
            taken.append(self._waiting.popleft())
        return taken

    def drop_unstarted(self) -> None:
        self._waiting = deque(trial for trial in self._waiting if trial in self._losses)

    def lose(self, trial_ids: Collection[int]) -> list[int]:
        """Take back trials that were lost together. Returns those that are given up."""
        self._losses.update(trial_ids)
        if len(trial_ids) == 1 and all(self._losses[trial] >= TRIES for trial in trial_ids):
            return list(trial_ids)
        for trial in trial_ids:
            if self._losses[trial] > 1:
                self._company[trial] = max(1, len(trial_ids) // _NARROWING)
        self._waiting.extendleft(sorted(trial_ids, key=self._losses.__getitem__))
        return []
