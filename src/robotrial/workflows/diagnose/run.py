"""Running the arms of a diagnosis, and writing what they show."""

import logging
import shlex
from contextlib import ExitStack, chdir
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.comparison.arms import AS_IS, HIGH_ORACLE, TITLES
from robotrial.comparison.blame import Diagnosis
from robotrial.core.protocol import corrected_since
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.helpers.formats import strict
from robotrial.outputs.diagnosis import print_diagnosis
from robotrial.outputs.report.diagnosis import write_diagnosis
from robotrial.policies.choice import fetch_metadata
from robotrial.policies.two_level.latency import is_delayed
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.runner.plan import Plan, make_plan, replicas
from robotrial.runner.servers import replacing_server, serving_policy_object
from robotrial.workflows.diagnose.arms import arms_of, find_high_level, owners_of
from robotrial.workflows.diagnose.folder import check_free, diagnosed_run, write_record
from robotrial.workflows.diagnose.videos import draw_arms
from robotrial.workflows.resume import needs_resume, resume, stored_config
from robotrial.workflows.run import run

logger = logging.getLogger(__name__)


def diagnose(
    source: RunConfig | str | Path | None = None,
    /,
    *,
    retry_errors: bool = False,
    progress: bool = False,
    **options: Any,
) -> Diagnosis:
    """Blame each failure on a level of the policy, as `robotrial diagnose` does. A second call goes on from the first.

    Args:
        source: Options, the folder of a run, or that of an earlier diagnosis.
        retry_errors: Also run the trials again that ended in an error.
        progress: Show the progress bars and the closing tables.
        options: Fields of `RunConfig`. With a folder, they may change how it is run, but not what is measured.

    Example:
        result = robotrial.diagnose(problem="stack3", policy="my.policies:Low", high_level="my.policies:High")
        print(result.verdict, result.shares["high"])
    """
    with serving_policy_object(options) as options, ExitStack() as stack:
        if isinstance(source, str | Path):
            as_is_folder, stored = stored_options(Path(source))
            options = replacing_server(stored, options)
            config = RunConfig(**stored.updated(options).to_json())  # Its paths are now absolute.

            working_directory = Path(load(as_is_folder).header.working_directory)
            if working_directory.is_dir() and "serve" not in options:
                stack.enter_context(chdir(working_directory))  # For the user's modules, and the command of --serve.
        else:
            config = _new_options(source or RunConfig(), options)
            as_is_folder = _folder_of(config) / AS_IS
        diagnosis = _run_diagnosis(as_is_folder, config, retry_errors, progress)

    if progress:
        print_diagnosis(diagnosis, Console())
    return diagnosis


def stored_options(folder: Path) -> tuple[Path, RunConfig]:
    """Read the options for a diagnosis from the folder of a run, or of an earlier diagnosis.

    Returns:
        The folder of the diagnosed run, and that run's options with the diagnosis's folder as `output_dir`.
    """
    folder = folder.expanduser().resolve()
    as_is_folder = diagnosed_run(folder)
    if as_is_folder is None:
        as_is_folder = folder
        diagnosis_folder = folder / "diagnosis"
    else:
        diagnosis_folder = folder

    with open_store(as_is_folder) as store:
        config = stored_config(store.header())
    if as_is_folder == folder / AS_IS:  # It was run without videos, which are drawn once the blame is known.
        config = replace(config, videos=RunConfig().videos)
    return as_is_folder, replace(config, output_dir=diagnosis_folder)


def _new_options(base: RunConfig, options: dict[str, Any]) -> RunConfig:
    """The options for a diagnosis that starts from no folder. They always have an `output_dir`."""
    config = base.updated(options).overriding(options)
    if config.baseline is not None:
        raise InputError("A diagnosis takes no --baseline. Compare its as_is folder with `robotrial compare`.")
    folder = config.output_dir or Path("runs") / f"{datetime.now():%Y%m%d_%H%M%S}_diagnosis"
    return replace(config, output_dir=folder)


def _folder_of(config: RunConfig) -> Path:
    assert config.output_dir is not None
    return config.output_dir


def _result_so_far(folder: Path) -> RunResult | None:
    if not has_begun(folder):
        return None
    return load(folder)


def _run_diagnosis(as_is_folder: Path, config: RunConfig, retry_errors: bool, progress: bool) -> Diagnosis:
    folder = _folder_of(config)
    begun = _result_so_far(as_is_folder)
    check_free(folder, as_is_folder)

    if begun is None:
        plan = make_plan(config)
    else:
        plan = make_plan(config, begun.header.episode_indices)
        resume_checks.check_same(as_is_folder, plan.config, plan.protocol)
    plans, owners = _plan_arms(plan, folder, as_is_folder, begun)

    run_folders = {arm: _folder_of(plans[owner].config) for arm, owner in owners.items()}
    if diagnosed_run(folder) is None:
        write_record(folder, run_folders, findings={})
    logger.info("To go on after an interruption: robotrial diagnose %s", shlex.quote(str(folder)))

    results = _run_arms(plans, retry_errors, progress)
    runs = {arm: results[owner] for arm, owner in owners.items()}
    diagnosis = Diagnosis(folder, runs, _notes(plan.config, runs))
    write_record(folder, run_folders, diagnosis.to_json())
    try:
        draw_arms(diagnosis, plan.config, progress)
    finally:
        write_diagnosis(diagnosis)
    return diagnosis


def _plan_arms(
    plan: Plan, folder: Path, as_is_folder: Path, begun: RunResult | None
) -> tuple[dict[str, Plan], dict[str, str]]:
    """Plan a run for each arm that differs from the earlier ones. No new run draws videos of its own.

    Returns:
        The plans by arm, in the order in which they are run. And for all four arms, the arm whose run stands for it.
    """
    without_videos = replace(plan.config, videos="none")
    arms = arms_of(without_videos, find_high_level(plan, begun))

    as_is_config = replace(without_videos, output_dir=as_is_folder)
    if begun is not None:
        as_is_config = replace(as_is_config, videos=begun.header.args["videos"])
    plans = {AS_IS: replace(plan, config=as_is_config)}

    for arm, config in arms.items():
        if isinstance(config, RunConfig):
            plans[arm] = make_plan(replace(config, output_dir=folder / arm, label=(f"name={arm}",)))
            resume_checks.check_protocol(strict(plan.protocol), strict(plans[arm].protocol))
    return plans, owners_of(arms)


def _run_arms(plans: dict[str, Plan], retry_errors: bool, progress: bool) -> dict[str, RunResult]:
    """Finish the run of each arm, starting with the arm as is."""
    results: dict[str, RunResult] = {}
    for number, (arm, plan) in enumerate(plans.items(), 1):
        logger.info("Arm %d of %d: %s", number, len(plans), TITLES[arm].lower())
        result = _finish_arm(plan, results.get(AS_IS), retry_errors, progress)
        if arm == AS_IS and not result.success.n:
            raise RobotrialError(f"No trial was scored, so there is nothing to blame. {result.why_unscored}")
        results[arm] = result
    return results


def _finish_arm(plan: Plan, as_is: RunResult | None, retry_errors: bool, progress: bool) -> RunResult:
    """Start an arm's run, resume it, or only read it. `as_is` is `None` for the arm as is itself."""
    config = plan.config
    begun = _result_so_far(_folder_of(config))
    if begun is not None:
        resume_checks.check_same(begun.folder, config, plan.protocol)
        if not needs_resume(begun, retry_errors):
            return begun

    if as_is is not None and config.serve is None:
        for url in replicas(config):
            _check_same_model(as_is, fetch_metadata(replace(config, policy=url)))

    if begun is None:
        result = run(config, progress=progress)
    else:
        changes = RunConfig(**config.to_json()).changes_from(RunConfig(**begun.header.args))
        result = resume(begun.folder, retry_errors=retry_errors, progress=progress, **changes)

    if as_is is not None:
        _check_same_model(as_is, result.header.policy_metadata)
    return result


def _check_same_model(as_is: RunResult, metadata: dict[str, Any] | None) -> None:
    """Refuse a policy that is not the one of the arm as is. Its address may serve another checkpoint by now."""
    if metadata:
        with open_store(as_is.folder) as store:
            resume_checks.check_policy(store, strict(metadata))


def _notes(config: RunConfig, runs: dict[str, RunResult]) -> list[str]:
    """What limits the meaning of the blame."""
    notes = []
    if is_delayed(config):
        notes.append("Only the arm as is has the latency. A failure that the latency causes falls on `together`.")

    metadata = runs[AS_IS].header.policy_metadata or runs[HIGH_ORACLE].header.policy_metadata
    policy_may_vary = metadata is not None and not metadata.get("reproducible")
    if config.physics == "gpu" or policy_may_vary:
        notes.append("These trials may not repeat exactly, so chance has a part in the blame of a single one.")

    corrected_rules: list[str] = []
    for result in runs.values():
        corrected_rules += corrected_since(result.header.protocol)
    if corrected_rules:
        distinct_rules = "; ".join(dict.fromkeys(corrected_rules))
        notes.append(f"At least one arm began before these rules were corrected: {distinct_rules}.")
    return notes
