"""Handing trials to workers, and storing each one that comes back."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.helpers.errors import InputError, RobotrialError, TrialsGivenUpError
from robotrial.helpers.files import write_files
from robotrial.results.store import Entry, RunStore
from robotrial.runner.findings import Findings
from robotrial.runner.messages import Died, Files, Message, Notes, Report, Started, Stepping
from robotrial.runner.plan import Plan
from robotrial.runner.pool import Pool
from robotrial.runner.progress import ProgressBar, TrialCounter
from robotrial.runner.queue import TRIES, TrialQueue
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.trial_list import Ended, OpenRun, TrialList
from robotrial.runner.trial_list import StoppingRule as StoppingRule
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


class Coordinator:
    """Keeps a pool of workers busy until each trial of one or more runs has ended exactly once.

    A trial that is lost with its worker, or with a call to the policy, starts again. One that keeps being lost is
    given up, and ends as an error.

    A policy keeps its memory under a trial's id, and may seed its noise with it. So a trial is played under the id
    that it has in its own run, and waits while another run's trial has that id. Only for a policy that is known to
    ignore ids does it take a spare one instead.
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
        *,
        others: Sequence[OpenRun] = (),
        findings: Findings | None = None,
    ) -> None:
        """Queue the trials that the stores lack.

        Args:
            plan: The run's trials.
            store: Where each trial is stored when it ends.
            pool: The workers.
            bar: Shows the trials that have ended, and their success rate.
            watch: The stopwatch that books the run's time.
            resumed: Whether an earlier command began the run.
            referee: The rule by which the run may stop early. Unset: all trials run, in a shuffled order.
            others: Further runs of the same policy and tasks, whose trials follow in the same queue.
            findings: What the workers have said so far, if they have played other runs before.
        """
        runs = [OpenRun(plan, store, resumed, referee), *others]
        self._config = plan.config
        self._stores = [run.store for run in runs]
        self._pool = pool
        self._stopwatch = watch
        self._stopping_rule = referee
        self._findings = findings or Findings()

        # The trials that have not ended, by their numbers in the list.
        self._trials = TrialList(runs)
        unfinished = self._trials.unfinished()
        self._num_unfinished = len(unfinished)
        self._num_distinct_ids = len({self._trials.id_of(number) for number in unfinished})
        self._queue = self._make_queue(unfinished)
        self._prefetched: dict[int, Job | None] = {}
        self._given_up: list[Ended] = []

        # The workers, by number.
        self._running: defaultdict[int, dict[int, Job]] = defaultdict(dict)
        self._numbers_by_job_id: dict[int, int] = {}
        self._failed_starts: Counter[int] = Counter()
        self._replaced: set[int] = set()

        self._counter = TrialCounter(bar, self._stores, len(self._trials), is_fair=not self._queue.has_scenes)

    def run(self, check_server: Callable[[], None] | None = None) -> None:
        """Run until every trial has ended, or the stopping rule has decided.

        Args:
            check_server: Called between messages. It raises if a server of the run has ended.

        Raises:
            RobotrialError: If the run cannot go on.
        """
        watchdog = Watchdog(self._pool, self._config)
        if self._findings.started_workers:  # They wait for orders, unless they have died meanwhile.
            self._stopwatch.book(self._stores[0], "trials")
            self._handle_all(watchdog.receive(0))
        self._hand_out()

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

    def _make_queue(self, unfinished: list[int]) -> TrialQueue:
        return TrialQueue(
            unfinished,
            shuffle=self._stopping_rule is None,
            task_of=self._trials.task_of,
            scene_of=self._trials.scene_of,
            num_workers=self._pool.size,
            max_lead=self._pool.size * self._pool.num_envs,
            run_of=self._trials.place_of_run,
            id_of=self._trials.id_of,
        )

    # Messages from the workers.

    def _handle_all(self, messages: Iterable[tuple[int, Message]]) -> None:
        """Answer all of these workers before any trial is stored, so that none of them waits for the disk."""
        ended: list[Ended] = []
        try:
            for worker, message in messages:
                reported = self._handle(worker, message)
                ended += reported
                self._apply_stopping_rule(reported)
                self._hand_out()
        finally:
            self._commit(ended)

    def _handle(self, worker: int, message: Message) -> list[Ended]:
        """Act on a worker's message. Returns the trials that are now to be stored."""
        match message:
            case RobotrialError():
                raise message
            case Started():
                self._on_start(worker, message)
            case Stepping():
                self._stopwatch.book(self._stores[0], "trials")
            case Notes():
                self._findings.add_notes(message.texts, self._stores)
            case Files():
                write_files(self._stores[0].folder, message.contents)
            case Died():
                self._on_death(worker, message)
            case Report():
                return self._on_report(worker, message)
        return []

    def _on_start(self, worker: int, started: Started) -> None:
        self._findings.add_start(worker, started, self._stores)
        self._failed_starts[worker] = 0
        self._trials.begin_attempts(self._running[worker])

    def _on_report(self, worker: int, report: Report) -> list[Ended]:
        """Take in a worker's report. Returns the trials that are now to be stored."""
        ended = [Ended(self._numbers_by_job_id.pop(entry.outcome.id), entry) for entry in report.trials]
        for number, _ in ended:
            del self._running[worker][number]
        self._stopwatch.add_work(report.seconds)
        self._findings.ignores_trial_ids |= report.ignores_trial_ids

        if report.failure is not None:
            lost = {self._numbers_by_job_id[job_id]: attempt for job_id, attempt in report.lost.items()}
            self._take_back_trials(worker, report.failure, lost, report.is_shared)
        elif ended:  # Other trials get through, so those that were given up are themselves to blame.
            ended += self._given_up
            self._given_up = []
        return ended

    def _on_death(self, worker: int, death: Died) -> None:
        had_started = worker in self._findings.started_workers
        if not had_started:
            self._failed_starts[worker] += 1
            if not death.killed or self._failed_starts[worker] >= TRIES:
                raise RobotrialError(f"A worker could not start. {death.reason}")
        if not self._running[worker]:
            logger.warning("A worker was lost while it had no trials: %s", death.reason)

        self._findings.started_workers.discard(worker)
        self._replaced.add(worker)
        attempt = Attempt(death.reason, policy_asked=had_started)
        self._take_back_trials(worker, death.reason, dict.fromkeys(self._running[worker], attempt))

    def _take_back_trials(
        self, worker: int, reason: str, lost_attempts: dict[int, Attempt], is_shared: bool = False
    ) -> None:
        """Put all of a worker's trials back in the queue, or give them up. `is_shared` is as in a `Report`."""
        jobs = self._running[worker]
        self._running[worker] = {}
        for job in jobs.values():
            del self._numbers_by_job_id[job.id]
        self._trials.lose_attempts(lost_attempts)

        given_up = self._queue.lose(list(jobs), is_shared)
        if jobs and not given_up:
            logger.warning("Starting %d of the trials again: %s", len(jobs), reason)
        for number in given_up:
            job = jobs[number]
            self._given_up.append(Ended(number, Entry.of(job, Trial.failed(job, reason))))

        if len(self._given_up) >= MAX_GIVEN_UP_IN_A_ROW and self._queue:
            self._commit([ended for ended in self._given_up if self._trials.run_of(ended.number).resumed])
            raise TrialsGivenUpError(f"No trial gets through. {reason}")

    # Jobs for the workers.

    def _hand_out(self) -> None:
        """Answer each waiting worker with jobs for its free slots. One that has nothing to run keeps waiting."""
        for worker in sorted(self._pool.waiting):
            numbers = self._fill_slots(worker)
            if worker in self._findings.started_workers:  # The attempts of any other begin when it has started.
                self._trials.begin_attempts(numbers)
            if self._running[worker]:
                self._pool.send(worker, [self._running[worker][number] for number in numbers])

    def _fill_slots(self, worker: int) -> list[int]:
        """Assign queued trials to a worker. Returns their numbers."""
        busy_ids = None
        most_at_once = self._num_unfinished
        if len(self._stores) > 1 and not self._findings.ignores_trial_ids:
            busy_ids = self._numbers_by_job_id.keys()
            most_at_once = self._num_distinct_ids
        even_share = math.ceil(most_at_once / self._pool.size)  # The pool may have been sized for more.

        running = self._running[worker]
        assigned: list[int] = []
        while True:  # A trial whose episode cannot be loaded leaves its slot to the next.
            numbers = self._queue.take(running, min(self._pool.num_envs, even_share), worker, busy_ids)
            if not numbers:
                return assigned
            for number in numbers:
                job = self._load_job(number, worker)
                if job is not None:
                    running[number] = job
                    self._numbers_by_job_id[job.id] = number
                    assigned.append(number)

    def _load_job(self, number: int, worker: int) -> Job | None:
        """A trial's job. If its episode cannot be loaded, the trial ends as an error and this returns `None`."""
        job = self._prefetched.pop(number, None)
        if job is None:
            try:
                job = self._trials.load_job(number)
            except InputError as error:
                self._commit([self._trials.refused(number, str(error))])
                return None

        if job.id in self._numbers_by_job_id:
            spare_id = len(self._trials) + number
            job = replace(job, id=spare_id)
        return self._trials.with_history(number, job, is_new_worker=worker in self._replaced)

    def _prefetch(self) -> bool:
        """Load some of the next episodes while the workers are busy, as trials end in waves. False if none is due."""
        upcoming = self._queue.peek(self._pool.size * self._pool.num_envs)
        unloaded = (number for number in upcoming if number not in self._prefetched)
        due = list(islice(unloaded, _PREFETCHED_AT_ONCE))
        for number in due:
            self._prefetched[number] = None
            with suppress(InputError):  # It is raised again when the trial's turn comes.
                self._prefetched[number] = self._trials.load_job(number)
        return bool(due)

    # Trials that have ended.

    def _commit(self, ended: list[Ended]) -> None:
        """Store trials with their files, and count them."""
        if not ended:
            return
        counts = self._trials.store(ended)
        self._apply_stopping_rule(ended)
        self._stopwatch.divide_among(counts)
        self._counter.add([entry for _, entry in ended])

    def _checkpoint_after_wave(self) -> None:
        """Wait for the disk once in a wave of trials. In the midst of one, the workers would have to wait as well."""
        wave_size = self._pool.size * self._pool.num_envs
        self._trials.checkpoint(max(wave_size, _MIN_TRIALS_PER_CHECKPOINT))

    def _apply_stopping_rule(self, ended: list[Ended]) -> None:
        """After a decision, the trials that have begun still end. Else the run's rate would favour short ones."""
        if self._stopping_rule is None:
            return
        self._stopping_rule.see((number, entry.trusted_success) for number, entry in ended)
        if self._stopping_rule.decided:
            self._queue.drop_unstarted()
