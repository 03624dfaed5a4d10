"""Carrying out a plan, for a new run and a resumed one alike: servers, workers, trials, videos and result files."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.helpers import extras
from robotrial.helpers.errors import RobotrialError, describe
from robotrial.outputs.dataset import export_dataset
from robotrial.outputs.result_files import export
from robotrial.outputs.terminal import print_result
from robotrial.policies.choice import is_replaced
from robotrial.results.store import RunStore
from robotrial.results.summary import RunResult
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.coordinator import Coordinator
from robotrial.runner.fork_server import ForkServer
from robotrial.runner.local_pool import LocalPool
from robotrial.runner.plan import Plan, replicas
from robotrial.runner.pool import Pool, choose_size
from robotrial.runner.progress import ProgressBar
from robotrial.runner.servers import high_level_metadata, replica_metadata, started_servers
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.trial_videos import draw_videos, missing_videos
from robotrial.workflows.baseline import Baseline, EarlyStopper
from robotrial.workflows.diagnostics import finish_diagnostics

logger = logging.getLogger(__name__)

_Metadata = dict[str, Any] | None
"""What a server says about its model, or `None` without a server."""


def execute(
    plan: Plan,
    store: RunStore,
    baseline: Baseline | None,
    stopwatch: Stopwatch,
    *,
    progress: bool,
    resumed: bool,
    fork_server: ForkServer | None = None,
) -> RunResult:
    """Run the trials that the store lacks, and draw their videos. The result files are written however this ends.

    Args:
        plan: The run's trials and options.
        store: The run's store, open for writing and with its header saved.
        baseline: The run that `--stop-when-decided` tests this one against.
        stopwatch: It has timed the start-up so far.
        progress: Show the progress bar and the closing table.
        resumed: Whether an earlier command began the run.
        fork_server: What forks the workers. Unset: each is a new interpreter.

    Raises:
        RobotrialError: If the run cannot go on.
    """
    early_stopper = None
    if baseline is not None and plan.config.stop_when_decided:
        early_stopper = EarlyStopper(plan, baseline, store)

    stop_reason = None
    try:
        with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
            _run_trials_and_draw(plan, store, early_stopper, bar, stopwatch, resumed, fork_server)
    except KeyboardInterrupt:
        stop_reason = "The run was interrupted."
        raise
    except OSError as error:
        stop_reason = describe(error)
        raise RobotrialError(f"{error}. Check the disk of {store.folder}, then resume the run.") from error
    except BaseException as error:
        stop_reason = describe(error)
        raise
    finally:
        stopwatch.book(store)
        if early_stopper is not None:
            early_stopper.save()
        elif stop_reason is None:  # The run has its full size, for which the fixed-sample test holds.
            store.save_header(replace(store.header(), decision=None))
        result = _write_outputs(plan, store, stop_reason, progress)
    return result


def _run_trials_and_draw(
    plan: Plan,
    store: RunStore,
    early_stopper: EarlyStopper | None,
    bar: ProgressBar,
    stopwatch: Stopwatch,
    resumed: bool,
    fork_server: ForkServer | None,
) -> None:
    trials_left = plan.num_trials - len(store.outcomes())
    if early_stopper is not None:
        early_stopper.save()  # In case the run is killed.
        if early_stopper.decided:
            trials_left = 0

    if not trials_left:
        num_videos = len(missing_videos(store, plan.config.videos))
        with _open_pool(plan, plan.config, num_videos, store, fork_server) as pool:
            _draw_missing_videos(plan, store, pool, bar, stopwatch)
        return

    with ExitStack() as servers:
        starting = started_servers(plan.config, trials_left, store.folder, _server_directory(plan.config, store))
        config, check_servers = servers.enter_context(starting)
        policy, high_level = _record_served_models(config, store)
        resume_checks.record_serve_command(store, plan.config)

        with _open_pool(plan, config, trials_left, store, fork_server, policy, high_level) as pool:
            logger.info("Trials: %d. Workers: %d. Environments in each: %d.", trials_left, pool.size, pool.num_envs)
            Coordinator(plan, store, pool, bar, stopwatch, resumed, early_stopper).run(check_servers)
            servers.close()  # Videos need no policy.
            _draw_missing_videos(plan, store, pool, bar, stopwatch)


def _server_directory(config: RunConfig, store: RunStore) -> Path:
    """Where the servers run: where the run was started, unless a resume has given another `--serve`."""
    if config.serve == store.header().args["serve"]:
        return _working_directory(store)
    return Path.cwd()


def _record_served_models(config: RunConfig, store: RunStore) -> tuple[_Metadata, _Metadata]:
    """Check and store the metadata of the policy's servers and of the high level's. Returns both, in that order."""
    policy = None
    if replicas(config) and not is_replaced(config):
        policy, *other_replicas = replica_metadata(config)
        resume_checks.check_replicas(policy, other_replicas)
        resume_checks.record_metadata(store, policy)

    high_level = high_level_metadata(config)
    resume_checks.record_metadata(store, high_level, resume_checks.HIGH_LEVEL)
    return policy, high_level


@contextmanager
def _open_pool(
    plan: Plan, config: RunConfig, num_trials: int, store: RunStore, fork_server: ForkServer | None, *levels: _Metadata
) -> Iterator[Pool]:
    """The workers for this many trials, on this machine or on a Ray cluster."""
    if config.ray_address is None or not num_trials:
        num_workers, num_envs = choose_size(config, num_trials, *levels, tasks=plan.tasks)
        with LocalPool(config, num_workers, num_envs, store.folder, fork_server) as local_pool:
            yield local_pool
        return

    extras.require("ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # Under uv run, Ray would install the project anew.
    from robotrial.runner.ray.cluster import connected  # Ray reads its variables when it is imported.
    from robotrial.runner.ray.pool import RayPool

    with (
        connected(config, _working_directory(store)),
        RayPool(config, num_trials, store, *levels, tasks=plan.tasks) as ray_pool,
    ):
        yield ray_pool


def _working_directory(store: RunStore) -> Path:
    """The directory from which the run was started, or the current one if that is gone."""
    directory = Path(store.header().working_directory)
    return directory if directory.is_dir() else Path()


def _draw_missing_videos(plan: Plan, store: RunStore, pool: Pool, bar: ProgressBar, stopwatch: Stopwatch) -> None:
    stopwatch.book(store, "videos")
    draw_videos(plan, store, missing_videos(store, plan.config.videos), pool, bar)


def _write_outputs(plan: Plan, store: RunStore, stop_reason: str | None, progress: bool) -> RunResult:
    """Write the result files, and then all that may fail without costing a result."""
    result = export(store, stop_reason)
    if plan.config.save_lerobot:
        export_dataset(store, plan.task)

    has_stopped = stop_reason is not None
    has_ended_trials = result.n_unfinished < plan.num_trials
    if progress and (has_ended_trials or not has_stopped):
        print_result(result, Console())

    if not isinstance(sys.exception(), KeyboardInterrupt):
        finish_diagnostics(plan.config, plan.task, plan.job, store, stopped=has_stopped)
    return result
