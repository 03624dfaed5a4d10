"""Running the arms of a diagnosis, and writing what they show."""

import logging
import shlex
from contextlib import ExitStack, chdir
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.comparison.blame import Diagnosis
from robotrial.core.protocol import corrected_since
from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.helpers.formats import strict
from robotrial.outputs.diagnosis import print_diagnosis
from robotrial.outputs.report.diagnosis import write_diagnosis
from robotrial.policies.choice import greet
from robotrial.policies.two_level.latency import is_delayed
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.runner.plan import Plan, make_plan, replicas
from robotrial.runner.servers import hosting, replacing_server
from robotrial.workflows.diagnose.arms import AS_IS, HIGH_ORACLE, TITLES, arms_of, find_high_level
from robotrial.workflows.diagnose.folder import check_free, diagnosed_run, write_record
from robotrial.workflows.diagnose.videos import draw_arms
from robotrial.workflows.resume import needs_resume, resume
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
        options: Fields of `RunConfig`. With a folder, they may change how it is run, but not what is measured.

    Example:
        result = robotrial.diagnose(problem="stack3", policy="my.policies:Low", high_level="my.policies:High")
        print(result.verdict, result.shares["high"])
    """
    with ExitStack() as stack:
        options = stack.enter_context(hosting(options))
        if isinstance(source, str | Path):
            original, config = stored_options(Path(source))
            options = replacing_server(config, options)
            config = RunConfig(**config.updated(options).to_json())
            if (home := Path(load(original).header.working_directory)).is_dir() and "serve" not in options:
                stack.enter_context(chdir(home))  # For the user's modules, and the command of --serve.
        else:
            config = (source or RunConfig()).updated(options)
            if config.baseline is not None:
                raise InputError("A diagnosis takes no --baseline. Compare its as_is folder with `robotrial compare`.")
            folder = config.output_dir or Path("runs") / f"{datetime.now():%Y%m%d_%H%M%S}_diagnosis"
            original, config = folder / AS_IS, replace(config, output_dir=folder)
        diagnosis = _carry_out(original, config, retry_errors, progress)
    if progress:
        print_diagnosis(diagnosis, Console())
    return diagnosis


def stored_options(folder: Path) -> tuple[Path, RunConfig]:
    """The run that a folder holds or diagnoses, and its options, with the diagnosis's folder as `output_dir`."""
    folder = folder.expanduser().resolve()
    original = diagnosed_run(folder)
    with open_store(original or folder) as store:
        config = RunConfig(**store.header().args)
    if original == folder / AS_IS:  # It was run without videos, which are drawn once the blame is known.
        config = replace(config, videos=RunConfig().videos)
    return original or folder, replace(config, output_dir=folder if original else folder / "diagnosis")


def _carry_out(original: Path, config: RunConfig, retry_errors: bool, progress: bool) -> Diagnosis:
    folder, begun = Path(str(config.output_dir)), _begun(original)
    check_free(folder, original)
    plan = make_plan(config, begun.header.episode_indices if begun else None)
    if begun:
        resume_checks.check_same(original, plan.config, plan.protocol)
    arms = arms_of(replace(plan.config, videos="none"), find_high_level(plan, begun))
    own = replace(plan.config, videos=begun.header.args["videos"] if begun else "none")
    plans = {AS_IS: replace(plan, config=replace(own, output_dir=original))}
    for arm, options in arms.items():
        if isinstance(options, RunConfig):
            plans[arm] = make_plan(replace(options, output_dir=folder / arm, label=(f"name={arm}",)))
            resume_checks.check_protocol(strict(plan.protocol), strict(plans[arm].protocol))
    stands_for = {arm: arm if arm in plans else str(arms[arm]) for arm in TITLES}
    folders = {arm: Path(str(plans[owner].config.output_dir)) for arm, owner in stands_for.items()}
    if diagnosed_run(folder) is None:
        write_record(folder, folders, {})
    logger.info("To go on after an interruption: robotrial diagnose %s", shlex.quote(str(folder)))

    runs: dict[str, RunResult] = {}
    for number, (arm, arm_plan) in enumerate(plans.items(), 1):
        logger.info("Arm %d of %d: %s", number, len(plans), TITLES[arm].lower())
        runs[arm] = _finish(arm_plan, runs.get(AS_IS), retry_errors, progress)
        if not runs[AS_IS].success.n:
            raise RobotrialError(f"No trial was scored, so there is nothing to blame. {next(iter(runs[arm].errors))}")
    by_arm = {arm: runs[owner] for arm, owner in stands_for.items()}
    diagnosis = Diagnosis(folder, by_arm, _notes(plan.config, by_arm))
    write_record(folder, folders, diagnosis.to_json())
    try:
        draw_arms(diagnosis, plan.config, progress)
    finally:
        write_diagnosis(diagnosis)
    return diagnosis


def _begun(folder: Path) -> RunResult | None:
    return load(folder) if has_begun(folder) else None


def _finish(plan: Plan, original: RunResult | None, retry_errors: bool, progress: bool) -> RunResult:
    """Starts the arm's run, resumes it, or only reads it."""
    config = plan.config
    if result := _begun(Path(str(config.output_dir))):
        resume_checks.check_same(result.folder, config, plan.protocol)
        if not needs_resume(result, retry_errors):
            return result
    for url in replicas(config) if original and config.serve is None else ():
        _check_model(original, greet(replace(config, policy=url)))
    if result:
        changes = RunConfig(**config.to_json()).changes_from(RunConfig(**result.header.args))
        result = resume(result.folder, retry_errors=retry_errors, progress=progress, **changes)
    else:
        result = run(config, progress=progress)
    _check_model(original, result.header.policy_metadata)
    return result


def _check_model(original: RunResult | None, metadata: dict[str, Any] | None) -> None:
    """An address may serve another checkpoint by now."""
    if original and metadata:
        with open_store(original.folder) as store:
            resume_checks.check_policy(store, strict(metadata))


def _notes(config: RunConfig, runs: dict[str, RunResult]) -> list[str]:
    notes = []
    if is_delayed(config):
        notes.append("Only the arm as is has the latency. A failure that the latency causes falls on `together`.")
    metadata = runs[AS_IS].header.policy_metadata or runs[HIGH_ORACLE].header.policy_metadata
    if config.physics == "gpu" or (metadata is not None and not metadata.get("reproducible")):
        notes.append("These trials may not repeat exactly, so chance has a part in the blame of a single one.")
    corrected = dict.fromkeys(rule for run in runs.values() for rule in corrected_since(run.header.protocol))
    if corrected:
        notes.append(f"At least one arm began before these rules were corrected: {'; '.join(corrected)}.")
    return notes
