"""The videos of a run's trials, as `--videos` asks for them. A video that fails never costs a result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from robotrial.helpers.video import ALL_VIEWS
from robotrial.results import videos
from robotrial.results.causes import failure_cause
from robotrial.results.store import Outcome, RunStore
from robotrial.runner.config import RunConfig
from robotrial.runner.drawing import Drawing, DrawingError, VideoRequest
from robotrial.runner.messages import Draw, Report
from robotrial.runner.plan import Plan
from robotrial.runner.pool import Pool
from robotrial.runner.progress import ProgressBar

logger = logging.getLogger(__name__)


class PlannedVideo(VideoRequest, Protocol):
    """A request that knows the plan of its run."""

    @property
    def plan(self) -> Plan:
        """The plan that has its scene."""


def missing_videos(store: RunStore, which: str) -> list[Outcome]:
    """The trials that get a video under `--videos WHICH`, and still lack it or their clips for the dataset."""
    config = RunConfig.from_stored(store.header().args)
    causes = None
    if which == "sample":
        causes = {trial_id: failure_cause(record) for trial_id, record in store.failures()}
    chosen = videos.choose(store.outcomes(), which, causes)
    return [trial for trial in chosen if not _is_drawn(trial, store.folder, config)]


def draw_videos(plan: Plan, store: RunStore, trials: list[Outcome], pool: Pool, bar: ProgressBar) -> None:
    """Draw the videos of these scored trials into the run folder. If a worker fails, warn and leave the rest."""
    if trials:
        draw_requests([TrialVideo(plan, store, trial) for trial in sorted(trials)], pool, bar)


def draw_requests(requests: Sequence[PlannedVideo], pool: Pool, bar: ProgressBar) -> None:
    """Draw one or more videos, which may belong to several runs. If a worker fails, warn and leave the rest."""
    try:
        Drawing(pool, requests[0].plan.config, bar).run(requests)
    except DrawingError as error:
        logger.warning("The videos were not all drawn. For a run, resume draws the rest. %s", error.reason)


def _is_drawn(trial: Outcome, run_folder: Path, config: RunConfig) -> bool:
    video = run_folder / videos.relative_path(trial.episode_index, trial.policy_seed)
    if not video.is_file():
        return False
    if not config.saves_clips:
        return True

    # Only the task knows its cameras, so the folder of the trial's clips stands for them.
    any_clip = run_folder / videos.preview_clip_path(trial.episode_index, trial.policy_seed, "any", config.video_height)
    return any_clip.parent.is_dir()


@dataclass(frozen=True, eq=False)
class TrialVideo:
    """The request for a trial's video, with its views and clips."""

    plan: Plan
    store: RunStore
    trial: Outcome

    def load_order(self) -> Draw:
        job = self.plan.job(self.trial.id)
        states, actions = self.store.rollout(self.trial.id)
        (rollout,) = self.store.rollouts(trial_id=self.trial.id)
        return Draw(job, states, actions, rollout.record)

    def files(self, report: Report) -> dict[Path, bytes]:
        files = trial_files(report, self.plan.config, self.trial.episode_index, self.trial.policy_seed)
        return {self.store.folder / name: content for name, content in files.items()}


def trial_files(report: Report, config: RunConfig, episode_index: int, policy_seed: int) -> dict[str, bytes]:
    """A trial's videos and clips by their paths in the run folder, in the order in which they are to be written."""
    files = {}
    for camera, clip in report.clips.items():
        files[videos.preview_clip_path(episode_index, policy_seed, camera, config.video_height)] = clip
    for view, video in report.videos.items():
        if view != ALL_VIEWS:
            files[videos.view_path(episode_index, policy_seed, config.policy_seed, view)] = video
    if ALL_VIEWS in report.videos:  # It comes last, as it marks the trial as drawn.
        files[videos.relative_path(episode_index, policy_seed)] = report.videos[ALL_VIEWS]
    return files
