"""The trials that wait, and what becomes of those that were lost with a worker or a call to the policy."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice, zip_longest

TRIES = 3
"""How often a trial is lost, at the least, before it is given up."""

_BATCH_SHRINK_FACTOR = 8
_SHUFFLED_STRETCHES = 1000
"""A long run is shuffled in stretches of neighbours, or each trial would make a dataset read another file."""


class TrialQueue:
    """Hands out the ids of trials in a shuffled order, so that the running rate is not that of one object or goal.

    Lost trials start again. From their second loss they run in ever smaller batches, until the one that is
    to blame fails alone. So it takes no other trial with it.

    A worker plays one task at a time. When it has nothing to play, it gets the task that is furthest behind.

    Args:
        trial_ids: The trials that have not ended.
        shuffle: If false, the trials of each task keep their order.
        task_of: Gives the number of a trial's task.
    """

    def __init__(
        self, trial_ids: Iterable[int], shuffle: bool = True, task_of: Callable[[int], int] = lambda _: 0
    ) -> None:
        order = list(trial_ids)
        if shuffle:
            order = _shuffled(order)

        self._task_of = task_of
        self._waiting: defaultdict[int, deque[int]] = defaultdict(deque)  # By task.
        for trial_id in order:
            self._waiting[task_of(trial_id)].append(trial_id)
        self._first_sizes = {task: len(waiting) for task, waiting in self._waiting.items()}
        self._losses: Counter[int] = Counter()
        self._max_batch_size: dict[int, int] = {}

    def __len__(self) -> int:
        return sum(map(len, self._waiting.values()))

    def peek(self, count: int) -> Iterator[int]:
        """The next `count` trials, from the tasks in turn. They stay in the queue."""
        turns = chain.from_iterable(zip_longest(*self._waiting.values()))
        return islice((trial_id for trial_id in turns if trial_id is not None), count)

    def take(self, running: Collection[int], slots: int) -> list[int]:
        """Remove and return as many trials as a worker may start now.

        Args:
            running: The trials that the worker is playing.
            slots: How many trials it can play at once.
        """
        limits = [self._max_batch_size[trial_id] for trial_id in running if trial_id in self._max_batch_size]
        batch_size = min([slots, *limits])
        waiting = self._waiting_for(running)

        taken: list[int] = []
        while waiting:
            batch_size = min(batch_size, self._max_batch_size.get(waiting[0], slots))
            if len(running) + len(taken) >= batch_size:
                break
            taken.append(waiting.popleft())
        return taken

    def drop_unstarted(self) -> None:
        """Remove the trials that have never started. Those that were lost stay."""
        for task, waiting in self._waiting.items():
            self._waiting[task] = deque(trial_id for trial_id in waiting if trial_id in self._losses)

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

        # The one that was lost most often comes first.
        for trial_id in sorted(trial_ids, key=lambda trial_id: self._losses[trial_id]):
            self._waiting[self._task_of(trial_id)].appendleft(trial_id)
        return []

    def _waiting_for(self, running: Collection[int]) -> deque[int]:
        """The trials from which a worker that plays these gets more."""
        if running:
            any_running = next(iter(running))
            return self._waiting[self._task_of(any_running)]
        shares_left = {task: len(self._waiting[task]) / size for task, size in self._first_sizes.items()}
        furthest_behind = max(shares_left, key=shares_left.__getitem__, default=0)
        return self._waiting[furthest_behind]


def _shuffled(trial_ids: list[int]) -> list[int]:
    """The trials in a shuffled order that depends only on how many they are."""
    num_trials = len(trial_ids)
    length = max(1, num_trials // _SHUFFLED_STRETCHES)
    stretches = [trial_ids[start : start + length] for start in range(0, num_trials, length)]
    random.Random(num_trials).shuffle(stretches)
    return list(chain.from_iterable(stretches))
