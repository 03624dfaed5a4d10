"""Videos of the same trials in every arm. A run on its own would choose other trials in each."""

import logging
from dataclasses import replace

from rich.console import Console

from robotrial.comparison.blame import MEANINGS, Diagnosis
from robotrial.helpers.files import is_writable
from robotrial.outputs.result_files import export
from robotrial.results.store import open_store
from robotrial.results.videos import SAMPLE
from robotrial.runner.config import RunConfig
from robotrial.runner.drawing import draw_videos, missing_videos
from robotrial.runner.plan import make_plan
from robotrial.runner.pool import LocalPool, choose_size
from robotrial.runner.progress import ProgressBar

logger = logging.getLogger(__name__)


def draw_arms(diagnosis: Diagnosis, config: RunConfig, progress: bool) -> None:
    """`config` says which trials get videos, and with how many workers."""
    groups = [[case for case in diagnosis.trials if case.blame == name] for name in MEANINGS]
    chosen = {
        "none": [],
        "sample": [case for group in groups for case in group[:SAMPLE]],
        "failures": [case for group in groups for case in group],
        "all": diagnosis.trials,
    }[config.videos]
    keys = {(case.episode_index, case.policy_seed) for case in chosen}
    shared = {name: getattr(config, name) for name in ("video_height", "num_workers", "gpus")}
    for run in {run.folder: run for run in diagnosis.runs.values()}.values() if keys else ():
        if not is_writable(run.folder):
            logger.warning("%s is read-only, so it gets no further videos.", run.folder)
            continue
        with open_store(run.folder, write=True) as store:
            missing = [one for one in missing_videos(store, "all") if (one.episode_index, one.policy_seed) in keys]
            if not missing:
                continue
            own = replace(RunConfig(**run.header.args), videos="all", **shared)
            plan = make_plan(own, run.header.episode_indices)
            with (
                LocalPool(plan.config, *choose_size(plan.config, len(missing)), store.folder) as pool,
                ProgressBar(Console(stderr=True, quiet=not progress)) as bar,
            ):
                draw_videos(plan, store, missing, pool, bar)
            export(store, None)
