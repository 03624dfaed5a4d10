"""Hands trials to workers, and commits each one that comes back."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from robotrial.core.episode import Episode
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.helpers.files import replacing
from robotrial.results.statistics import Tally
from robotrial.results.store import Entry, RunStore
from robotrial.runner.attempts import AttemptLog
from robotrial.runner.messages import Died, Files, Message, Report, Started, Stepping
from robotrial.runner.plan import Plan
from robotrial.runner.pool import Pool
from robotrial.runner.progress import ProgressBar
from robotrial.runner.queue import TRIES, TrialQueue
from robotrial.runner.resume_checks import admit_levels
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.watchdog import Watchdog
from robotrial.workflows.baseline import EarlyStopper

logger = logging.getLogger(__name__)

MAX_GIVEN_UP_IN_A_ROW = 5
"""Then the fault is taken to lie with the policy or the machine. The run stops, and these stay unfinished.

On a resume they end as errors, or a run with this many bad episodes left could never be finished.
"""
_READ_AT_ONCE = 16


class Coordinator:
    def __init__(
        self,
        plan: Plan,
        store: RunStore,
        pool: Pool,
        bar: ProgressBar,
        watch: Stopwatch,
        resumed: bool,
        referee: EarlyStopper | None = None,
    ) -> None:
        self._plan, self._store, self._pool, self._bar, self._watch = plan, store, pool, bar, watch
        self._success, self._errors, self._resumed = Tally(), 0, resumed
        finished = store.outcomes()
        for outcome in finished:
            self._count(outcome.episode_index, outcome.success)
        self._referee, ended = referee, {outcome.id for outcome in finished}
        order = referee.order() if referee else range(plan.num_trials)
        self._queue = TrialQueue((trial for trial in order if trial not in ended), shuffle=referee is None)
        self._running: defaultdict[int, dict[int, Job]] = defaultdict(dict)
        self._ahead: dict[int, Job | None] = {}
        self._started: set[int] = set()
        self._false_starts: Counter[int] = Counter()
        self._given_up: list[Entry] = []
        self._attempts = AttemptLog(store)
        self._reconnected = set(range(pool.size) if finished else ())
        bar.begin("Trials", len(finished), plan.num_trials)

    def run(self, check_server: Callable[[], None] | None = None) -> None:
        """Until every trial has ended, or the referee has decided. Raises `RobotrialError` if the run cannot go on."""
        watchdog = Watchdog(self._pool, self._plan.config)
        while self._queue or any(self._running.values()):
            if check_server is not None:
                check_server()
            if self._queue:
                self._pool.fill()
            for number, message in watchdog.receive(0 if self._read_ahead() else 1):
                self._handle(number, message)
        self._commit(self._given_up)

    def _handle(self, number: int, message: Message) -> None:
        ended: list[Entry] = []
        if isinstance(message, RobotrialError):
            raise message
        if isinstance(message, Started):
            admit_levels(self._store, message)
            self._started.add(number)
            self._false_starts[number] = 0
            self._attempts.begin(self._running[number])
        elif isinstance(message, Stepping):
            self._watch.book(self._store, "trials")
        elif isinstance(message, Files):
            self._write(message.contents)
        elif isinstance(message, Died):
            self._on_death(number, message)
        elif isinstance(message, Report):
            ended = self._on_report(number, message)
        try:
            self._consult(ended)
            self._hand_out()  # First, so that no worker waits for the rollouts to be written.
        finally:
            self._commit(ended)

    def _consult(self, ended: list[Entry]) -> None:
        """After a decision, the trials that have begun still end. Else the run's rate would favour short ones."""
        if self._referee is not None:
            self._referee.see((entry.outcome.id, entry.trusted_success) for entry in ended)
            if self._referee.decided:
                self._queue.drop_unstarted()

    def _on_report(self, number: int, report: Report) -> list[Entry]:
        ended = report.trials
        for entry in ended:
            del self._running[number][entry.outcome.id]
        self._watch.add_work(report.seconds)
        if report.failure is not None:
            self._lose(number, report.failure, report.lost)
        elif ended:  # Other trials get through, so those that were given up are themselves to blame.
            ended, self._given_up = ended + self._given_up, []
        return ended

    def _on_death(self, number: int, death: Died) -> None:
        if number not in self._started:
            self._false_starts[number] += 1
            if not death.killed or self._false_starts[number] >= TRIES:
                raise RobotrialError(f"A worker could not start. {death.reason}")
        if not self._running[number]:
            logger.warning("A worker was lost while it had no trials: %s", death.reason)
        attempt = Attempt(death.reason, policy_asked=number in self._started)
        self._started.discard(number)
        self._reconnected.add(number)
        self._lose(number, death.reason, dict.fromkeys(self._running[number], attempt))

    def _lose(self, number: int, reason: str, attempts: dict[int, Attempt]) -> None:
        jobs, self._running[number] = self._running[number], {}
        self._attempts.lose(attempts)
        given_up = [jobs[trial_id] for trial_id in self._queue.lose(list(jobs))]
        if jobs and not given_up:
            logger.warning("Starting %d of the trials again: %s", len(jobs), reason)
        self._given_up += [Entry.of(job, Trial.failed(job, reason)) for job in given_up]
        if len(self._given_up) >= MAX_GIVEN_UP_IN_A_ROW and self._queue:
            if self._resumed:
                self._commit(self._given_up)
            raise RobotrialError(f"No trial gets through. {reason}")

    def _hand_out(self) -> None:
        for number in sorted(self._pool.waiting):
            running, jobs = self._running[number], list[Job]()
            while trial_ids := self._queue.take(running, self._pool.num_envs):
                loaded = [job for trial_id in trial_ids if (job := self._load(trial_id, number))]
                running |= {job.id: job for job in loaded}
                jobs += loaded
            if number in self._started:  # Those of a worker that has yet to start begin when it has.
                self._attempts.begin(job.id for job in jobs)
            if running:
                self._pool.send(number, jobs)

    def _read_ahead(self) -> bool:
        """Load some of the next episodes while the workers are busy, as trials end in waves. False if none is due."""
        upcoming = self._queue.peek(self._pool.size * self._pool.num_envs)
        due = list(islice((trial for trial in upcoming if trial not in self._ahead), _READ_AT_ONCE))
        for trial_id in due:
            self._ahead[trial_id] = None
            with suppress(InputError):  # It is raised again when the trial's turn comes.
                self._ahead[trial_id] = self._plan.job(trial_id)
        return bool(due)

    def _load(self, trial_id: int, worker: int) -> Job | None:
        earlier = self._attempts.earlier(trial_id)
        try:
            job = self._ahead.pop(trial_id, None) or self._plan.job(trial_id)
        except InputError as error:
            index, seed = self._plan.key(trial_id)
            job = Job(trial_id, Episode(index=index), seed, earlier)
            self._commit([Entry.of(job, Trial.refused(job, str(error)))])
            return None
        return replace(job, earlier_attempts=earlier, after_reconnect=worker in self._reconnected)

    def _commit(self, ended: list[Entry]) -> None:
        if not ended:
            return
        for entry in ended:
            self._write(entry.files)
        self._store.add(ended)
        self._consult(ended)
        self._watch.book(self._store)
        for entry in ended:
            self._count(entry.outcome.episode_index, entry.outcome.success)
        self._bar.advance(len(ended), self._success.rate(), self._errors)

    def _write(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            with replacing(self._store.folder / name, binary=True) as file:
                file.write(content)

    def _count(self, episode_index: int, success: int | None) -> None:
        if success is None:
            self._errors += 1
        else:
            self._success.add(episode_index, bool(success))
