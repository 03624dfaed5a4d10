"""Carrying out a plan, for a new run and a resumed one alike: servers, workers, trials, videos and result files."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from rich.console import Console

from robotrial.helpers.errors import RobotrialError, describe
from robotrial.outputs.dataset import export_dataset
from robotrial.outputs.result_files import export
from robotrial.outputs.terminal import print_result
from robotrial.results.store import RunStore
from robotrial.results.summary import RunResult
from robotrial.runner.backend import Backend
from robotrial.runner.fork_server import ForkServer
from robotrial.runner.plan import Plan
from robotrial.runner.progress import ProgressBar
from robotrial.runner.stopwatch import Stopwatch
from robotrial.runner.trial_list import OpenRun
from robotrial.runner.trial_videos import TrialVideo, missing_videos
from robotrial.workflows.baseline import Baseline, EarlyStopper
from robotrial.workflows.diagnostics import finish_diagnostics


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
    """Carry out `execute_runs` for one run, with servers and workers of its own.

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

    run = OpenRun(plan, store, resumed, early_stopper)
    backend = Backend(store.folder, fork_server)
    (result,) = execute_runs([run], backend, stopwatch, show_bar=progress, show_tables=progress)
    return result


def execute_runs(
    runs: Sequence[OpenRun], backend: Backend, stopwatch: Stopwatch, *, show_bar: bool, show_tables: bool
) -> list[RunResult]:
    """Run the trials that the stores lack, and draw their videos. The result files are written however this ends.

    Args:
        runs: One or more runs of the same policy and tasks.
        backend: Their servers and workers.
        stopwatch: It has timed the start-up so far. That and the time of the videos go to the first run.
        show_bar: Show the progress bar.
        show_tables: Show each run's closing table.

    Raises:
        RobotrialError: If the runs cannot go on.
    """
    first_store = runs[0].store
    stop_reason = None
    try:
        with ProgressBar(Console(stderr=True, quiet=not show_bar)) as bar, backend.in_use():
            _play(runs, backend, bar, stopwatch)
            stopwatch.book(first_store, "videos")
            backend.draw([video for run in runs for video in _missing_videos_of(run)], bar)
    except KeyboardInterrupt:
        stop_reason = "The run was interrupted."
        raise
    except OSError as error:
        stop_reason = describe(error)
        raise RobotrialError(f"{error}. Check the disk of {first_store.folder}, then resume the run.") from error
    except BaseException as error:
        stop_reason = describe(error)
        raise
    finally:
        stopwatch.book(first_store)
        results = [_write_outputs(run, stop_reason, show_tables) for run in runs]
    return results


def _play(runs: Sequence[OpenRun], backend: Backend, bar: ProgressBar, stopwatch: Stopwatch) -> None:
    for run in runs:
        if run.stopping_rule is not None:
            run.stopping_rule.save()  # In case the run is killed.

    unfinished = [run for run in runs if run.trials_left]
    if unfinished:
        backend.play(unfinished, bar, stopwatch)


def _missing_videos_of(run: OpenRun) -> list[TrialVideo]:
    trials = missing_videos(run.store, run.plan.config.videos)
    return [TrialVideo(run.plan, run.store, trial) for trial in sorted(trials)]


def _write_outputs(run: OpenRun, stop_reason: str | None, show_table: bool) -> RunResult:
    """Write the result files, and then all that may fail without costing a result."""
    plan = run.plan
    store = run.store
    has_stopped = stop_reason is not None
    if run.stopping_rule is not None:
        run.stopping_rule.save()
    elif not has_stopped:  # The run has its full size, for which the fixed-sample test holds.
        store.save_header(replace(store.header(), decision=None))

    result = export(store, stop_reason)
    if plan.config.save_lerobot:
        export_dataset(store, plan.task)

    has_ended_trials = result.n_unfinished < plan.num_trials
    if show_table and (has_ended_trials or not has_stopped):
        print_result(result, Console())

    if not isinstance(sys.exception(), KeyboardInterrupt):
        finish_diagnostics(plan.config, plan.task, plan.job, store, stopped=has_stopped)
    return result
