"""Running several checkpoints under one protocol, and comparing them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.comparison.model import Comparison
from robotrial.helpers.errors import RobotrialError, describe
from robotrial.results.summary import REGRESSION_STATUS, RunResult, load
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.runner.plan import Plan, make_plan
from robotrial.workflows.baseline import load_baseline
from robotrial.workflows.checkpoints import Checkpoint, SweepConfig, enrol, keeping_shortcuts
from robotrial.workflows.publishing import publish
from robotrial.workflows.resume import needs_resume, resume
from robotrial.workflows.run import run

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class SweepResult:
    """The result of `robotrial.sweep`: a run for each checkpoint, and their comparison."""

    folder: Path
    runs: dict[str, RunResult]
    """The result of each checkpoint that has one."""
    failures: dict[str, str]
    """Why each of the other checkpoints has no result."""
    comparison: Comparison | None
    """`None` with fewer than two results."""
    exit_status: int
    """The exit status of `robotrial sweep`."""

    def __repr__(self) -> str:
        return f"<SweepResult {self.folder}: {len(self.runs)} runs, {len(self.failures)} failures>"


def sweep(
    checkpoints: Sequence[str | Path],
    config: RunConfig | None = None,
    /,
    *,
    retry_errors: bool = False,
    progress: bool = False,
    **options: Any,
) -> SweepResult:
    """Evaluate each checkpoint and compare them, as `robotrial sweep` does. A second call goes on from the first.

    Args:
        checkpoints: What takes the place of {checkpoint} in `serve`. Without `serve`, values of `policy`.
        config: The options that all runs share.
        retry_errors: Also run the trials again that ended in an error.
        progress: Show the progress bars and the closing tables.
        options: Fields of `RunConfig`, which override those of `config`.

    Example:
        result = robotrial.sweep(["zero", "oracle"], problem="stack2", output_dir="out")
        print(result.comparison.verdict)
    """
    sweep_config = SweepConfig(**(config or RunConfig()).values()).updated(options).overriding(options)
    sweep_config = keeping_shortcuts(sweep_config)
    folder, entries = _prepare(checkpoints, sweep_config)

    baseline = sweep_config.baseline or entries[0].folder
    candidates = [entry for entry in entries if entry.folder.resolve() != baseline.resolve()]
    runs, failures = _run_checkpoints(entries, candidates, sweep_config, retry_errors, progress)

    has_baseline = sweep_config.baseline is not None or entries[0].text in runs
    compared = [entry.folder for entry in candidates if entry.text in runs]
    if has_baseline:
        compared.insert(0, baseline)
    comparison = None
    if len(compared) > 1:
        comparison = publish(compared, folder, "report.html", progress)

    checks_regressions = sweep_config.fail_on_regression and has_baseline
    status = _exit_status(runs, failures, comparison, checks_regressions)
    result = SweepResult(folder, runs, failures, comparison, status)
    if progress:
        _print_closing_lines(result)
    return result


def _prepare(checkpoints: Sequence[str | Path], sweep_config: SweepConfig) -> tuple[Path, list[Checkpoint]]:
    """The sweep's folder and its entries. Options that do not suit the baseline, or an earlier run, are refused."""
    without_baseline = replace(sweep_config, baseline=None, stop_when_decided=False, fail_on_regression=False)
    shared_config = RunConfig(**without_baseline.values())

    plan = _plan_for_any_checkpoint(shared_config)
    load_baseline(replace(plan, config=replace(plan.config, baseline=sweep_config.baseline)))

    folder, entries = enrol(checkpoints, shared_config)
    for entry in entries:
        if has_begun(entry.folder):
            resume_checks.check_same(entry.folder, replace(plan.config, policy=entry.config.policy), plan.protocol)
    return folder, entries


def _plan_for_any_checkpoint(config: RunConfig) -> Plan:
    if config.serve:
        return make_plan(config)

    # A plan needs a policy that takes a model's options, but contacts none. The protocol depends on none either.
    plan = make_plan(replace(config, policy="ws://127.0.0.1:1", policy_args="{}", pad_batches=None))
    return replace(plan, config=replace(plan.config, policy_args=config.policy_args, pad_batches=config.pad_batches))


def _run_checkpoints(
    entries: list[Checkpoint],
    candidates: list[Checkpoint],
    sweep_config: SweepConfig,
    retry_errors: bool,
    progress: bool,
) -> tuple[dict[str, RunResult], dict[str, str]]:
    """Finish the run of each entry. The `candidates` are those that are not the baseline.

    Returns:
        The results, and why each other checkpoint has none. Both are keyed by checkpoint.
    """
    runs: dict[str, RunResult] = {}
    failures: dict[str, str] = {}
    baseline = sweep_config.baseline

    for number, entry in enumerate(entries, 1):
        logger.info("Checkpoint %d of %d: %s", number, len(entries), entry.text)
        config = entry.config
        n_candidates = 1
        if sweep_config.stop_when_decided and baseline is not None and entry in candidates:
            config = replace(config, baseline=baseline, stop_when_decided=True)
            n_candidates = len(candidates)

        try:
            runs[entry.text] = _finish_run(entry.folder, config, n_candidates, retry_errors, progress)
        except RobotrialError as error:
            failures[entry.text] = describe(error)
            logger.warning("%s is left out. %s", entry.text, error)
        else:
            logger.info("Success: %s", runs[entry.text].success)

        if number == 1 and baseline is None:  # Without --baseline, the first checkpoint is the baseline.
            if entry.text in runs:
                baseline = entry.folder
            elif sweep_config.stop_when_decided:
                logger.warning("That was the baseline, so the others run in full.")
    return runs, failures


def _finish_run(folder: Path, config: RunConfig, n_candidates: int, retry_errors: bool, progress: bool) -> RunResult:
    """Start a checkpoint's run, resume it, or only read it. Raises `RobotrialError` if it has no scored trial."""
    if has_begun(folder):
        result = load(folder)
        wanted = RunConfig(**make_plan(config).config.to_json())
        changes = wanted.changes_from(RunConfig(**result.header.args))
        if needs_resume(result, retry_errors) or changes or n_candidates != result.header.candidates:
            result = resume(folder, retry_errors=retry_errors, candidates=n_candidates, progress=progress, **changes)
    else:
        result = run(config, candidates=n_candidates, progress=progress)

    if not result.success.n:
        raise RobotrialError(f"No trial was scored. {result.why_unscored}")
    return result


def _exit_status(
    runs: dict[str, RunResult], failures: dict[str, str], comparison: Comparison | None, checks_regressions: bool
) -> int:
    if checks_regressions and comparison is not None:
        if comparison.regressions:
            return REGRESSION_STATUS
        if comparison.undecided:
            return 1
    if failures or any(result.errors for result in runs.values()):
        return 1
    return 0


def _print_closing_lines(result: SweepResult) -> None:
    lines = []
    for checkpoint, reason in result.failures.items():
        lines.append(f"No result for {checkpoint}: {reason.splitlines()[0]}")
    if result.comparison is None:
        lines.append("There is no comparison, as it takes two results.")
    lines.append(f"Runs: {result.folder}")
    Console().out("\n".join(lines), highlight=False)
