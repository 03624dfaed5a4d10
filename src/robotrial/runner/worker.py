"""A worker: a process with one policy and one world at a time, which plays trials and draws videos as it is told.

It runs as `python -m robotrial.runner.worker FD`, where FD is its end of the connection to the coordinator.
"""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Generator
from dataclasses import replace
from multiprocessing.connection import Connection

from robotrial.core.actor import Actor
from robotrial.core.record import Attempt
from robotrial.core.trial import Job, Trial
from robotrial.core.world import World, WorldOptions
from robotrial.helpers import plugins, video
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import MergedCallError, PolicyCallError, RobotrialError, describe
from robotrial.helpers.formats import strict
from robotrial.policies.clients import Client
from robotrial.policies.first_call import FirstCallRecorder
from robotrial.policies.probes.prober import model_of
from robotrial.policies.probes.run_checks import RunChecks
from robotrial.results.store import Entry
from robotrial.rollout.loop import Loop
from robotrial.runner.attempts import is_known_to_repeat, with_history
from robotrial.runner.benchmarks.joined import JoinedEpisode, own_job
from robotrial.runner.children import die_with_parent
from robotrial.runner.connections import Connections
from robotrial.runner.messages import (
    Draw,
    DrawCameras,
    DrawOn,
    Files,
    Message,
    Notes,
    Observe,
    RecordOrder,
    Report,
    Setup,
    Started,
    Stepping,
)
from robotrial.runner.observing import Observer
from robotrial.runner.pictures import draw_trial, images_as_seen
from robotrial.runner.solvability import SolvabilityCheck
from robotrial.runner.varying import with_variation
from robotrial.runner.watchdog import Heartbeat, HeartbeatClient
from robotrial.runner.worker_tasks import OpenTask, WorkerTasks

logger = logging.getLogger(__name__)


class Worker:
    """Carries out the coordinator's orders.

    The world and the policy are built with the first jobs, as a worker that only draws videos never needs them.
    Jobs of another task come only when no trial is under way.
    """

    def __init__(self, setup: Setup, send: Callable[[Message], None]) -> None:
        """`send` passes a message to the coordinator in the midst of an order, from any thread."""
        self._setup = setup
        self._send = send
        self._heartbeat = Heartbeat(send)
        self._connections = Connections(setup.config, setup.num_envs)
        plugins.objects.update(setup.objects)
        self._tasks = WorkerTasks(setup.config, self._wrap_policy_client, self._wrap_client)

        self._first_call_recorder: FirstCallRecorder | None = None
        if setup.config.save_first_batch_data or setup.config.save_diagnostic_plots:
            self._first_call_recorder = FirstCallRecorder()

        # Set by `_turn_to`.
        self._playing: OpenTask | None = None
        self._actor: Actor | None = None
        self._world: World | None = None
        self._loop: Loop | None = None
        self._solvability: SolvabilityCheck | None = None
        self._checks: RunChecks | None = None
        self._is_known_to_repeat = False
        self._has_stepped = False

        # The trials that have not been reported.
        self._deferred_jobs: list[Job] = []
        self._running_jobs: dict[int, Job] = {}
        self._ended: dict[int, Trial] = {}

        self._drawing: Generator[Report, None, None] | None = None
        self._observer = Observer(self._heartbeat, setup.threads)

    def work(self, order: list[Job] | RecordOrder) -> Report:
        """Draw the videos of an order, or add its jobs and play until a trial ends."""
        if isinstance(order, RecordOrder):
            return self._work_on_record(order)
        return replace(self._play(order), ignores_trial_ids=self._ignores_trial_ids())

    def close(self) -> None:
        """Close the connections to the policy."""
        self._tasks.close()

    # Starting.

    def _start(self, first: OpenTask) -> None:
        """Load the policy and build the first world."""
        actor = self._tasks.actor_of(first)
        self._connections.open_further(first.task)
        model = model_of(actor)
        if model is not None:
            self._checks = RunChecks(model, self._settle_calls)
        self._turn_to(first)
        self._send(Started(strict(actor.metadata), strict(actor.high_level_metadata), actor.has_high_oracle))

    @clock.timing("resets")
    def _turn_to(self, opened: OpenTask) -> None:
        """Make a task the one that is played. Its world takes the place of any other."""
        if opened is self._playing:
            return
        if self._world is not None:
            self._world.close()
        if self._solvability is not None:
            self._solvability.close()

        task = opened.task
        actor = self._tasks.actor_of(opened)
        self._playing = opened
        self._actor = actor
        self._is_known_to_repeat = is_known_to_repeat(opened.config, task, actor)
        self._heartbeat.beat()

        options = WorldOptions(self._setup.num_envs, self._setup.threads, actor.control_mode, self._setup.gpu_lock)
        self._world = task.make_world(options)
        self._solvability = SolvabilityCheck(task, options, self._heartbeat.beat)
        grouping = self._connections.grouping(task, model_of(actor))
        self._loop = Loop(self._world, actor, opened.config, task.control_hz, self._on_first_step, grouping)

    def _wrap_client(self, client: Client) -> Client:
        return HeartbeatClient(self._connections.add(client), self._heartbeat)

    def _wrap_policy_client(self, client: Client) -> Client:
        client = self._wrap_client(client)
        if self._first_call_recorder is not None:
            return self._first_call_recorder.wrap(client)
        return client

    def _settle_calls(self) -> None:
        assert self._loop is not None
        self._loop.settle()

    def _on_first_step(self) -> None:
        if not self._has_stepped:
            self._has_stepped = True
            clock.take()  # The time so far counts as start-up.
            self._send(Stepping())
        assert self._actor is not None
        self._send(Notes(tuple(self._actor.run_notes())))

    # Playing trials.

    def _play(self, jobs: list[Job]) -> Report:
        if self._loop is None:
            self._start(self._tasks.get(jobs[0].task_options))
            self._deferred_jobs = jobs  # The worker reports first, so that no attempt begins off the record.
            return Report()

        jobs = self._deferred_jobs + jobs
        self._deferred_jobs = []
        if jobs:
            self._turn_to(self._tasks.get(jobs[0].task_options))
        self._add_jobs(self._loop, jobs)
        try:
            while not (self._ended and self._passes_checks()):
                self._play_round(self._loop)
        except PolicyCallError as error:
            logger.exception("A call to the policy failed")
            lost = self._drop_trials(self._loop, str(error))
            return Report(failure=str(error), lost=lost, is_shared=isinstance(error, MergedCallError))

        trials = list(self._ended.values())
        self._ended.clear()
        with clock.timing("scoring"):
            entries = [self._to_entry(trial) for trial in trials]
        return Report(entries, seconds=clock.take())

    def _add_jobs(self, loop: Loop, jobs: list[Job]) -> None:
        assert self._solvability is not None
        with clock.timing("resets"):
            jobs = [with_variation(job, self._tasks.get(job.task_options).task) for job in jobs]
            if self._solvability.should_wait(jobs, len(self._running_jobs)):
                self._deferred_jobs = jobs
                return
            jobs = self._solvability.before_trials(jobs)
        self._running_jobs |= {job.id: job for job in jobs}
        loop.add([own_job(job) for job in jobs])
        if self._first_call_recorder is not None:
            self._first_call_recorder.expect(jobs)

    def _play_round(self, loop: Loop) -> None:
        try:
            ended = loop.play_round()
        finally:  # A first call that fails is the one that is most worth seeing.
            self._send_first_call()

        self._ended |= {trial.id: trial for trial in ended}
        self._heartbeat.beat()

    def _passes_checks(self) -> bool:
        """Make the checks of the policy that are due. Returns whether the trials that have ended may be reported."""
        if self._checks is None:
            return True
        with clock.timing("policy"):
            has_passed = self._checks.admit(self._ended.keys(), is_idle=len(self._ended) == len(self._running_jobs))

        if self._checks.notes:
            self._send(Notes(tuple(self._checks.notes)))
            self._checks.notes.clear()
        return has_passed

    def _ignores_trial_ids(self) -> bool:
        assert self._actor is not None
        if self._actor.high_level_metadata is not None:  # No check asks a separate high level.
            return False
        return self._checks is None or self._checks.ignores_trial_ids

    def _drop_trials(self, loop: Loop, reason: str) -> dict[int, Attempt]:
        """Forget all trials that have not been reported. Returns the attempt that each has lost, by trial."""
        lost = loop.clear(reason)
        for trial in self._ended.values():
            if trial.actions is not None:
                lost[trial.id] = Attempt.after(trial.actions, reason)

        self._ended.clear()
        self._running_jobs.clear()
        lost |= {job.id: Attempt(reason, policy_asked=False) for job in self._deferred_jobs}
        self._deferred_jobs = []
        self._connections.repeated_calls.clear()
        return lost

    def _send_first_call(self) -> None:
        """Send the files of the first call to the policy, once it has been recorded."""
        if self._first_call_recorder is None or not self._first_call_recorder.calls or self._actor is None:
            return
        self._settle_calls()
        files = self._first_call_recorder.take_files(self._actor.control_mode)
        if files:
            self._send(Files(files))

    def _to_entry(self, trial: Trial) -> Entry:
        """Serialise a trial that has ended, with its history of attempts, and forget it."""
        job = self._running_jobs.pop(trial.id)
        assert self._solvability is not None
        trial = self._solvability.after_trial(job, trial)
        repeated_calls = self._connections.repeated_calls.pop(trial.id, 0)
        reconnected = self._connections.has_servers and (job.after_reconnect or self._connections.has_reconnected)
        repeats = self._is_known_to_repeat and (self._checks is None or self._checks.repeats)
        trial = with_history(trial, job, repeats, repeated_calls, reconnected)
        if isinstance(job.episode, JoinedEpisode):
            trial = job.episode.adopt(trial)
        _log_outcome(trial)
        return Entry.of(job, trial)

    # Drawing videos.

    def _work_on_record(self, order: RecordOrder) -> Report:
        """Carry out an order about a trial that has ended. An error in a video or an observation costs only that."""
        if self._drawing is not None and not isinstance(order, DrawOn):
            self._drawing.close()
        if isinstance(order, DrawCameras):
            return self._draw_cameras(order)

        try:
            if isinstance(order, Observe):
                return self._observer.observe(order, self._tasks.get(order.job.task_options).task)
            if isinstance(order, Draw):
                self._drawing = draw_trial(order, self._tasks.get(order.job.task_options).task, self._heartbeat)
            assert self._drawing is not None
            report = next(self._drawing)
        except Exception as error:
            logger.exception("A recorded trial could not be drawn")
            return Report(failure=describe(error))

        if not report.is_unfinished:
            self._drawing = None
        return report

    def _draw_cameras(self, order: DrawCameras) -> Report:
        task = self._tasks.get({}).task
        images = images_as_seen(order, task)
        clips = video.encode_cameras(self._heartbeat.along(images), task.control_hz)
        return Report(videos=clips)


def _log_outcome(trial: Trial) -> None:
    record = trial.record
    if record["error"]:
        outcome = record["error"]
    elif record["success"]:
        outcome = f"success, {record['episode_len']} steps"
    else:
        outcome = f"failure, {record['episode_len']} steps"
    logger.info("Episode %d, seed %d: %s", record["episode_index"], record["policy_seed"], outcome)


def main() -> None:
    """Report and take orders in turn, until the coordinator sends `None`."""
    die_with_parent()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(logging.INFO)

    connection = Connection(int(sys.argv[1]))
    send_lock = threading.Lock()

    def send(message: Message) -> None:
        with send_lock:  # The threads that call a server send heartbeats.
            connection.send(message)

    try:
        setup = connection.recv()
        worker = Worker(setup, send)
        report = Report()
        while True:
            with clock.timing("waiting"):
                send(report)
                order = connection.recv()
            if order is None:
                break
            report = worker.work(order)
        worker.close()
        gc.freeze()  # The process ends. Python would first search all that the simulator has imported for garbage.
    except RobotrialError as error:
        logger.exception("The run cannot go on")
        send(error)


if __name__ == "__main__":
    main()
