"""Running the arms and the branches of a diagnosis, and writing what they show."""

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
from robotrial.helpers.files import is_writable
from robotrial.helpers.formats import strict
from robotrial.outputs.diagnosis import print_diagnosis
from robotrial.outputs.report.diagnosis import write_diagnosis
from robotrial.outputs.report.run import write_report
from robotrial.policies.choice import fetch_metadata
from robotrial.policies.two_level.latency import is_delayed
from robotrial.policies.two_level.options import NONE
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.runner.plan import Plan, make_plan, replicas
from robotrial.runner.servers import replacing_server, serving_policy_object
from robotrial.workflows.diagnose.arms import arms_of, find_high_level, owners_of
from robotrial.workflows.diagnose.branches import SearchSettings, play_branches, read_moments
from robotrial.workflows.diagnose.folder import Outline, check_free, folders_of, read_outline, write_record
from robotrial.workflows.diagnose.videos import draw_arms
from robotrial.workflows.resume import needs_resume, resume, stored_config
from robotrial.workflows.run import run

logger = logging.getLogger(__name__)

_MAX_BUDGET = 10_000_000


def diagnose(
    source: RunConfig | str | Path | None = None,
    /,
    *,
    budget: int | None = None,
    branch_noise: float | None = None,
    retry_errors: bool = False,
    progress: bool = False,
    **options: Any,
) -> Diagnosis:
    """Find when each failure was lost, as `robotrial diagnose` does. A second call goes on from the first.

    The failures of a two-level policy are also blamed on a level.

    Args:
        source: Options, the folder of a run, or that of an earlier diagnosis.
        budget: The most branches to play, those of earlier calls included. Unset: as before, at first 20,000.
        branch_noise: The noise on a branch's actions, as a share of their standard deviation. Unset: as before, at
            first none unless the policy ignores its seed.
        retry_errors: Also run the trials and branches again that ended in an error.
        progress: Show the progress bars and the closing tables.
        options: Fields of `RunConfig`. With a folder, they may change how it is run, but not what is measured.
            Videos are drawn only if `videos` asks for them.

    Example:
        result = robotrial.diagnose("runs/first")
        print(result.verdict, [trial.lost_between for trial in result.trials])
    """
    search_options = _search_options(budget, branch_noise)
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
        diagnosis = _run_diagnosis(as_is_folder, config, search_options, retry_errors, progress)

    if progress:
        print_diagnosis(diagnosis, Console())
    return diagnosis


def stored_options(folder: Path) -> tuple[Path, RunConfig]:
    """Read the options for a diagnosis from the folder of a run, or of an earlier diagnosis.

    Returns:
        The folder of the diagnosed run, and that run's options with the diagnosis's folder as `output_dir`.
    """
    as_is_folder, diagnosis_folder = folders_of(folder)
    with open_store(as_is_folder) as store:
        config = stored_config(store.header())
    return as_is_folder, replace(config, output_dir=diagnosis_folder, videos="none")


def _search_options(budget: int | None, branch_noise: float | None) -> dict[str, Any]:
    """The fields of `SearchSettings` that the user has given."""
    if budget is not None and not 0 <= budget <= _MAX_BUDGET:
        raise InputError(f"--budget is {budget}. It takes a number of branches from 0 to {_MAX_BUDGET:,}.")
    if branch_noise is not None and not 0 <= branch_noise <= 1:
        raise InputError(f"--branch-noise is {branch_noise}. It takes a share from 0 to 1, such as 0.05.")
    given = {"budget": budget, "noise_level": branch_noise}
    return {name: value for name, value in given.items() if value is not None}


def _new_options(base: RunConfig, options: dict[str, Any]) -> RunConfig:
    """The options for a diagnosis that starts from no folder. They always have an `output_dir`."""
    config = base.updated(options).overriding(options)
    if not config.is_given("videos") and "videos" not in options:
        config = replace(config, videos="none")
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


def _run_diagnosis(
    as_is_folder: Path, config: RunConfig, search_options: dict[str, Any], retry_errors: bool, progress: bool
) -> Diagnosis:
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
    earlier = read_outline(folder)
    search = earlier.search if earlier else SearchSettings()
    outline = Outline(run_folders, replace(search, **search_options).for_plan(plan))
    if earlier is None:
        write_record(folder, outline, findings={})
    logger.info("To go on after an interruption: robotrial diagnose %s", shlex.quote(str(folder)))

    results = _run_arms(plans, retry_errors, progress)
    runs = {arm: results[owner] for arm, owner in owners.items()}
    outline = replace(outline, notes=_notes(plan.config, runs))
    write_record(folder, outline, findings={})
    try:
        play_branches(folder, as_is_folder, plan, outline.search, retry_errors, progress)
    finally:  # What an interrupted search has found is worth a look.
        diagnosis = Diagnosis(folder, runs, outline.notes, read_moments(folder, as_is_folder, outline.search))
        write_record(folder, outline, diagnosis.to_json())
        write_diagnosis(diagnosis)
    if folder.parent == as_is_folder and is_writable(as_is_folder):
        write_report(runs[AS_IS])  # It now links to the diagnosis.

    if config.videos != "none":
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
        The plans by arm, in the order in which they are run. And for each arm, the arm whose run stands for it.
        A flat policy has only the arm as is.
    """
    without_videos = replace(plan.config, videos="none")
    as_is_config = replace(without_videos, output_dir=as_is_folder)
    if begun is not None:
        as_is_config = replace(as_is_config, videos=begun.header.args["videos"])
    plans = {AS_IS: replace(plan, config=as_is_config)}

    high_level = find_high_level(plan, begun)
    if high_level == NONE:
        return plans, {AS_IS: AS_IS}

    arms = arms_of(without_videos, high_level)
    for arm, config in arms.items():
        if isinstance(config, RunConfig):
            plans[arm] = make_plan(replace(config, output_dir=folder / arm, label=(f"name={arm}",)))
            resume_checks.check_protocol(strict(plan.protocol), strict(plans[arm].protocol))
    return plans, owners_of(arms)


def _run_arms(plans: dict[str, Plan], retry_errors: bool, progress: bool) -> dict[str, RunResult]:
    """Finish the run of each arm, starting with the arm as is."""
    results: dict[str, RunResult] = {}
    for number, (arm, plan) in enumerate(plans.items(), 1):
        if len(plans) > 1:
            logger.info("Arm %d of %d: %s", number, len(plans), TITLES[arm].lower())
        result = _finish_arm(plan, results.get(AS_IS), retry_errors, progress)
        if arm == AS_IS and not result.success.n:
            raise RobotrialError(f"No trial was scored, so there is nothing to diagnose. {result.why_unscored}")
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
    if HIGH_ORACLE in runs:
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
        subject = "At least one arm" if len(runs) > 1 else "The run"
        notes.append(f"{subject} began before these rules were corrected: {distinct_rules}.")
    return notes
