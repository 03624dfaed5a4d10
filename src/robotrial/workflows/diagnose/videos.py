"""The videos that `diagnose --videos` asks for: the same trials in every arm, and their successful branches."""

import logging
from dataclasses import replace

from rich.console import Console

from robotrial.comparison.blame import MEANINGS, POLICY, Case, Diagnosis
from robotrial.helpers.files import is_writable
from robotrial.outputs.result_files import export
from robotrial.results.store import Outcome, RunStore, open_store
from robotrial.results.videos import SAMPLE
from robotrial.runner.config import RunConfig
from robotrial.runner.local_pool import LocalPool
from robotrial.runner.plan import make_plan
from robotrial.runner.pool import choose_size
from robotrial.runner.progress import ProgressBar
from robotrial.runner.trial_videos import draw_videos, missing_videos
from robotrial.workflows.resume import stored_config

logger = logging.getLogger(__name__)


def draw_arms(diagnosis: Diagnosis, config: RunConfig, progress: bool) -> None:
    """Draw the videos that the runs of a diagnosis lack, each into its run's folder.

    Args:
        diagnosis: The finished diagnosis.
        config: Its options say which trials get videos, how high these are, and which workers draw them.
        progress: Show the progress bar.
    """
    keys = {(case.episode_index, case.policy_seed) for case in _choose_cases(diagnosis, config.videos)}
    if not keys:
        return

    folders = dict.fromkeys(run.folder for run in diagnosis.runs.values())  # Arms that are equal share a run.
    for folder in folders:
        if not is_writable(folder):
            logger.warning("%s is read-only, so it gets no further videos.", folder)
            continue
        with open_store(folder, write=True) as store:
            undrawn = missing_videos(store, "all")
            wanted = [trial for trial in undrawn if (trial.episode_index, trial.policy_seed) in keys]
            if wanted:
                _draw_arm(store, wanted, config, progress)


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


def _draw_arm(store: RunStore, trials: list[Outcome], config: RunConfig, progress: bool) -> None:
    """Draw trials of one arm's run, and write its result files again so that they show the videos."""
    header = store.header()
    arm_config = replace(
        stored_config(header),
        videos="all",
        video_height=config.video_height,
        num_workers=config.num_workers,
        gpus=config.gpus,
    )
    plan = make_plan(arm_config, header.episode_indices)

    num_workers, num_envs = choose_size(plan.config, len(trials))
    with (
        LocalPool(plan.config, num_workers, num_envs, store.folder) as pool,
        ProgressBar(Console(stderr=True, quiet=not progress)) as bar,
    ):
        draw_videos(plan, store, trials, pool, bar)
    export(store, None)
