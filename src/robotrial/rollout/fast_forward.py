"""Bringing branches to the step at which their actor goes on: from a snapshot if there is one, and by their actions."""

import hashlib
from collections import OrderedDict
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.capabilities import TakesSnapshots
from robotrial.core.trial import Branch, Job
from robotrial.core.world import World
from robotrial.rollout.scoring import BoardSnapshot, Scoreboard
from robotrial.rollout.tape import Tape

_MAX_SNAPSHOTS = 512
"""How many a worker keeps. Each holds its trial's past, which is some hundred kB in the blocks world."""


class _Snapshot(NamedTuple):
    world: Any
    board: BoardSnapshot
    states: np.ndarray
    actions: np.ndarray


class _Place(NamedTuple):
    """A step of a trial that branches start from."""

    episode_index: int
    policy_seed: int
    step: int
    actions_sha256: bytes


class FastForward:
    """Says which recorded actions branches have to play, and spares them those that an earlier branch has played.

    A snapshot is taken wherever a branch arrives. A search closes in on one step, so the next branches start near it.
    """

    def __init__(self, world: World, board: Scoreboard, states: Tape, actions: Tape) -> None:
        self._world = world if isinstance(world, TakesSnapshots) else None
        self._board = board
        self._states = states
        self._actions = actions
        self._snapshots: OrderedDict[_Place, _Snapshot] = OrderedDict()

    def steps(
        self, jobs: Mapping[int, Job], last_steps: int, ended: Container[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each step that the caller is to take: the slots, their actions, and how many steps each has left.

        Args:
            jobs: The branches that have taken no step yet, by slot.
            last_steps: So many of each one's last steps are taken in any case, as its actor wants to watch them.
            ended: The slots whose trials have ended. The caller keeps it up to date.
        """
        for slot, job in jobs.items():
            self._restore_latest(slot, job, _branch_of(job).asked_at - last_steps)

        while True:
            due = []
            actions = []
            steps_left = []
            for slot, job in jobs.items():
                branch = _branch_of(job)
                step = int(self._board.steps[slot])
                if slot in ended or step > branch.asked_at:
                    continue
                if step == branch.asked_at - last_steps:
                    self._keep(slot, job, step)
                if step < branch.asked_at:
                    due.append(slot)
                    actions.append(branch.actions[step])
                    steps_left.append(branch.asked_at - step)
            if not due:
                return
            yield np.array(due), np.array(actions), np.array(steps_left)
            jobs = {slot: jobs[slot] for slot in due}

    def _keep(self, slot: int, job: Job, step: int) -> None:
        if self._world is None or step == 0:
            return
        place = _place_of(job, step)
        if place in self._snapshots:
            return
        self._snapshots[place] = _Snapshot(
            world=self._world.snapshot(slot),
            board=self._board.snapshot(slot),
            states=self._states.copy_of(slot, step + 1),
            actions=self._actions.copy_of(slot, step),
        )
        if len(self._snapshots) > _MAX_SNAPSHOTS:
            self._snapshots.popitem(last=False)

    def _restore_latest(self, slot: int, job: Job, last_step: int) -> None:
        """Bring a slot to the latest snapshot of its trial that is not after `last_step`, if there is one."""
        trial = (job.episode.index, job.policy_seed)
        steps = [place.step for place in self._snapshots if place[:2] == trial and place.step <= last_step]
        if self._world is None or not steps:
            return
        place = _place_of(job, max(steps))
        if place not in self._snapshots:
            return

        self._snapshots.move_to_end(place)
        snapshot = self._snapshots[place]
        self._world.restore_snapshot(slot, snapshot.world)
        self._board.restore_snapshot(slot, snapshot.board)
        self._states.restore(slot, snapshot.states)
        self._actions.restore(slot, snapshot.actions)


def _branch_of(job: Job) -> Branch:
    assert job.branch is not None
    return job.branch


def _place_of(job: Job, step: int) -> _Place:
    actions_sha256 = hashlib.sha256(_branch_of(job).actions[:step].tobytes()).digest()
    return _Place(job.episode.index, job.policy_seed, step, actions_sha256)
