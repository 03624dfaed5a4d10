"""Drawing the recorded states of a whole trial: as a video for people, and as the images that a policy sees."""

from collections.abc import Collection, Iterator

import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.renderer import Renderer
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.precision import as_recorded
from robotrial.worlds.blocks.physics.indices import RECORDED_QPOS

_FRAMES_PER_DRAW = 32
_GPU_HEIGHT_PX = 360
_CPU_HEIGHT_PX = 180
_CPU_STEPS_PER_FRAME = 3
_STILL_BELOW = 2e-4
"""In metres and radians: less motion than this is no reason to draw again."""


class VideoRenderer:
    """Draws the frames of a trial's video, with the front and the wrist camera side by side.

    Args:
        height: The height in pixels. Unset: 360 on a GPU. The CPU then draws smaller and skips steps,
            so that a video takes seconds.
    """

    def __init__(self, height: int | None) -> None:
        self._steps_per_frame = 1
        if not height and best_device().is_cuda:
            height = _GPU_HEIGHT_PX
        elif not height:
            height = _CPU_HEIGHT_PX
            self._steps_per_frame = _CPU_STEPS_PER_FRAME

        # Each camera's view is 16:9, and the video encoder needs even sizes.
        even_width = 2 * round(height * 8 / 9)
        even_height = height + height % 2
        self._renderer = Renderer((even_width, even_height))

    def frames(self, episode: BlocksEpisode, states: np.ndarray) -> Iterator[np.ndarray]:
        """One (height, width, 3) frame per state. A state that is not drawn repeats the frame before it."""
        steps = self._steps_to_draw(states)
        durations = np.diff([*steps, len(states)])
        for first in range(0, len(steps), _FRAMES_PER_DRAW):
            batch = slice(first, first + _FRAMES_PER_DRAW)
            batch_states = states[steps[batch]]
            views = self._renderer.draw([episode] * len(batch_states), batch_states)
            side_by_side = np.concatenate([view["rgb"] for view in views.values()], axis=2)
            for frame, duration in zip(side_by_side, durations[batch], strict=True):
                yield from [frame] * duration

    def _steps_to_draw(self, states: np.ndarray) -> list[int]:
        """The first step, and those of the regular ones and the last at which something has moved."""
        qpos = states[:, RECORDED_QPOS]
        last = len(states) - 1
        steps = [0]
        for step in (*range(0, last, self._steps_per_frame), last):
            motion = np.abs(qpos[step] - qpos[steps[-1]]).max()
            if motion > _STILL_BELOW:
                steps.append(step)
        return steps


class ObservationRenderer:
    """Draws every recorded state of a trial exactly as a policy that asked for images of this `size` saw it."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._renderer = Renderer(workcell.IMAGE_SIZE, batch_size=_FRAMES_PER_DRAW, resized=size)

    def images(
        self, episode: BlocksEpisode, states: np.ndarray, cameras: Collection[str]
    ) -> Iterator[dict[str, np.ndarray]]:
        """For each state, a (height, width, 3) image from each of the named cameras."""
        episode = as_recorded(episode)
        for first in range(0, len(states), _FRAMES_PER_DRAW):
            batch = states[first : first + _FRAMES_PER_DRAW]
            views = self._renderer.draw([episode] * len(batch), batch)
            for row in range(len(batch)):
                yield {camera: views[camera]["rgb"][row] for camera in cameras}
