"""The frames of a trial's video: the front and the wrist camera, side by side."""

from collections.abc import Iterator

import numpy as np

from robotrial.worlds.blocks.cameras.renderer import Renderer
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

_FRAMES_PER_DRAW = 32
_STILL = 2e-4
"""In metres and radians: less motion than this is no reason to draw again."""


class Film:
    """Without a `height`, the CPU draws small and skips steps, so that a video takes seconds."""

    def __init__(self, height: int | None) -> None:
        height, self._stride = (height or 360, 1) if height or best_device().is_cuda else (180, 3)
        self._renderer = Renderer((2 * round(height * 8 / 9), height + height % 2))

    def frames(self, episode: BlocksEpisode, states: np.ndarray) -> Iterator[np.ndarray]:
        """One per state. A state that is not drawn repeats the frame before it."""
        poses, last = states[:, 7:], len(states) - 1
        drawn = [0]
        for step in sorted({*range(0, last, self._stride), last}):
            if np.abs(poses[step] - poses[drawn[-1]]).max() > _STILL:
                drawn.append(step)
        repeats = np.diff([*drawn, len(states)])
        for start in range(0, len(drawn), _FRAMES_PER_DRAW):
            batch = slice(start, start + _FRAMES_PER_DRAW)
            views = self._renderer.draw([episode] * len(drawn[batch]), states[drawn[batch]])
            pictures = np.concatenate([view["rgb"] for view in views.values()], axis=2)
            for picture, count in zip(pictures, repeats[batch], strict=True):
                yield from [picture] * count
