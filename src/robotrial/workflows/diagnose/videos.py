"""The videos that `diagnose --videos` asks for: the same trials in every arm, and their successful branches."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from robotrial.comparison.arms import AS_IS
from robotrial.comparison.blame import MEANINGS, POLICY, Case, Diagnosis
from robotrial.helpers.files import is_writable
from robotrial.helpers.video import ALL_VIEWS
from robotrial.outputs.result_files import export
from robotrial.results.branches import load_branch
from robotrial.results.store import RunStore, open_store
from robotrial.results.videos import SAMPLE, branch_path
from robotrial.runner.config import RunConfig
from robotrial.runner.local_pool import LocalPool
from robotrial.runner.messages import Draw, Report
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.pool import choose_size
from robotrial.runner.progress import ProgressBar
from robotrial.runner.trial_videos import PlannedVideo, TrialVideo, draw_requests, missing_videos
from robotrial.workflows.resume import stored_config

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _BranchVideo:
    """The request for the video of a kept branch, in the scene of its trial."""

    plan: Plan
    diagnosis_folder: Path
    branch_id: int

    def load_order(self) -> Draw:
        branch = load_branch(self.diagnosis_folder, self.branch_id)
        trial_id, *_ = branch.record["branch"]["origin"]
        return Draw(self.plan.job(trial_id), branch.states, branch.actions, branch.record)

    def files(self, report: Report) -> dict[Path, bytes]:
        if ALL_VIEWS not in report.videos:
            return {}
        return {self.diagnosis_folder / branch_path(self.branch_id): report.videos[ALL_VIEWS]}


def draw_arms(diagnosis: Diagnosis, config: RunConfig, progress: bool) -> None:
    """Draw the videos that the runs of a diagnosis lack, each into its run's folder, and those of the branches.

    Args:
        diagnosis: The finished diagnosis.
        config: Its options say which trials get videos, how high these are, and which workers draw them.
        progress: Show the progress bar.
    """
    cases = _choose_cases(diagnosis, config.videos)
    keys = {(case.episode_index, case.policy_seed) for case in cases}
    if not keys:
        return

    folders = dict.fromkeys(run.folder for run in diagnosis.runs.values())  # Arms that are equal share a run.
    for folder in folders:
        if not is_writable(folder):
            logger.warning("%s is read-only, so it gets no further videos.", folder)
            continue
        with open_store(folder, write=True) as store:
            plan = _plan_for_drawing(store, config)
            undrawn = sorted(missing_videos(store, "all"))
            wanted = [trial for trial in undrawn if (trial.episode_index, trial.policy_seed) in keys]
            if wanted:
                _draw([TrialVideo(plan, store, trial) for trial in wanted], store.folder, progress)
                export(store, None)  # The result files then show the videos.

    kept = [case.moment.branch_id for case in cases if case.moment and case.moment.branch_id is not None]
    lacking = [branch_id for branch_id in kept if not (diagnosis.folder / branch_path(branch_id)).is_file()]
    if lacking:
        with open_store(diagnosis.runs[AS_IS].folder) as store:
            plan = _plan_for_drawing(store, config)
        _draw([_BranchVideo(plan, diagnosis.folder, branch_id) for branch_id in lacking], diagnosis.folder, progress)


def _choose_cases(diagnosis: Diagnosis, which: str) -> list[Case]:
    """The trials that get videos under `--videos WHICH`. A sample has a few failures of each kind of blame."""
    if which == "none":
        return []
    if which == "all":
        return list(diagnosis.trials)

    chosen = []
    for blame in (*MEANINGS, POLICY):
        cases = [case for case in diagnosis.trials if case.blame == blame]
        if which == "sample":
            cases = cases[:SAMPLE]
        chosen += cases
    return chosen


def _plan_for_drawing(store: RunStore, config: RunConfig) -> Plan:
    """The plan of one arm's run, with the size of the videos and the workers that the diagnosis asks for."""
    header = store.header()
    arm_config = replace(
        stored_config(header),
        videos="all",
        video_height=config.video_height,
        num_workers=config.num_workers,
        gpus=config.gpus,
    )
    return make_plan(arm_config, header.episode_indices)


def _draw(requests: Sequence[PlannedVideo], log_folder: Path, progress: bool) -> None:
    config = requests[0].plan.config
    num_workers, num_envs = choose_size(config, len(requests))
    with (
        LocalPool(config, num_workers, num_envs, log_folder) as pool,
        ProgressBar(Console(stderr=True, quiet=not progress)) as bar,
    ):
        draw_requests(requests, pool, bar)
