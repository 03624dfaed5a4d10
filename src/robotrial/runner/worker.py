"""A worker: one world and one policy client, running the trials that it is handed."""

import logging
import sys
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection

from robotrial.core.actor import Actor
from robotrial.core.trial import Job, Trial
from robotrial.core.world import WorldOptions
from robotrial.helpers import plugins, video
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import PolicyCallError, RobotrialError, describe
from robotrial.helpers.formats import strict
from robotrial.policies.choice import make_actor
from robotrial.policies.clients import Client, LocalClient
from robotrial.policies.first_call import FirstCallRecorder
from robotrial.results.store import Entry
from robotrial.rollout.loop import Loop
from robotrial.runner.attempts import is_known_to_repeat, with_history
from robotrial.runner.children import die_with_parent
from robotrial.runner.messages import Draw, DrawCameras, Files, Message, Report, Setup, Started, Stepping
from robotrial.runner.watchdog import Pulse, PulsingClient
from robotrial.worlds.registry import open_task

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, setup: Setup, send: Callable[[Message], None]) -> None:
        self._setup, self._send, self._pulse = setup, send, Pulse(send)
        plugins.objects.update(setup.objects)
        self._task = open_task(setup.config)
        self._actor: Actor | None = None
        self._loop: Loop | None = None
        self._jobs: dict[int, Job] = {}
        self._first_jobs: list[Job] = []
        self._repeats = False
        self._servers: list[Client] = []
        self._repeated_calls: Counter[int] = Counter()
        self._tap = (
            FirstCallRecorder() if setup.config.save_first_batch_data or setup.config.save_diagnostic_plots else None
        )

    def work(self, order: list[Job] | Draw | DrawCameras) -> Report:
        if isinstance(order, DrawCameras):
            images = self._pulse.along(self._task.film(order.episode, order.states, order.sizes))
            return Report(videos=video.encode_cameras(images, self._task.control_hz))
        return self._draw(order) if isinstance(order, Draw) else self._play(order)

    def close(self) -> None:
        if self._actor is not None:
            self._actor.close()

    def _play(self, jobs: list[Job]) -> Report:
        """Until a trial ends. After its start a worker reports first, so that no attempt begins off the record."""
        if self._loop is None:
            self._start()
            self._first_jobs = jobs
            return Report()
        loop = self._loop
        jobs = self._first_jobs + jobs
        self._first_jobs = []
        self._jobs |= {job.id: job for job in jobs}
        loop.add(jobs)
        if self._tap:
            self._tap.expect(jobs)
        try:
            while not (trials := self._round(loop)):
                self._pulse.beat()
        except PolicyCallError as error:
            logger.exception("A call to the policy failed")
            self._jobs.clear()
            self._repeated_calls.clear()
            return Report(failure=str(error), lost=loop.clear(str(error)))
        for record in (trial.record for trial in trials):
            outcome = (
                record["error"] or f"{'success' if record['success'] else 'failure'}, {record['episode_len']} steps"
            )
            logger.info("Episode %d, seed %d: %s", record["episode_index"], record["policy_seed"], outcome)
        with clock.timing("scoring"):
            entries = [self._entry(trial) for trial in trials]
        return Report(entries, seconds=clock.take())

    def _entry(self, trial: Trial) -> Entry:
        job = self._jobs.pop(trial.id)
        repeated_calls = self._repeated_calls.pop(trial.id, 0)
        reconnected = any(job.after_reconnect or server.reconnections for server in self._servers)
        return Entry.of(job, with_history(trial, job, self._repeats, repeated_calls, reconnected))

    def _count_repeated_calls(self) -> int:
        return sum(server.repeated_calls for server in self._servers)

    def _round(self, loop: Loop) -> list[Trial]:
        before = self._count_repeated_calls()
        try:
            trials = loop.play_round()
        finally:  # A first call that fails is the one that is most worth seeing.
            if self._tap and self._actor and (files := self._tap.take_files(self._actor.control_mode)):
                self._send(Files(files))
        if self._count_repeated_calls() > before:
            self._repeated_calls.update(self._jobs.keys())
        return trials

    def _start(self) -> None:
        """A worker that only draws videos never needs the policy."""
        setup, task = self._setup, self._task
        self._actor = actor = make_actor(str(setup.config.policy), setup.config, task, self._wrap, self._watch)
        self._repeats = is_known_to_repeat(setup.config, task, actor)
        self._pulse.beat()
        world = task.make_world(WorldOptions(setup.num_envs, setup.threads, actor.control_mode))
        self._loop = Loop(world, actor, setup.config, task.control_hz, self._end_start_up)
        self._send(Started(strict(actor.metadata), strict(actor.high_level_metadata), actor.has_high_oracle))

    def _end_start_up(self) -> None:
        clock.take()
        self._send(Stepping())

    def _wrap(self, client: Client) -> Client:
        watched = self._watch(client)
        return self._tap.wrap(watched) if self._tap else watched

    def _watch(self, client: Client) -> Client:
        if not isinstance(client, LocalClient):
            self._servers.append(client)
        return PulsingClient(client, self._pulse)

    def _draw(self, order: Draw) -> Report:
        try:
            task = self._task
            clips = video.Clips(task.drawn_cameras() if task.config.saves_clips else (), task.control_hz)
            drawn = self._pulse.along(task.draw_trial(order.job.episode, order.states, order.actions))
            frames = task.annotate(clips.tap(drawn), order.record)
            return Report(videos=video.encode_views(frames, task.control_hz, task.views), clips=clips.finish())
        except Exception as error:
            logger.exception("A video could not be drawn")
            return Report(failure=describe(error))


def main() -> None:
    die_with_parent()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(logging.INFO)
    connection = Connection(int(sys.argv[1]))
    try:
        worker = Worker(connection.recv(), connection.send)
        report = Report()
        while True:
            with clock.timing("waiting"):
                connection.send(report)
                order = connection.recv()
            if order is None:
                break
            report = worker.work(order)
        worker.close()
    except RobotrialError as error:
        logger.exception("The run cannot go on")
        connection.send(error)


if __name__ == "__main__":
    main()
