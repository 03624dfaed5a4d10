"""Having the workers draw videos from the recorded states. A video that fails never costs a result."""

import logging
from collections import Counter
from typing import Any

from robotrial.core.trial import rollout_folder
from robotrial.datasets import layout
from robotrial.helpers.files import replacing
from robotrial.results import videos
from robotrial.results.store import Outcome, RunStore
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Died, Draw, Report
from robotrial.runner.plan import Plan
from robotrial.runner.pool import Pool
from robotrial.runner.progress import ProgressBar
from robotrial.runner.queue import TRIES
from robotrial.runner.watchdog import Watchdog

logger = logging.getLogger(__name__)


def missing_videos(store: RunStore, which: str) -> list[Outcome]:
    chosen = videos.choose(store.outcomes(), which)
    config = RunConfig.from_stored(store.header().args)
    return [
        item
        for item in chosen
        if not (store.folder / _path(item)).is_file()
        or (config.saves_clips and not (store.folder / _clip_path(config, item, "")).parent.is_dir())
    ]


def draw_videos(plan: Plan, store: RunStore, trials: list[Outcome], pool: Pool, bar: ProgressBar) -> None:
    waiting = sorted(trials, reverse=True)
    if not waiting:
        return
    bar.begin("Videos", 0, len(waiting))
    pool.fill()
    drawing: dict[int, Outcome] = {}
    watchdog, deaths, begun = Watchdog(pool, plan.config), Counter[Outcome | int](), dict[Outcome, dict[str, Any]]()
    records = store.records()  # In the order of the ids, in which the videos are drawn.
    while waiting or drawing:
        for number in sorted(pool.waiting)[: len(waiting)]:
            drawing[number] = item = waiting.pop()
            if item not in begun:
                begun[item] = next(
                    one for one in records if (one["episode_index"], one["policy_seed"]) == plan.key(item.id)
                )
            pool.send(number, Draw(plan.job(item.id), *store.rollout(item.id), begun[item]))
        for number, message in watchdog.receive():
            if isinstance(message, Died) and message.killed:
                deaths[blamed := drawing.pop(number, number)] += 1  # The video, or else the worker's start.
                if deaths[blamed] < TRIES:
                    logger.warning("Starting a worker for the videos again: %s", message.reason)
                    waiting += [blamed] if isinstance(blamed, Outcome) else []
                    pool.fill()
                    continue
            if not isinstance(message, Report) or message.failure is not None:
                cause = message.reason if isinstance(message, Died) else getattr(message, "failure", message)
                logger.warning("The videos were not all drawn; resume draws the rest. %s", cause)
                return
            if number in drawing:
                item = drawing.pop(number)
                del begun[item]
                own = rollout_folder(item.episode_index, item.policy_seed, plan.config.policy_seed)
                for camera, clip in message.clips.items():
                    with replacing(store.folder / _clip_path(plan.config, item, camera), binary=True) as file:
                        file.write(clip)
                # The video with all views comes last, as it marks the trial as drawn.
                for view, video in sorted(message.videos.items(), reverse=True):
                    with replacing(store.folder / (f"{own}/{view}.mp4" if view else _path(item)), binary=True) as file:
                        file.write(video)
                bar.advance(1)


def _path(outcome: Outcome) -> str:
    return videos.relative_path(outcome.episode_index, outcome.policy_seed)


def _clip_path(config: RunConfig, outcome: Outcome, camera: str) -> str:
    look = layout.preview_look(config.video_height)
    return f"{layout.RENDERS}/{layout.clip_path(look, outcome.episode_index, outcome.policy_seed, camera)}"
