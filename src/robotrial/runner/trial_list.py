"""The runs that a coordinator plays, with their trials in one list."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Protocol, TypeVar

from robotrial.core.episode import Episode
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.helpers.files import write_files
from robotrial.results.store import Entry, RunStore
from robotrial.runner.attempts import AttemptLog
from robotrial.runner.plan import Plan

_T = TypeVar("_T")


class StoppingRule(Protocol):
    """Decides from the trials that have ended whether a run needs any more."""

    @property
    def decided(self) -> bool:
        """Whether no further trial needs to start."""

    def order(self) -> list[int]:
        """The ids of all trials, in the order in which they are to start."""

    def see(self, ended: Iterable[tuple[int, int | None]]) -> None:
        """Take the id and the success of trials that have ended, with `None` for no score or one in doubt."""

    def save(self) -> None:
        """Write how things stand into the run's header."""


@dataclass(frozen=True, eq=False)
class OpenRun:
    """A run whose store is open for writing, and has its header."""

    plan: Plan
    store: RunStore
    resumed: bool
    """Whether an earlier command began it."""
    stopping_rule: StoppingRule | None = None
    """The rule by which it may stop early. A run that has one is played alone."""

    @property
    def trials_left(self) -> int:
        """How many of its trials are still to be played."""
        if self.stopping_rule is not None and self.stopping_rule.decided:
            return 0
        finished_ids = {outcome.id for outcome in self.store.outcomes()}
        return sum(trial_id not in finished_ids for trial_id in self.plan.trial_ids)


class Ended(NamedTuple):
    """A trial that has ended, and its number in a `TrialList`."""

    number: int
    entry: Entry


class TrialList:
    """The trials of several runs, run after run. A trial's number is its place here, and its id that in its own run."""

    def __init__(self, runs: Sequence[OpenRun]) -> None:
        self._runs = runs
        self._first_numbers = [0, *accumulate(run.plan.num_trials for run in runs)]
        self._attempts = {run: AttemptLog(run.store) for run in runs}
        self._had_outcomes = {run: bool(run.store.outcomes()) for run in runs}
        self._stored_since_checkpoint: defaultdict[OpenRun, int] = defaultdict(int)

    def __len__(self) -> int:
        return self._first_numbers[-1]

    def unfinished(self) -> list[int]:
        """The numbers of the trials that the stores lack, in the order of their run or of its stopping rule."""
        numbers = []
        for run, first_number in zip(self._runs, self._first_numbers, strict=False):
            order = run.plan.trial_ids
            if run.stopping_rule is not None:
                order = run.stopping_rule.order()
            finished_ids = {outcome.id for outcome in run.store.outcomes()}
            numbers += [first_number + trial_id for trial_id in order if trial_id not in finished_ids]
        return numbers

    # One trial, by its number.

    def place_of_run(self, number: int) -> int:
        """The place of a trial's run among the runs."""
        return bisect_right(self._first_numbers, number) - 1

    def run_of(self, number: int) -> OpenRun:
        """A trial's run."""
        return self._runs[self.place_of_run(number)]

    def id_of(self, number: int) -> int:
        """A trial's id in its run."""
        return number - self._first_numbers[self.place_of_run(number)]

    def task_of(self, number: int) -> int:
        """The place of a trial's task among the tasks, which all runs share."""
        return self.run_of(number).plan.place_of(self.id_of(number))

    def scene_of(self, number: int) -> Hashable:
        """The key of a trial's scene among those of its task."""
        return self.run_of(number).plan.scene_of(self.id_of(number))

    def load_job(self, number: int) -> Job:
        """A trial's job, without its history. Raises `InputError` if its episode cannot be loaded."""
        return self.run_of(number).plan.job(self.id_of(number))

    def with_history(self, number: int, job: Job, is_new_worker: bool) -> Job:
        """A job with the attempts that it has lost, for a worker that may have taken the place of another."""
        run = self.run_of(number)
        earlier_attempts = self._attempts[run].earlier(self.id_of(number))
        return replace(job, earlier_attempts=earlier_attempts, after_reconnect=is_new_worker or self._had_outcomes[run])

    def refused(self, number: int, reason: str) -> Ended:
        """The end of a trial whose episode cannot be loaded."""
        run = self.run_of(number)
        trial_id = self.id_of(number)
        episode_index, policy_seed = run.plan.key(trial_id)
        job = Job(trial_id, Episode(index=episode_index), policy_seed, self._attempts[run].earlier(trial_id))
        return Ended(number, Entry.of(job, Trial.refused(job, reason)))

    # The stores.

    def begin_attempts(self, numbers: Iterable[int]) -> None:
        """Put on record that these trials are under way."""
        for run, trial_ids in self._by_run(dict.fromkeys(numbers)).items():
            self._attempts[run].begin(trial_ids)

    def lose_attempts(self, attempts: Mapping[int, Attempt]) -> None:
        """Put on record the attempt that each of these trials has just lost."""
        for run, own_attempts in self._by_run(attempts).items():
            self._attempts[run].lose(own_attempts)

    def store(self, ended: Iterable[Ended]) -> dict[RunStore, int]:
        """Commit trials with their files, each under its id in its own run. Returns how many each store has got."""
        counts = {}
        for run, by_id in self._by_run(dict(ended)).items():
            entries = [_with_id(entry, trial_id) for trial_id, entry in by_id.items()]
            for entry in entries:
                if entry.files:
                    write_files(run.store.folder, entry.files)
            run.store.add(entries)
            self._stored_since_checkpoint[run] += len(entries)
            counts[run.store] = len(entries)
        return counts

    def checkpoint(self, min_trials: int) -> None:
        """Wait for the disk in each run that has stored at least so many trials since it last did."""
        for run, count in list(self._stored_since_checkpoint.items()):
            if count >= min_trials:
                run.store.checkpoint()
                del self._stored_since_checkpoint[run]

    def _by_run(self, by_number: Mapping[int, _T]) -> dict[OpenRun, dict[int, _T]]:
        """These values by run, and then by the trial's id in it."""
        by_run: defaultdict[OpenRun, dict[int, _T]] = defaultdict(dict)
        for number, value in by_number.items():
            by_run[self.run_of(number)][self.id_of(number)] = value
        return by_run


def _with_id(entry: Entry, trial_id: int) -> Entry:
    return entry._replace(outcome=entry.outcome._replace(id=trial_id))
