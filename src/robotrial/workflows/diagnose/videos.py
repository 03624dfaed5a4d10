"""The videos that `diagnose --videos` asks for: the same trials in every arm, and their successful branches."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robotrial.comparison.arms import AS_IS
from robotrial.comparison.blame import MEANINGS, POLICY, Case, Diagnosis
from robotrial.helpers.files import is_writable
from robotrial.helpers.video import ALL_VIEWS
from robotrial.outputs.result_files import export
from robotrial.results.branches import load_branch
from robotrial.results.store import open_store
from robotrial.results.videos import SAMPLE, branch_path
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Draw, Report
from robotrial.runner.plan import Plan
from robotrial.workflows.stored_videos import draw, stored_plan, undrawn_videos

logger = logging.getLogger(__name__)

_OF_THE_DIAGNOSIS = ("video_height", "num_workers", "gpus", "ray_address")
"""The options of the diagnosis that take the place of a run's own while its videos are drawn."""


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

    options: dict[str, Any] = {"videos": "all"} | {name: getattr(config, name) for name in _OF_THE_DIAGNOSIS}
    folders = dict.fromkeys(run.folder for run in diagnosis.runs.values())  # Arms that are equal share a run.
    for folder in folders:
        if not is_writable(folder):
            logger.warning("%s is read-only, so it gets no further videos.", folder)
            continue
        with open_store(folder, write=True) as store:
            videos = undrawn_videos(store, keys, **options)
            if videos:
                draw(videos, videos[0].plan, store, store.folder, progress)
                export(store, None)  # The result files then show the videos.

    kept = [case.moment.branch_id for case in cases if case.moment and case.moment.branch_id is not None]
    lacking = [branch_id for branch_id in kept if not (diagnosis.folder / branch_path(branch_id)).is_file()]
    if lacking:
        with open_store(diagnosis.runs[AS_IS].folder) as store:
            plan = stored_plan(store, **options)
            branches = [_BranchVideo(plan, diagnosis.folder, branch_id) for branch_id in lacking]
            draw(branches, plan, store, diagnosis.folder, progress)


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
