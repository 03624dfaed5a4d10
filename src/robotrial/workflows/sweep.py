"""Running several checkpoints under one protocol, and comparing them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.comparison.model import Comparison
from robotrial.helpers.errors import RobotrialError, describe
from robotrial.outputs.comparison.publishing import publish
from robotrial.results.summary import REGRESSION_STATUS, RunResult, load
from robotrial.runner import resume_checks
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.runner.plan import make_plan
from robotrial.workflows.baseline import load_baseline
from robotrial.workflows.checkpoints import Checkpoint, SweepConfig, enrol
from robotrial.workflows.resume import needs_resume, resume
from robotrial.workflows.run import run

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class SweepResult:
    folder: Path
    runs: dict[str, RunResult]
    """By checkpoint."""
    failures: dict[str, str]
    """Why each of the other checkpoints has no result."""
    comparison: Comparison | None
    """`None` with fewer than two results."""
    exit_status: int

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
        options: Fields of `RunConfig`.

    Example:
        result = robotrial.sweep(["zero", "oracle"], problem="stack2", output_dir="out")
        print(result.comparison.verdict)
    """
    asked = SweepConfig(**vars(config or RunConfig())).updated(options)
    shared = RunConfig(**vars(replace(asked, baseline=None, stop_when_decided=False, fail_on_regression=False)))
    plan = make_plan(shared if shared.serve else replace(shared, policy="zero"))
    load_baseline(replace(plan, config=replace(plan.config, baseline=asked.baseline)))
    folder, entries = enrol(checkpoints, shared)
    for entry in entries:
        if has_begun(entry.folder):
            resume_checks.check_same(entry.folder, replace(plan.config, policy=entry.config.policy), plan.protocol)

    baseline = asked.baseline or entries[0].folder
    candidates = [entry for entry in entries if entry.folder.resolve() != baseline.resolve()]
    runs, failures = dict[str, RunResult](), dict[str, str]()
    has_baseline = asked.baseline is not None
    for number, entry in enumerate(entries, 1):
        logger.info("Checkpoint %d of %d: %s", number, len(entries), entry.text)
        if asked.stop_when_decided and has_baseline and entry in candidates:
            entry = replace(entry, config=replace(entry.config, baseline=baseline, stop_when_decided=True))
        try:
            runs[entry.text] = _finish(entry, len(candidates), retry_errors, progress)
        except RobotrialError as error:
            failures[entry.text] = describe(error)
            logger.warning("%s is left out. %s", entry.text, error)
        else:
            has_baseline |= entry.folder == baseline
            logger.info("Success: %s", runs[entry.text].success)
        if number == 1 and asked.stop_when_decided and not has_baseline:
            logger.warning("That was the baseline, so the others run in full.")

    folders = [baseline] * has_baseline + [entry.folder for entry in candidates if entry.text in runs]
    comparison = publish(folders, folder, "report.html", progress) if len(folders) > 1 else None
    status = int(bool(failures) or any(result.errors for result in runs.values()))
    if asked.fail_on_regression and has_baseline and comparison:
        if comparison.regressions:
            status = REGRESSION_STATUS
        elif comparison.undecided:
            status = 1
    if progress:
        lines = [f"No result for {text}: {why.splitlines()[0]}" for text, why in failures.items()]
        lines += [] if comparison else ["There is no comparison, as it takes two results."]
        Console().out("\n".join([*lines, f"Runs: {folder}"]), highlight=False)
    return SweepResult(folder, runs, failures, comparison, status)


def _finish(entry: Checkpoint, candidates: int, retry_errors: bool, progress: bool) -> RunResult:
    """Starts the run, resumes it, or only reads it."""
    candidates = candidates if entry.config.stop_when_decided else 1
    if not has_begun(entry.folder):
        result = run(entry.config, candidates=candidates, progress=progress)
    else:
        result = load(entry.folder)
        changes = RunConfig(**make_plan(entry.config).config.to_json()).changes_from(RunConfig(**result.header.args))
        if needs_resume(result, retry_errors) or changes or candidates != result.header.candidates:
            result = resume(
                entry.folder, retry_errors=retry_errors, candidates=candidates, progress=progress, **changes
            )
    if not result.success.n:
        raise RobotrialError(f"No trial was scored. {next(iter(result.errors))}")
    return result
