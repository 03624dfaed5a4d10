"""Starting and resuming a run."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.core.policy import BasePolicy
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError, RobotrialError, describe
from robotrial.helpers.formats import strict
from robotrial.outputs.dataset import export_dataset
from robotrial.outputs.result_files import export
from robotrial.outputs.terminal import print_result
from robotrial.policies.choice import greet, is_replaced, is_server
from robotrial.results.store import Header, RunStore, open_store
from robotrial.results.summary import RunResult
from robotrial.runner import machine, resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.coordinator import Coordinator
from robotrial.runner.drawing import draw_videos, missing_videos
from robotrial.runner.folder import check_folder, new_store
from robotrial.runner.plan import Plan, make_plan, replicas
from robotrial.runner.pool import LocalPool, Pool, choose_size
from robotrial.runner.progress import ProgressBar
from robotrial.runner.servers import NOT_SERVED, check_memory, hosting, replacing_server, serving
from robotrial.runner.stopwatch import Stopwatch
from robotrial.version import __version__
from robotrial.workflows.baseline import Baseline, EarlyStopper, conclude, load_baseline
from robotrial.workflows.diagnostics import finish_diagnostics

logger = logging.getLogger(__name__)


def run(
    config: RunConfig | None = None, /, *, progress: bool = False, candidates: int = 1, **options: Any
) -> RunResult:
    """Evaluate a policy, as `robotrial run` does.

    Args:
        progress: Show the progress bar and the closing table.
        candidates: How many runs share the baseline. `stop_when_decided` tests each at 5% divided by this.
        options: Fields of `RunConfig`. A class or function may stand for its name, as in `metric=[height]`.
            `policy` may also be an instance of `BasePolicy`, which is served from this process.

    Raises:
        InputError: For bad input.
        RobotrialError: If the run cannot go on. Its files are written, and `resume` finishes it.

    Example:
        result = robotrial.run(problem="stack3", num_episodes=20, policy="oracle")
        print(result.success)
    """
    watch, policy = Stopwatch(), options.get("policy")
    with hosting(options) as options:
        config = (config or RunConfig()).updated(options)
        check_folder(config.output_dir)
        plan = make_plan(config)
        baseline = load_baseline(plan)
        check_memory(plan.config, choose_size(plan.config, plan.num_trials)[0])
        name = plan.name_with(type(policy).__name__) if isinstance(policy, BasePolicy) else plan.name
        with new_store(config.output_dir, name) as store:
            store.begin(replace(_new_header(plan, name, store.folder), candidates=candidates))
            result = _carry_out(plan, store, baseline, watch, progress, resumed=False)
    return conclude(result, progress)


def resume(
    folder: str | Path,
    /,
    *,
    retry_errors: bool = False,
    candidates: int | None = None,
    progress: bool = False,
    **options: Any,
) -> RunResult:
    """Finish a run, as `robotrial resume` does. `options` may change how it is run, but not what is measured.

    Args:
        retry_errors: Also run the trials again that ended in an error.
        candidates: As for `run`. Unset: as before.
    """
    watch = Stopwatch()
    with hosting(options) as options, open_store(Path(folder).expanduser(), write=True) as store:
        header = store.header()
        old = stored_config(header)
        options = replacing_server(old, options)
        config = old.updated(options)
        if options.get("output_dir") and Path(str(config.output_dir)).resolve() != store.folder.resolve():
            raise InputError(f"A run stays in its folder, {store.folder}. Leave out --output-dir.")
        resume_checks.check_config(old, config)
        untried = config.serve not in (None, old.serve)
        if "serve" in options and not untried:
            header.working_directory = str(Path.cwd())
        plan = make_plan(config, header.episode_indices)
        resume_checks.check_protocol(header.protocol, strict(plan.protocol))
        if len(plan.first_episodes) < len(plan.episode_indices) and "content_sha256" not in header.protocol["episodes"]:
            resume_checks.check_episodes(store, plan.source)
        baseline = load_baseline(replace(plan, config=replace(plan.config, output_dir=store.folder)))
        if options.get("high_level") and (said := _greet_high_level(config)) is not None:
            resume_checks.check_policy(store, said, resume_checks.HIGH_LEVEL)
        if options.get("policy") and plan.config.serve is None and not is_replaced(config):
            for url in replicas(config):  # Before the address is stored.
                resume_checks.check_policy(store, strict(greet(replace(config, policy=url))))
        if retry_errors:
            store.forget_errors()
        if len(store.outcomes()) < plan.num_trials:
            _note_changes(header, old, plan)
        kept = {key: getattr(old, key) for key in ("policy", *NOT_SERVED)} if untried else {}  # Until it is admitted.
        header.args = replace(plan.config, output_dir=store.folder).to_json() | kept
        header.candidates = candidates or header.candidates
        store.save_header(header)
        result = _carry_out(plan, store, baseline, watch, progress, resumed=True)
    return conclude(result, progress)


def stored_config(header: Header) -> RunConfig:
    """The options that a run was given. The user's modules are found from its working directory from now on."""
    if header.working_directory not in sys.path:
        sys.path.append(header.working_directory)
    return RunConfig(**header.args)


def needs_resume(result: RunResult, retry_errors: bool) -> bool:
    """Whether `resume` would run any trial."""
    return bool((result.n_unfinished and not result.stopped_early) or (retry_errors and result.errors))


def _note_changes(header: Header, old: RunConfig, plan: Plan) -> None:
    """Say in the results what sets the trials of this resume apart from the earlier ones."""
    if header.machine != machine.describe():
        header.note("The run was resumed on another kind of machine, where trajectories can differ.")
    if header.protocol != strict(plan.protocol):
        header.note("The run was resumed by a later robotrial, which scored its other trials by the corrected rules.")
    if set(old.metric) != set(plan.config.metric):
        header.note("The metrics were changed on a resume, so some trials lack some of them.")


def _greet_high_level(config: RunConfig) -> dict[str, Any] | None:
    return strict(greet(config, config.high_level)) if is_server(config.high_level or "") else None


def _new_header(plan: Plan, name: str, folder: Path) -> Header:
    return Header(
        name=name,
        args=replace(plan.config, output_dir=folder).to_json(),
        protocol=strict(plan.protocol),
        episode_indices=plan.episode_indices,
        provenance=strict(plan.source.provenance()),
        working_directory=str(Path.cwd()),
        robotrial_version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        machine=machine.describe(),
        views=list(plan.task.views),
        notes=plan.notes,
    )


def _carry_out(
    plan: Plan, store: RunStore, baseline: Baseline | None, watch: Stopwatch, progress: bool, resumed: bool
) -> RunResult:
    """The result files are written however this ends."""
    stop_reason = None
    referee = EarlyStopper(plan, baseline, store) if baseline and plan.config.stop_when_decided else None
    try:
        with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
            _work(plan, store, referee, bar, watch, resumed)
    except BaseException as error:
        stop_reason = "The run was interrupted." if isinstance(error, KeyboardInterrupt) else describe(error)
        if isinstance(error, OSError):
            raise RobotrialError(f"{error}. Check the disk of {store.folder}, then resume the run.") from error
        raise
    finally:
        watch.book(store)
        if referee is not None:
            referee.save()
        elif stop_reason is None:  # The run has its full size, for which the fixed-sample test holds.
            store.save_header(replace(store.header(), decision=None))
        result = export(store, stop_reason)
        if plan.config.save_lerobot:
            export_dataset(store, plan.task)
        if progress and (stop_reason is None or result.n_unfinished < plan.num_trials):
            print_result(result, Console())
        if not isinstance(sys.exception(), KeyboardInterrupt):
            finish_diagnostics(plan.config, plan.task, plan.job, store, stopped=stop_reason is not None)
    return result


@contextmanager
def _open_pool(config: RunConfig, trials: int, store: RunStore, *levels: dict[str, Any] | None) -> Iterator[Pool]:
    if config.ray_address is None or not trials:
        with LocalPool(config, *choose_size(config, trials, *levels), store.folder) as local:
            yield local
        return
    extras.require("ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # Under uv run, Ray would install the project anew.
    from robotrial.runner.ray.cluster import joined  # Ray reads its variables when it is imported.
    from robotrial.runner.ray.pool import RayPool

    home = Path(store.header().working_directory)
    with joined(config, home if home.is_dir() else Path()), RayPool(config, trials, store, *levels) as pool:
        yield pool


def _work(
    plan: Plan, store: RunStore, referee: EarlyStopper | None, bar: ProgressBar, watch: Stopwatch, resumed: bool
) -> None:
    config, metadata = plan.config, {}
    left, check_server = plan.num_trials - len(store.outcomes()), None
    if referee is not None:
        referee.save()  # In case the run is killed.
        left = 0 if referee.decided else left
    with ExitStack() as server, ExitStack() as stack:
        if left and config.serve is not None:
            header = store.header()
            home = Path(header.working_directory) if config.serve == header.args["serve"] else Path.cwd()
            served = serving(config, choose_size(config, left)[0], store.folder, home if home.is_dir() else Path())
            urls, check_server = server.enter_context(served)
            workers = len(urls) if config.server_per_worker else config.num_workers
            config = replace(config, policy=",".join(urls), num_workers=workers, **NOT_SERVED)
        if left and replicas(config) and not is_replaced(config):
            metadata, *others = (strict(greet(replace(config, policy=url))) for url in replicas(config))
            resume_checks.check_replicas(metadata, others)
            resume_checks.admit_policy(store, metadata)
        high_level = _greet_high_level(config) if left else None
        resume_checks.admit_policy(store, high_level, resume_checks.HIGH_LEVEL)
        if left:
            resume_checks.keep_command(store, plan.config)
        work = left or len(missing_videos(store, config.videos))
        pool = stack.enter_context(_open_pool(config, work, store, metadata, high_level))
        if left:
            logger.info("Trials: %d. Workers: %d. Environments in each: %d.", left, pool.size, pool.num_envs)
            Coordinator(plan, store, pool, bar, watch, resumed, referee).run(check_server)
        server.close()
        watch.book(store, "videos")
        draw_videos(plan, store, missing_videos(store, config.videos), pool, bar)
