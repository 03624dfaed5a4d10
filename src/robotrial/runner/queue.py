"""The trials that wait, and what becomes of those that were lost with a worker or a call to the policy."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import NamedTuple

TRIES = 3
"""How often a trial is lost, at the least, before it is given up."""

_BATCH_SHRINK_FACTOR = 8
_MAX_SCENES = 2
"""How many scenes the running trials of a worker may have. Each can take hundreds of MB."""
_SHUFFLED_STRETCHES = 1000
"""A long run is shuffled in stretches of neighbours, or each trial would make a dataset read another file."""
_LOOKAHEAD = 512
"""How many waiting trials of a scene are looked through for one whose id is free."""


class _Scene(NamedTuple):
    task: int
    key: Hashable


@dataclass(eq=False)
class _Share:
    """Waiting trials of one scene. A task whose source names no scenes has one scene."""

    scene: _Scene
    owner: int | None
    """The worker that they are meant for, if any."""
    waiting: deque[int] = field(default_factory=deque)


class TrialQueue:
    """Hands out the ids of trials in a shuffled order, so that the running rate is not that of one object or goal.

    Lost trials start again. From their second loss they run in ever smaller batches, until the one that is
    to blame fails alone. So it takes no other trial with it.

    A worker plays one task at a time. When it has nothing to play, it gets the task that is furthest behind.

    Trials that share costly scenes are lined up by scene, and each worker is given an equal stretch of that line. So
    few scenes are built, and the trials that have ended are no fair sample. A worker that is through with its stretch
    helps with the others'.

    The trials of several runs are handed out run after run, within each scene. They come under their numbers in one
    list, as their ids repeat from run to run.

    Args:
        trial_ids: The trials that have not ended.
        shuffle: If false, the trials of each task keep their order, as far as `max_lead` demands.
        task_of: Gives the number of a trial's task.
        scene_of: Gives the key of a trial's scene among those of its task, or `None`.
        num_workers: Among how many workers the scenes are divided, if the trials are shuffled.
        max_lead: If they are not, a trial starts only within so many places of the first of its task that waits.
        run_of: Gives the place of a trial's run among the runs.
        id_of: Gives a trial's id in its own run.

    Attributes:
        has_scenes: Whether any task has several scenes.
    """

    def __init__(
        self,
        trial_ids: Iterable[int],
        shuffle: bool = True,
        task_of: Callable[[int], int] = lambda _: 0,
        scene_of: Callable[[int], Hashable] = lambda _: None,
        num_workers: int = 1,
        max_lead: int = 1,
        run_of: Callable[[int], int] = lambda _: 0,
        id_of: Callable[[int], int] = lambda trial_id: trial_id,
    ) -> None:
        order = list(trial_ids)
        self._id_of = id_of
        self._max_lead = max_lead
        self._places: dict[int, int] = {}
        if shuffle:
            order = sorted(_shuffled(order), key=run_of)
        else:
            self._places = {trial_id: place for place, trial_id in enumerate(order)}

        by_scene: defaultdict[_Scene, list[int]] = defaultdict(list)
        for trial_id in order:
            by_scene[_Scene(task_of(trial_id), scene_of(trial_id))].append(trial_id)
        self._shares = _divide(by_scene, num_workers if shuffle else 0)
        self._share_of = {trial_id: share for share in self._shares for trial_id in share.waiting}
        self._first_sizes = self._sizes()
        self.has_scenes = len(by_scene) > len(self._first_sizes)

        self._last_scenes: dict[int, set[_Scene]] = {}  # By worker.
        self._losses: Counter[int] = Counter()
        self._max_batch_size: dict[int, int] = {}

    def __len__(self) -> int:
        return sum(len(share.waiting) for share in self._shares)

    def peek(self, count: int) -> Iterator[int]:
        """The next `count` trials, from the tasks and scenes in turn. They stay in the queue."""
        turns = chain.from_iterable(zip_longest(*(share.waiting for share in self._shares)))
        return islice((trial_id for trial_id in turns if trial_id is not None), count)

    def take(
        self, running: Collection[int], slots: int, worker: int = 0, busy_ids: Iterable[int] | None = None
    ) -> list[int]:
        """Remove and return as many trials as a worker may start now.

        Args:
            running: The trials that the worker is playing.
            slots: How many trials it can play at once.
            worker: Its number.
            busy_ids: Trials with these ids keep waiting, and no two that are taken share an id. Unset: ids may repeat.
        """
        limits = [self._max_batch_size[trial_id] for trial_id in running if trial_id in self._max_batch_size]
        batch_size = min([slots, *limits])
        scenes = {self._share_of[trial_id].scene for trial_id in running}

        excluded_ids = None if busy_ids is None else set(busy_ids)

        taken: list[int] = []
        while len(running) + len(taken) < batch_size:
            is_half_empty = 2 * (len(running) + len(taken)) <= slots
            share = self._next_share(worker, scenes, is_half_empty, excluded_ids)
            if share is None:
                break
            batch_size = min(batch_size, self._max_batch_size.get(share.waiting[0], slots))
            if len(running) + len(taken) < batch_size:
                taken.append(share.waiting.popleft())
                scenes.add(share.scene)
                if excluded_ids is not None:
                    excluded_ids.add(self._id_of(taken[-1]))

        self._last_scenes[worker] = scenes
        return taken

    def drop_unstarted(self) -> None:
        """Remove the trials that have never started. Those that were lost stay."""
        for share in self._shares:
            share.waiting = deque(trial_id for trial_id in share.waiting if trial_id in self._losses)

    def lose(self, trial_ids: Collection[int], is_shared: bool = False) -> list[int]:
        """Put trials that were lost together back at the front. Returns those that are given up instead.

        With `is_shared`, another worker's trials were lost with them, so even a single one has not failed alone.
        """
        self._losses.update(trial_ids)
        if len(trial_ids) == 1 and not is_shared:
            (lone_id,) = trial_ids
            if self._losses[lone_id] >= TRIES:
                return [lone_id]

        for trial_id in trial_ids:
            if self._losses[trial_id] > 1:
                self._max_batch_size[trial_id] = max(1, len(trial_ids) // _BATCH_SHRINK_FACTOR)

        # The one that was lost most often comes first.
        for trial_id in sorted(trial_ids, key=lambda trial_id: self._losses[trial_id]):
            self._share_of[trial_id].waiting.appendleft(trial_id)
        return []

    def _sizes(self) -> Counter[int]:
        """How many trials of each task wait."""
        sizes: Counter[int] = Counter()
        for share in self._shares:
            sizes[share.scene.task] += len(share.waiting)
        return sizes

    def _next_share(
        self, worker: int, scenes: set[_Scene], is_half_empty: bool, excluded_ids: set[int] | None
    ) -> _Share | None:
        """Where the next trial of a worker comes from, whose running trials have these scenes."""
        allowed = [share for share in self._due_shares() if _may_join(share.scene, scenes)]
        if excluded_ids is not None:
            allowed = [share for share in allowed if self._bring_free_trial_forward(share, excluded_ids)]
        built = scenes | self._last_scenes.get(worker, set())
        at_hand = [share for share in allowed if share.scene in built and share.scene.key is not None]

        for share in at_hand + allowed:
            if share.owner == worker:
                return share
        if at_hand:
            return at_hand[0]

        if not is_half_empty:  # A few more trials are not worth a scene that another worker builds anyway.
            allowed = [share for share in allowed if share.owner is None]
        if not scenes and allowed:
            sizes = self._sizes()
            tasks = sorted({share.scene.task for share in allowed})
            furthest_behind = max(tasks, key=lambda task: sizes[task] / self._first_sizes[task])
            allowed = [share for share in allowed if share.scene.task == furthest_behind]
        return max(allowed, key=lambda share: len(share.waiting), default=None)

    def _bring_free_trial_forward(self, share: _Share, excluded_ids: set[int]) -> bool:
        """Move a share's first trial whose id is not excluded to its front. Returns whether there is one."""
        for place, trial_id in enumerate(islice(share.waiting, _LOOKAHEAD)):
            if self._id_of(trial_id) not in excluded_ids:
                del share.waiting[place]
                share.waiting.appendleft(trial_id)
                return True
        return False

    def _due_shares(self) -> list[_Share]:
        """The shares whose first trial may start."""
        shares = [share for share in self._shares if share.waiting]
        if not self._places:
            return shares

        places = {share: self._places[share.waiting[0]] for share in shares}
        shares.sort(key=places.__getitem__)
        first_places: dict[int, int] = {}
        for share in shares:
            first_places.setdefault(share.scene.task, places[share])
        return [share for share in shares if places[share] - first_places[share.scene.task] < self._max_lead]


def _may_join(scene: _Scene, scenes: set[_Scene]) -> bool:
    """Whether a worker whose running trials have these scenes may start a trial of this one."""
    if scene in scenes:
        return True
    return len(scenes) < _MAX_SCENES and all(other.task == scene.task for other in scenes)


def _divide(by_scene: dict[_Scene, list[int]], num_workers: int) -> list[_Share]:
    """Line up the trials that have scenes, task after task, and cut the line into a stretch for each worker.

    The scenes stand in the order of their first episodes. So a worker gets the same ones in the next queue of runs.
    """
    shares = []
    line = []
    for scene in sorted(by_scene, key=lambda scene: (scene.task, min(by_scene[scene]))):
        if scene.key is None or num_workers == 0:
            shares.append(_Share(scene, None, deque(by_scene[scene])))
        else:
            line += [(scene, trial_id) for trial_id in by_scene[scene]]

    owned: dict[tuple[_Scene, int], _Share] = {}
    for place, (scene, trial_id) in enumerate(line):
        owner = place * num_workers // len(line)
        owned.setdefault((scene, owner), _Share(scene, owner)).waiting.append(trial_id)
    return shares + list(owned.values())


def _shuffled(trial_ids: list[int]) -> list[int]:
    """The trials in a shuffled order that depends only on how many they are."""
    num_trials = len(trial_ids)
    length = max(1, num_trials // _SHUFFLED_STRETCHES)
    stretches = [trial_ids[start : start + length] for start in range(0, num_trials, length)]
    random.Random(num_trials).shuffle(stretches)
    return list(chain.from_iterable(stretches))
