"""The trials that wait, and what becomes of those that were lost with a worker or a call to the policy."""

import math
import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import chain, islice, zip_longest

TRIES = 3
"""How often a trial is lost, at the least, before it is given up."""

_BATCH_SHRINK_FACTOR = 8
_MAX_SCENES = 2
"""How many scenes the running trials of a worker may have. Each can take hundreds of MB."""
_SHUFFLED_STRETCHES = 1000
"""A long run is shuffled in stretches of neighbours, or each trial would make a dataset read another file."""


class _Scene:
    """The waiting trials that share a scene. Those of a task whose source names no scenes count as one."""

    def __init__(self, task: int) -> None:
        self.task = task
        self.waiting: deque[int] = deque()


class TrialQueue:
    """Hands out the ids of trials in a shuffled order, so that the running rate is not that of one object or goal.

    Lost trials start again. From their second loss they run in ever smaller batches, until the one that is
    to blame fails alone. So it takes no other trial with it.

    A worker plays one task at a time. When it has nothing to play, it gets the task that is furthest behind.

    Where a task has several scenes, a worker stays on its scene while that has trials. It then turns to the one that
    has the most left for each of its workers. So few are built, and the trials that have ended are no fair sample.

    Args:
        trial_ids: The trials that have not ended.
        shuffle: If false, the trials of each task keep their order, as far as `max_lead` demands.
        task_of: Gives the number of a trial's task.
        scene_of: Gives the key of a trial's scene among those of its task.
        max_lead: A trial starts only if it is fewer places than this behind the first of its task that waits.
    """

    def __init__(
        self,
        trial_ids: Iterable[int],
        shuffle: bool = True,
        task_of: Callable[[int], int] = lambda _: 0,
        scene_of: Callable[[int], Hashable] = lambda _: None,
        max_lead: float = math.inf,
    ) -> None:
        order = list(trial_ids)
        if shuffle:
            order = _shuffled(order)
        self._max_lead = max_lead
        self._places: dict[int, int] = {}
        if max_lead < math.inf:
            self._places = {trial_id: place for place, trial_id in enumerate(order)}

        self._scenes: defaultdict[int, dict[Hashable, _Scene]] = defaultdict(dict)  # By task.
        self._scene_of: dict[int, _Scene] = {}
        for trial_id in order:
            task = task_of(trial_id)
            key = scene_of(trial_id)
            if key not in self._scenes[task]:
                self._scenes[task][key] = _Scene(task)
            self._scene_of[trial_id] = self._scenes[task][key]
            self._scene_of[trial_id].waiting.append(trial_id)

        self._first_sizes = {task: self._num_waiting(task) for task in self._scenes}
        self._held: dict[int, list[_Scene]] = {}  # By worker: the scenes of its last trials.
        self._losses: Counter[int] = Counter()
        self._max_batch_size: dict[int, int] = {}

    def __len__(self) -> int:
        return sum(map(self._num_waiting, self._scenes))

    @property
    def has_scenes(self) -> bool:
        """Whether any task has several scenes."""
        return any(len(scenes) > 1 for scenes in self._scenes.values())

    def peek(self, count: int) -> Iterator[int]:
        """The next `count` trials, from the scenes in turn. They stay in the queue."""
        turns = chain.from_iterable(zip_longest(*(scene.waiting for scene in self._all_scenes())))
        return islice((trial_id for trial_id in turns if trial_id is not None), count)

    def take(self, running: Collection[int], slots: int, worker: int = 0) -> list[int]:
        """Remove and return as many trials as a worker may start now.

        Args:
            running: The trials that the worker is playing.
            slots: How many trials it can play at once.
            worker: Its number.
        """
        limits = [self._max_batch_size[trial_id] for trial_id in running if trial_id in self._max_batch_size]
        batch_size = min([slots, *limits])
        in_use = list(dict.fromkeys(self._scene_of[trial_id] for trial_id in running))

        taken: list[int] = []
        while len(running) + len(taken) < batch_size:
            scene = self._next_scene(in_use, self._held.get(worker, []))
            if scene is None:
                break
            batch_size = min(batch_size, self._max_batch_size.get(scene.waiting[0], slots))
            if len(running) + len(taken) >= batch_size:
                break
            taken.append(scene.waiting.popleft())
            if scene not in in_use:
                in_use.append(scene)

        self._held[worker] = in_use
        return taken

    def drop_unstarted(self) -> None:
        """Remove the trials that have never started. Those that were lost stay."""
        for scene in self._all_scenes():
            scene.waiting = deque(trial_id for trial_id in scene.waiting if trial_id in self._losses)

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
            self._scene_of[trial_id].waiting.appendleft(trial_id)
        return []

    def _all_scenes(self) -> Iterator[_Scene]:
        return chain.from_iterable(scenes.values() for scenes in self._scenes.values())

    def _num_waiting(self, task: int) -> int:
        return sum(len(scene.waiting) for scene in self._scenes[task].values())

    def _next_scene(self, in_use: list[_Scene], last_used: list[_Scene]) -> _Scene | None:
        """The scene of a worker's next trial, from those of its trials now and when it last took any."""
        for scene in in_use:
            if self._is_due(scene):
                return scene
        if len(in_use) >= _MAX_SCENES:
            return None

        for scene in last_used:
            is_worth_keeping = len(self._scenes[scene.task]) > 1
            if is_worth_keeping and self._is_due(scene) and (not in_use or scene.task == in_use[0].task):
                return scene

        task = in_use[0].task if in_use else self._furthest_behind()
        due = [scene for scene in self._scenes.get(task, {}).values() if self._is_due(scene)]
        num_workers = Counter(chain.from_iterable(self._held.values()))
        return max(due, key=lambda scene: len(scene.waiting) / (1 + num_workers[scene]), default=None)

    def _furthest_behind(self) -> int:
        shares_left = {task: self._num_waiting(task) / size for task, size in self._first_sizes.items()}
        return max(shares_left, key=shares_left.__getitem__, default=0)

    def _is_due(self, scene: _Scene) -> bool:
        """Whether a scene has a trial that may start."""
        if not scene.waiting:
            return False
        if self._max_lead == math.inf:
            return True
        heads = [other.waiting[0] for other in self._scenes[scene.task].values() if other.waiting]
        first_place = min(self._places[trial_id] for trial_id in heads)
        return self._places[scene.waiting[0]] - first_place < self._max_lead


def _shuffled(trial_ids: list[int]) -> list[int]:
    """The trials in a shuffled order that depends only on how many they are."""
    num_trials = len(trial_ids)
    length = max(1, num_trials // _SHUFFLED_STRETCHES)
    stretches = [trial_ids[start : start + length] for start in range(0, num_trials, length)]
    random.Random(num_trials).shuffle(stretches)
    return list(chain.from_iterable(stretches))
