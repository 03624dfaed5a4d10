"""Running the arms of a diagnosis, and writing what they show."""

import logging
import shlex
from contextlib import ExitStack, chdir
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.config import RunConfig
from robotrial.diagnosis.arms import AS_IS, HIGH_ORACLE, TITLES, arms_of, find_high_level
from robotrial.diagnosis.blame import Diagnosis
from robotrial.diagnosis.films import draw_arms
from robotrial.diagnosis.folder import check_free, diagnosed_run, write_record
from robotrial.diagnosis.terminal import print_diagnosis
from robotrial.errors import InputError, RobotrialError
from robotrial.policies.base import BasePolicy
from robotrial.policies.choice import greet
from robotrial.policies.server import PolicyServer
from robotrial.policies.two_level.latency import is_delayed
from robotrial.report.diagnosis import write_diagnosis
from robotrial.results.formats import strict
from robotrial.results.store import FILE_NAME as STORE
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load
from robotrial.runner import continuity
from robotrial.runner.api import resume, run
from robotrial.runner.plan import Plan, make_plan, replicas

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
        if isinstance(options.get("policy"), BasePolicy):
            options["policy"] = stack.enter_context(PolicyServer(options["policy"], port=0)).url
        if isinstance(source, str | Path):
            original, config = stored_options(Path(source))
            if options.get("serve") and config.serve is None:  # The one takes the place of the other.
                options = {"policy": None} | options
            elif "policy" in options and "{port}" not in str(options["policy"]):
                options = {"serve": None, "server_per_worker": False, "server_memory_gb": None} | options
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
        _check_same(begun, plan)
    arms = arms_of(replace(plan.config, videos="none"), find_high_level(plan, begun))
    own = replace(plan.config, videos=begun.header.args["videos"] if begun else "none")
    plans = {AS_IS: replace(plan, config=replace(own, output_dir=original))}
    for arm, options in arms.items():
        if isinstance(options, RunConfig):
            plans[arm] = make_plan(replace(options, output_dir=folder / arm, label=(f"name={arm}",)))
            continuity.check_protocol(strict(plan.protocol), strict(plans[arm].protocol))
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
    if not (folder / STORE).is_file():
        return None
    with open_store(folder) as store:
        return load(folder) if store.outcomes() else None


def _check_same(result: RunResult, plan: Plan) -> None:
    try:
        continuity.check_config(RunConfig(**result.header.args), plan.config)
        continuity.check_protocol(result.header.protocol, strict(plan.protocol))
    except InputError as error:
        raise InputError(f"{result.folder} was run otherwise. {error}") from error


def _finish(plan: Plan, original: RunResult | None, retry_errors: bool, progress: bool) -> RunResult:
    """Starts the arm's run, resumes it, or only reads it."""
    config = plan.config
    if result := _begun(Path(str(config.output_dir))):
        _check_same(result, plan)
        if not ((result.n_unfinished and not result.stopped_early) or (retry_errors and result.errors)):
            return result
    for url in replicas(config) if original and config.serve is None else ():
        _check_model(original, greet(replace(config, policy=url)))
    if result:
        stored, wanted = RunConfig(**result.header.args), RunConfig(**config.to_json())
        changes = {name: value for name, value in vars(wanted).items() if value != getattr(stored, name)}
        result = resume(result.folder, retry_errors=retry_errors, progress=progress, **changes)
    else:
        result = run(config, progress=progress)
    _check_model(original, result.header.policy_metadata)
    return result


def _check_model(original: RunResult | None, metadata: dict[str, Any] | None) -> None:
    """An address may serve another checkpoint by now."""
    if original and metadata:
        with open_store(original.folder) as store:
            continuity.check_policy(store, strict(metadata))


def _notes(config: RunConfig, runs: dict[str, RunResult]) -> list[str]:
    notes = []
    if is_delayed(config):
        notes.append("Only the arm as is has the latency. A failure that the latency causes falls on `together`.")
    metadata = runs[AS_IS].header.policy_metadata or runs[HIGH_ORACLE].header.policy_metadata
    if config.physics == "gpu" or (metadata is not None and not metadata.get("reproducible")):
        notes.append("These trials may not repeat exactly, so chance has a part in the blame of a single one.")
    return notes
