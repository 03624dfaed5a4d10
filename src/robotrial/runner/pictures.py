"""Drawing a recorded trial as its policy saw it: the varied scene, through the axes of images."""

from collections.abc import Generator, Iterator

import numpy as np

from robotrial.core.capabilities import DrawsVideos, HasCameras
from robotrial.core.task import Task
from robotrial.helpers import video
from robotrial.runner.benchmarks.joined import own_job
from robotrial.runner.messages import Draw, DrawCameras, Report
from robotrial.runner.varying import with_variation
from robotrial.runner.watchdog import Heartbeat
from robotrial.variations.drawing import draw_variation
from robotrial.variations.pictures import SeenImages


def draw_trial(order: Draw, task: Task, heartbeat: Heartbeat) -> Generator[Report, None, None]:
    """Draw a trial's videos, which the last report has. A streamed one has a report for each fragment before."""
    if not isinstance(task, DrawsVideos):
        yield Report()
        return

    cameras = task.drawn_cameras() if task.config.saves_clips else ()
    clips = video.Clips(cameras, task.control_hz)
    views = video.Views(task.views, task.control_hz)
    stream = video.StreamEncoder(task.control_hz) if order.is_streamed else None

    # Each frame passes through all of these steps before the next is drawn.
    frames = frames_as_seen(order, task)
    frames = heartbeat.along(frames)
    frames = clips.tap(frames)
    for frame in task.annotate(frames, order.record):
        views.add(frame)
        if stream is None:
            continue
        stream.add(frame)
        fragment = stream.take()
        if fragment:
            yield Report(fragment=fragment, is_unfinished=True)

    videos = views.finish()
    last_fragment = b""
    if stream is not None and videos:
        stream.finish()
        last_fragment = stream.take()
    yield Report(videos=videos, clips=clips.finish(), fragment=last_fragment)


def frames_as_seen(order: Draw, task: Task) -> Iterator[np.ndarray]:
    """The frames of a trial's video, without captions."""
    painter = DrawsVideos.of(task)
    scene = own_job(with_variation(order.job, task)).scene
    frames = painter.draw_trial(scene, order.states, order.actions)
    if not order.job.vary:
        return frames

    cameras = painter.cameras_in_frame(scene)
    return SeenImages(order.job.vary, order.record, task, cameras).side_by_side(frames, cameras)


def images_as_seen(order: DrawCameras, task: Task) -> Iterator[dict[str, np.ndarray]]:
    """For each recorded state, the images that a policy would get, by camera."""
    variation = order.variation
    if variation is None:
        return HasCameras.of(task).film(order.episode, order.states, order.sizes)

    scene = order.episode
    if not variation.is_in_episode:
        scene = draw_variation(variation.settings, scene, task).scene
    images = HasCameras.of(task).film(scene, order.states, order.sizes)
    return SeenImages(variation.settings, variation.record, task, variation.cameras).by_camera(images)
