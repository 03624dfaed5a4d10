"""Drawing a recorded trial as its policy saw it: the varied scene, through the axes of images."""

from collections.abc import Iterator

import numpy as np

from robotrial.core.capabilities import DrawsVideos, HasCameras
from robotrial.core.task import Task
from robotrial.runner.benchmarks.joined import own_job
from robotrial.runner.messages import Draw, DrawCameras
from robotrial.runner.varying import with_variation
from robotrial.variations.drawing import draw_variation
from robotrial.variations.pictures import SeenImages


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
