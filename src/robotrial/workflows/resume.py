"""Finishing a run that has stopped. A resume may change how the run is carried out, but not what it measures."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.policies.choice import is_replaced
from robotrial.results.store import Header, RunStore, open_store
from robotrial.results.summary import RunResult
from robotrial.runner import machine, resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.process import started_fork_server
from robotrial.runner.servers import (
    NOT_SERVED,
    high_level_metadata,
    replacing_server,
    replica_metadata,
    serving_policy_object,
)
from robotrial.runner.stopwatch import Stopwatch
from robotrial.workflows.baseline import Baseline, conclude, load_baseline
from robotrial.workflows.execution import execute


def resume(
    folder: str | Path,
    /,
    *,
    retry_errors: bool = False,
    candidates: int | None = None,
    progress: bool = False,
    **options: Any,
) -> RunResult:
    """Finish a run, as `robotrial resume` does.

    Args:
        folder: The run's folder.
        retry_errors: Also run the trials again that ended in an error.
        candidates: As for `run`. Unset: as before.
        progress: Show the progress bar and the closing table.
        options: Fields of `RunConfig`. They may change how the run is carried out, but not what is measured.

    Raises:
        InputError: If the options, the episodes or the policy are no longer those of the run.
        RobotrialError: If the run cannot go on. Its files are written, and another `resume` finishes it.
    """
    stopwatch = Stopwatch()
    with serving_policy_object(options) as options, open_store(Path(folder).expanduser(), write=True) as store:
        header = store.header()
        options = replacing_server(RunConfig.from_stored(header.args), options)
        if _keeps_or_drops_server(header, options):
            header.working_directory = str(Path.cwd())
        _find_modules_in(header.working_directory)
        stored = stored_config(header)
        config = stored.updated(options).overriding(options)
        if options.get("output_dir"):
            _check_folder_is_kept(store, config)
        resume_checks.check_config(stored, config)

        plan = make_plan(config, header.episode_indices)
        header.candidates = candidates or header.candidates
        baseline = reopen(store, header, plan, options, retry_errors)

        with started_fork_server(plan.config) as fork_server:
            result = execute(plan, store, baseline, stopwatch, progress=progress, resumed=True, fork_server=fork_server)
    return conclude(result, progress)


def reopen(store: RunStore, header: Header, plan: Plan, options: dict[str, Any], retry_errors: bool) -> Baseline | None:
    """Check that a plan goes on with a stored run, and put its options in the header. Returns the run's baseline.

    Args:
        store: The run's store, open for writing.
        header: The run's header, which is saved.
        plan: The run's plan under the present options, which have passed `resume_checks.check_config`.
        options: The options that are given anew. The servers at these addresses are asked for their models.
        retry_errors: Make the trials that ended in an error unfinished again.

    Raises:
        InputError: If the episodes or the policy are no longer those of the run.
    """
    stored = stored_config(header)
    _check_same_episodes(store, header, plan)
    config_in_folder = replace(plan.config, output_dir=store.folder)
    baseline = load_baseline(replace(plan, config=config_in_folder))
    _check_new_addresses(store, plan.config, options)

    if retry_errors:
        store.forget_errors()
    if len(store.outcomes()) < plan.num_trials:
        _note_changes(header, stored, plan)
    _update_options(header, stored, config_in_folder)
    store.save_header(header)
    return baseline


def stored_config(header: Header) -> RunConfig:
    """The options that a run was given, with those that a task of the user's own declares.

    A task that declares options is imported, and is looked for in the run's working directory too.
    """
    has_options_of_task = not header.args.keys() <= RunConfig.declared().keys()
    if has_options_of_task:
        _find_modules_in(header.working_directory)
    return RunConfig(**header.args)


def needs_resume(result: RunResult, retry_errors: bool) -> bool:
    """Whether `resume` would run any trial."""
    if result.n_unfinished and not result.stopped_early:
        return True
    return retry_errors and bool(result.errors)


def _keeps_or_drops_server(header: Header, options: dict[str, Any]) -> bool:
    """Whether a resume names the run's own `--serve` command, or none. The run then moves to the working directory."""
    return "serve" in options and options["serve"] in (None, header.args["serve"])


def _find_modules_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _check_folder_is_kept(store: RunStore, config: RunConfig) -> None:
    if Path(str(config.output_dir)).resolve() != store.folder.resolve():
        raise InputError(f"A run stays in its folder, {store.folder}. Leave out --output-dir.")


def _check_same_episodes(store: RunStore, header: Header, plan: Plan) -> None:
    """Compare the protocols, and then the played episodes if the stored protocol has no hash of them all."""
    resume_checks.check_protocol(header.protocol, strict(plan.protocol))

    has_unread_episodes = len(plan.first_episodes) < len(plan.episode_indices)
    if has_unread_episodes and "content_sha256" not in header.protocol["episodes"]:
        resume_checks.check_episodes(store, plan.source)


def _check_new_addresses(store: RunStore, config: RunConfig, options: dict[str, Any]) -> None:
    """Refuse a server with another model than the run's, before its address is stored."""
    if options.get("high_level"):
        high_level = high_level_metadata(config)
        if high_level is not None:
            resume_checks.check_policy(store, high_level, resume_checks.HIGH_LEVEL)

    if options.get("policy") and config.serve is None and not is_replaced(config):
        for metadata in replica_metadata(config):
            resume_checks.check_policy(store, metadata)


def _note_changes(header: Header, stored: RunConfig, plan: Plan) -> None:
    """Say in the results what sets the trials of this resume apart from the earlier ones."""
    if header.machine != machine.describe():
        header.note("The run was resumed on another kind of machine, where trajectories can differ.")
    if header.protocol != strict(plan.protocol):
        header.note("The run was resumed by a later robotrial, which scored its other trials by the corrected rules.")
    if set(stored.metric) != set(plan.config.metric):
        header.note("The metrics were changed on a resume, so some trials lack some of them.")


def _update_options(header: Header, stored: RunConfig, config: RunConfig) -> None:
    """Put the options of this resume in the header.

    A new `--serve` command is left out, as its server may have another model. It is stored once that has been checked.
    """
    header.args = config.to_json()

    is_new_command = config.serve not in (None, stored.serve)
    if is_new_command:
        for name in ("policy", *NOT_SERVED):
            header.args[name] = getattr(stored, name)
