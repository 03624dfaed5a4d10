"""Handing trials to workers, and storing each one that comes back."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Protocol

from robotrial.core.episode import Episode
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.helpers.files import replacing
from robotrial.results.statistics import Tally
from robotrial.results.store import Entry, Outcome, RunStore
from robotrial.runner.attempts import AttemptLog
from robotrial.runner.messages import Died, Files, Message, Notes, Report, Started, Stepping
from robotrial.runner.plan import Plan
from robotrial.runner.pool import Pool
from robotrial.runner.progress import ProgressBar
from robotrial.runner.queue import TRIES, TrialQueue
from robotrial.runner.resume_checks import record_worker_models
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.watchdog import Watchdog

logger = logging.getLogger(__name__)

MAX_GIVEN_UP_IN_A_ROW = 5
"""When this many trials are given up and none ends in between, the policy or the machine is taken to be at fault.

The run stops, and these trials stay unfinished. On a resume they end as errors, or a run with this many bad episodes
left could never be finished.
"""
_PREFETCHED_AT_ONCE = 16
"""How many episodes are loaded before the workers' messages are read again."""
_IDLE_WAIT_S = 1
_MIN_TRIALS_PER_CHECKPOINT = 256


class StoppingRule(Protocol):
    """Decides from the trials that have ended whether a run needs any more."""

    @property
    def decided(self) -> bool:
        """Whether no further trial needs to start."""

    def order(self) -> list[int]:
        """The ids of all trials, in the order in which they are to start."""

    def see(self, ended: Iterable[tuple[int, int | None]]) -> None:
        """Take the id and the success of trials that have ended, with `None` for no score or one in doubt."""


class Coordinator:
    """Keeps a pool of workers busy until each trial of a plan has ended exactly once.

    A trial that is lost with its worker, or with a call to the policy, starts again. One that keeps being lost is
    given up, and ends as an error.
    """

    def __init__(
        self,
        plan: Plan,
        store: RunStore,
        pool: Pool,
        bar: ProgressBar,
        watch: Stopwatch,
        resumed: bool,
        referee: StoppingRule | None = None,
    ) -> None:
        """Queue the trials that the store lacks.

        Args:
            plan: The run's trials.
            store: Where each trial is stored when it ends.
            pool: The workers.
            bar: Shows the trials that have ended, and their success rate.
            watch: The stopwatch that books the run's time.
            resumed: Whether an earlier command began the run.
            referee: The rule by which the run may stop early. Unset: all trials run, in a shuffled order.
        """
        self._plan = plan
        self._store = store
        self._pool = pool
        self._bar = bar
        self._stopwatch = watch
        self._resumed = resumed
        self._stopping_rule = referee

        finished = store.outcomes()
        self._successes = Tally()
        self._num_errors = 0
        for outcome in finished:
            self._count(outcome)

        # The trials that have not ended.
        self._queue = self._make_queue(finished)
        self._attempts = AttemptLog(store)
        self._prefetched: dict[int, Job | None] = {}
        self._given_up: list[Entry] = []
        self._stored_since_checkpoint = 0

        # The workers, by number.
        self._running: defaultdict[int, dict[int, Job]] = defaultdict(dict)
        self._started: set[int] = set()
        self._failed_starts: Counter[int] = Counter()
        self._reconnected: set[int] = set()
        if finished:
            self._reconnected.update(range(pool.size))

        bar.begin("Trials", len(finished), plan.num_trials)

    def run(self, check_server: Callable[[], None] | None = None) -> None:
        """Run until every trial has ended, or the stopping rule has decided.

        Args:
            check_server: Called between messages. It raises if a server of the run has ended.

        Raises:
            RobotrialError: If the run cannot go on.
        """
        watchdog = Watchdog(self._pool, self._plan.config)
        while self._queue or any(self._running.values()):
            if check_server is not None:
                check_server()
            if self._queue:
                self._pool.fill()

            self._checkpoint_after_wave()
            has_prefetched = self._prefetch()
            timeout_s = 0 if has_prefetched else _IDLE_WAIT_S
            self._handle_all(watchdog.receive(timeout_s))
        self._commit(self._given_up)

    def _make_queue(self, finished: list[Outcome]) -> TrialQueue:
        order: Iterable[int] = range(self._plan.num_trials)
        if self._stopping_rule is not None:
            order = self._stopping_rule.order()

        finished_ids = {outcome.id for outcome in finished}
        unfinished_ids = [trial_id for trial_id in order if trial_id not in finished_ids]
        return TrialQueue(
            unfinished_ids,
            shuffle=self._stopping_rule is None,
            task_of=self._plan.place_of,
            scene_of=self._plan.scene_of,
            num_workers=self._pool.size,
            max_lead=self._pool.size * self._pool.num_envs,
        )

    # Messages from the workers.

    def _handle_all(self, messages: Iterable[tuple[int, Message]]) -> None:
        """Answer all of these workers before any trial is stored, so that none of them waits for the disk."""
        ended: list[Entry] = []
        try:
            for worker, message in messages:
                reported = self._handle(worker, message)
                ended += reported
                self._apply_stopping_rule(reported)
                self._hand_out()
        finally:
            self._commit(ended)

    def _handle(self, worker: int, message: Message) -> list[Entry]:
        """Act on a worker's message. Returns the trials that are now to be stored."""
        match message:
            case RobotrialError():
                raise message
            case Started():
                self._on_start(worker, message)
            case Stepping():
                self._stopwatch.book(self._store, "trials")
            case Notes():
                self._keep_notes(message.texts)
            case Files():
                self._write_files(message.contents)
            case Died():
                self._on_death(worker, message)
            case Report():
                return self._on_report(worker, message)
        return []

    def _on_start(self, worker: int, started: Started) -> None:
        record_worker_models(self._store, started)
        self._started.add(worker)
        self._failed_starts[worker] = 0
        self._attempts.begin(self._running[worker])

    def _keep_notes(self, notes: Iterable[str]) -> None:
        """Print and store the notes that no other worker has sent."""
        for note in notes:
            header = self._store.header()
            if note not in header.notes:
                logger.info("%s", note)
                header.note(note)
                self._store.save_header(header)

    def _on_report(self, worker: int, report: Report) -> list[Entry]:
        """Take in a worker's report. Returns the trials that are now to be stored."""
        ended = list(report.trials)
        for entry in ended:
            del self._running[worker][entry.outcome.id]
        self._stopwatch.add_work(report.seconds)

        if report.failure is not None:
            self._take_back_trials(worker, report.failure, report.lost, report.is_shared)
        elif ended:  # Other trials get through, so those that were given up are themselves to blame.
            ended += self._given_up
            self._given_up = []
        return ended

    def _on_death(self, worker: int, death: Died) -> None:
        had_started = worker in self._started
        if not had_started:
            self._failed_starts[worker] += 1
            if not death.killed or self._failed_starts[worker] >= TRIES:
                raise RobotrialError(f"A worker could not start. {death.reason}")
        if not self._running[worker]:
            logger.warning("A worker was lost while it had no trials: %s", death.reason)

        self._started.discard(worker)
        self._reconnected.add(worker)
        attempt = Attempt(death.reason, policy_asked=had_started)
        self._take_back_trials(worker, death.reason, dict.fromkeys(self._running[worker], attempt))

    def _take_back_trials(
        self, worker: int, reason: str, lost_attempts: dict[int, Attempt], is_shared: bool = False
    ) -> None:
        """Put all of a worker's trials back in the queue, or give them up. `is_shared` is as in a `Report`."""
        jobs = self._running[worker]
        self._running[worker] = {}
        self._attempts.lose(lost_attempts)

        given_up_ids = self._queue.lose(list(jobs), is_shared)
        if jobs and not given_up_ids:
            logger.warning("Starting %d of the trials again: %s", len(jobs), reason)
        for trial_id in given_up_ids:
            job = jobs[trial_id]
            self._given_up.append(Entry.of(job, Trial.failed(job, reason)))

        if len(self._given_up) >= MAX_GIVEN_UP_IN_A_ROW and self._queue:
            if self._resumed:
                self._commit(self._given_up)
            raise RobotrialError(f"No trial gets through. {reason}")

    # Jobs for the workers.

    def _hand_out(self) -> None:
        """Answer each waiting worker with jobs for its free slots. One that has nothing to run keeps waiting."""
        for worker in sorted(self._pool.waiting):
            jobs = self._fill_slots(worker)
            if worker in self._started:  # The attempts of a worker that has yet to start begin when it has.
                self._attempts.begin(job.id for job in jobs)
            if self._running[worker]:
                self._pool.send(worker, jobs)

    def _fill_slots(self, worker: int) -> list[Job]:
        """Assign queued trials to a worker. Returns their jobs."""
        running = self._running[worker]
        jobs: list[Job] = []
        while True:  # A trial whose episode cannot be loaded leaves its slot to the next.
            trial_ids = self._queue.take(running, self._pool.num_envs, worker)
            if not trial_ids:
                return jobs
            for trial_id in trial_ids:
                job = self._load_job(trial_id, worker)
                if job is not None:
                    running[trial_id] = job
                    jobs.append(job)

    def _load_job(self, trial_id: int, worker: int) -> Job | None:
        """A trial's job. If its episode cannot be loaded, the trial ends as an error and this returns `None`."""
        earlier_attempts = self._attempts.earlier(trial_id)
        job = self._prefetched.pop(trial_id, None)
        if job is None:
            try:
                job = self._plan.job(trial_id)
            except InputError as error:
                self._refuse(trial_id, earlier_attempts, str(error))
                return None
        return replace(job, earlier_attempts=earlier_attempts, after_reconnect=worker in self._reconnected)

    def _prefetch(self) -> bool:
        """Load some of the next episodes while the workers are busy, as trials end in waves. False if none is due."""
        upcoming_ids = self._queue.peek(self._pool.size * self._pool.num_envs)
        unloaded_ids = (trial_id for trial_id in upcoming_ids if trial_id not in self._prefetched)
        due_ids = list(islice(unloaded_ids, _PREFETCHED_AT_ONCE))
        for trial_id in due_ids:
            self._prefetched[trial_id] = None
            with suppress(InputError):  # It is raised again when the trial's turn comes.
                self._prefetched[trial_id] = self._plan.job(trial_id)
        return bool(due_ids)

    # Trials that have ended.

    def _refuse(self, trial_id: int, earlier_attempts: tuple[Attempt, ...], reason: str) -> None:
        """End a trial as an error, without running it."""
        episode_index, policy_seed = self._plan.key(trial_id)
        job = Job(trial_id, Episode(index=episode_index), policy_seed, earlier_attempts)
        self._commit([Entry.of(job, Trial.refused(job, reason))])

    def _commit(self, ended: list[Entry]) -> None:
        """Store trials with their files, and count them."""
        if not ended:
            return
        for entry in ended:
            self._write_files(entry.files)
        self._store.add(ended)
        self._stored_since_checkpoint += len(ended)
        self._apply_stopping_rule(ended)
        self._stopwatch.book(self._store)

        for entry in ended:
            self._count(entry.outcome)
        self._bar.advance(len(ended), self._successes.rate(), self._num_errors, is_fair=not self._queue.has_scenes)

    def _checkpoint_after_wave(self) -> None:
        """Wait for the disk once in a wave of trials. In the midst of one, the workers would have to wait as well."""
        wave_size = self._pool.size * self._pool.num_envs
        if self._stored_since_checkpoint >= max(wave_size, _MIN_TRIALS_PER_CHECKPOINT):
            self._store.checkpoint()
            self._stored_since_checkpoint = 0

    def _apply_stopping_rule(self, ended: list[Entry]) -> None:
        """After a decision, the trials that have begun still end. Else the run's rate would favour short ones."""
        if self._stopping_rule is None:
            return
        self._stopping_rule.see((entry.outcome.id, entry.trusted_success) for entry in ended)
        if self._stopping_rule.decided:
            self._queue.drop_unstarted()

    def _write_files(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            with replacing(self._store.folder / name, binary=True) as file:
                file.write(content)

    def _count(self, outcome: Outcome) -> None:
        if outcome.success is None:
            self._num_errors += 1
        else:
            self._successes.add(outcome.episode_index, bool(outcome.success))
