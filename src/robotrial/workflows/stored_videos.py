"""Drawing the videos of chosen trials after their runs have ended."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from robotrial.results.store import RunStore
from robotrial.runner.backend import Backend
from robotrial.runner.parts import OpenPart, Part
from robotrial.runner.plan import Plan, make_plan
from robotrial.runner.progress import ProgressBar
from robotrial.runner.trial_videos import PlannedVideo, TrialVideo, missing_videos
from robotrial.workflows.resume import stored_config


def stored_plan(store: RunStore, open_part: OpenPart = Part.open, **options: Any) -> Plan:
    """The plan of a stored run, with these `options` in place of its own."""
    header = store.header()
    return make_plan(replace(stored_config(header), **options), header.episode_indices, open_part)


def undrawn_videos(
    store: RunStore, keys: Collection[tuple[int, int | None]], open_part: OpenPart = Part.open, **options: Any
) -> list[TrialVideo]:
    """A request for each scored trial that lacks its video, and whose episode index and policy seed are in `keys`.

    The other arguments are those of `stored_plan`.
    """
    trials = [trial for trial in missing_videos(store, "all") if (trial.episode_index, trial.policy_seed) in keys]
    if not trials:
        return []
    plan = stored_plan(store, open_part, **options)
    return [TrialVideo(plan, store, trial) for trial in sorted(trials)]


def draw(videos: Sequence[PlannedVideo], plan: Plan, store: RunStore, log_folder: Path, progress: bool) -> None:
    """Draw videos of any runs of the same tasks, on new workers with the options of the run of `plan` and `store`."""
    with ProgressBar(Console(stderr=True, quiet=not progress)) as bar:
        Backend(log_folder).draw_for(plan, store, videos, bar)
