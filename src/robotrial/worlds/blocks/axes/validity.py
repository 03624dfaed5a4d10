"""Whether a varied scene is still a fair test. Each check raises `InvalidSceneError` with the reason if it is not.

A check holds against a variation only what the scene did not have before, as a captured start may be in any state.
"""

from itertools import product

import numpy as np

from robotrial.core.variation import InvalidSceneError
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def check_view(before: BlocksEpisode, after: BlocksEpisode) -> None:
    """Each corner of a goal's block that was in the front camera's picture must still be in it."""
    is_lost = _corners_in_view(before) & ~_corners_in_view(after)
    for block in before.goal.blocks:
        if is_lost[block].any():
            raise InvalidSceneError(f"{before.blocks[block].name} would leave the front camera's picture.")


def _corners_in_view(episode: BlocksEpisode) -> np.ndarray:
    """(blocks, 8): whether each corner of each block is in the front camera's picture."""
    positions = np.array([block.position for block in episode.blocks])
    axes = workcell.rotation(np.array([block.quaternion for block in episode.blocks])).as_matrix()
    corners = positions[:, None] + episode.edge * _CORNERS @ axes.swapaxes(1, 2)

    camera = episode.cameras[0]
    forward = workcell.rotation(camera.quaternion).apply((0, 0, 1))
    is_ahead = (corners - camera.position) @ forward > 0
    pixels = camera.project(corners)
    return is_ahead & ((pixels >= 0) & (pixels <= workcell.IMAGE_SIZE)).all(axis=-1)
