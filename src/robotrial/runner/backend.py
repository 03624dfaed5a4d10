"""The servers and the workers that play runs and draw their videos."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from robotrial.helpers import extras
from robotrial.policies.choice import is_replaced
from robotrial.results.store import RunStore
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.coordinator import Coordinator
from robotrial.runner.findings import Findings
from robotrial.runner.fork_server import ForkServer
from robotrial.runner.local_pool import LocalPool
from robotrial.runner.messages import Started
from robotrial.runner.plan import Plan, replicas
from robotrial.runner.pool import Pool, choose_size
from robotrial.runner.progress import ProgressBar
from robotrial.runner.servers import high_level_metadata, replica_metadata, started_servers
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.trial_list import OpenRun
from robotrial.runner.trial_videos import PlannedVideo, TrialVideo, draw_requests

logger = logging.getLogger(__name__)

_RUNS_TO_SIZE_FOR = 16
"""A lasting pool has room for at least so many runs like its first. Growing later would load a model again."""

_Metadata = dict[str, Any] | None
"""What a server says about its model, or `None` without a server."""


class Backend:
    """Starts servers and workers when a trial first needs them, with the options of that trial's run.

    Args:
        folder: It gets their logs.
        fork_server: What forks the workers. Unset: each is a new interpreter.
        is_lasting: Whether they stay for further runs, until `close`.
        round_size: For work that comes in rounds, the most trials that one of them has. The pool is made for that.

    Attributes:
        findings: What they have said about the policy.
    """

    def __init__(
        self,
        folder: Path,
        fork_server: ForkServer | None = None,
        is_lasting: bool = False,
        round_size: int | None = None,
    ) -> None:
        self.findings = Findings()
        self._folder = folder
        self._fork_server = fork_server
        self._is_lasting = is_lasting
        self._round_size = round_size
        self._servers = ExitStack()
        self._workers = ExitStack()
        self._pool: Pool | None = None
        self._check_servers: Callable[[], None] | None = None

    @property
    def is_running(self) -> bool:
        """Whether it has started its servers and its pool."""
        return self._pool is not None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The block in which to play and draw. An error stops everything, as the workers may still hold trials."""
        with ExitStack() as stack:
            stack.push(self._servers)  # They see the error, and add the end of their log to it.
            stack.callback(self._stop_workers)
            yield
            if self._is_lasting:
                stack.pop_all()

    def close(self) -> None:
        """Stop the workers, and then the servers."""
        with self._servers:
            self._stop_workers()

    def admit(self, runs: Sequence[OpenRun]) -> Pool:
        """Have servers and a pool for these runs, and put the models into their headers.

        Raises:
            InputError: If a run has been played with another model.
        """
        if self._pool is None:
            self._pool = self._start(runs)
        else:
            self._record_models(runs)
        return self._pool

    def play(self, runs: Sequence[OpenRun], bar: ProgressBar, stopwatch: Stopwatch) -> None:
        """Play the trials that these runs lack, from one queue."""
        pool = self.admit(runs)
        first, *others = runs
        coordinator = Coordinator(
            first.plan,
            first.store,
            pool,
            bar,
            stopwatch,
            first.resumed,
            first.stopping_rule,
            others=others,
            findings=self.findings,
        )
        coordinator.run(self._check_servers)
        if not self._is_lasting:
            self._servers.close()  # Videos need no policy.

    def draw(self, videos: Sequence[TrialVideo], bar: ProgressBar) -> None:
        """Draw these videos. If no trial has needed workers, some are started for this alone, and no server."""
        if not videos:
            return
        if self._pool is not None:
            draw_requests(videos, self._pool, bar)
            return
        self.draw_for(videos[0].plan, videos[0].store, videos, bar)

    def draw_for(self, plan: Plan, store: RunStore, videos: Sequence[PlannedVideo], bar: ProgressBar) -> None:
        """Draw videos of any runs of the same tasks, on workers that are started for it with one run's options."""
        with self._open_pool(plan, plan.config, len(videos), store) as pool:
            draw_requests(videos, pool, bar)

    def _start(self, runs: Sequence[OpenRun]) -> Pool:
        plan = runs[0].plan
        store = runs[0].store
        trials_left = sum(run.trials_left for run in runs)
        num_trials = trials_left
        if self._round_size is not None:
            num_trials = self._round_size
        elif self._is_lasting:
            num_trials = max(trials_left, _RUNS_TO_SIZE_FOR * plan.num_trials)

        starting = started_servers(plan.config, num_trials, self._folder, _server_directory(plan.config, store))
        config, self._check_servers = self._servers.enter_context(starting)
        policy = _policy_metadata(config)
        high_level = high_level_metadata(config)
        self.findings.add_served(Started(policy, high_level))
        self._record_models(runs)

        pool = self._workers.enter_context(self._open_pool(plan, config, num_trials, store, policy, high_level))
        work = f"Trials: {trials_left}. " if self._round_size is None else ""
        logger.info("%sWorkers: %d. Environments in each: %d.", work, pool.size, pool.num_envs)
        return pool

    def _record_models(self, runs: Sequence[OpenRun]) -> None:
        for run in runs:
            self.findings.record(run.store)
            resume_checks.record_serve_command(run.store, run.plan.config)

    def _stop_workers(self) -> None:
        self._pool = None
        self.findings.started_workers.clear()
        self._workers.close()

    @contextmanager
    def _open_pool(
        self, plan: Plan, config: RunConfig, num_trials: int, store: RunStore, *levels: _Metadata
    ) -> Iterator[Pool]:
        """The workers for this many trials, on this machine or on a Ray cluster."""
        if config.ray_address is None:
            num_workers, num_envs = choose_size(config, num_trials, *levels, tasks=plan.tasks)
            with LocalPool(config, num_workers, num_envs, self._folder, self._fork_server) as local_pool:
                yield local_pool
            return

        extras.require("ray")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # Under uv run, Ray would install the project anew.
        from robotrial.runner.ray.cluster import connected  # Ray reads its variables when it is imported.
        from robotrial.runner.ray.pool import RayPool

        with (
            connected(config, _working_directory(store)),
            RayPool(config, num_trials, store, *levels, tasks=plan.tasks, folder=self._folder) as ray_pool,
        ):
            yield ray_pool


def _policy_metadata(config: RunConfig) -> _Metadata:
    """Ask the policy's servers for their metadata. Raises `InputError` unless they all serve one model."""
    if not replicas(config) or is_replaced(config):
        return None
    policy, *other_replicas = replica_metadata(config)
    resume_checks.check_replicas(policy, other_replicas)
    return policy


def _server_directory(config: RunConfig, store: RunStore) -> Path:
    """Where the servers run: where the run was started, unless a resume has given another `--serve`."""
    if config.serve == store.header().args["serve"]:
        return _working_directory(store)
    return Path.cwd()


def _working_directory(store: RunStore) -> Path:
    """The directory from which the run was started, or the current one if that is gone."""
    directory = Path(store.header().working_directory)
    return directory if directory.is_dir() else Path()
