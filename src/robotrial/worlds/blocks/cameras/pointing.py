"""Between places in the scene and pixels of the front camera."""

import numpy as np

from robotrial.core.commands import PIXEL_TOLERANCE
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.workcell import rotation

Pixel = tuple[float, float]


def pixel_of(episode: BlocksEpisode, position: np.ndarray) -> Pixel:
    u, v = episode.cameras[0].project(position).tolist()
    return u, v


def block_at(episode: BlocksEpisode, positions: np.ndarray, pixel: Pixel, ignored: int | None = None) -> int | None:
    """The block whose centre appears nearest, if that is within the tolerance, which grows with large cubes."""
    distances = np.linalg.norm(episode.cameras[0].project(positions) - pixel, axis=1)
    if ignored is not None:
        distances[ignored] = np.inf
    tolerance = PIXEL_TOLERANCE * max(1.0, float(sizes.scale(episode.edge)))
    return int(distances.argmin()) if distances.min() <= tolerance else None


def table_spot(episode: BlocksEpisode, pixel: Pixel) -> np.ndarray:
    """The centre of a block that stands on the table's plane and appears there. NaN above the horizon."""
    camera = episode.cameras[0]
    fx, fy, cx, cy = camera.intrinsics
    ray = rotation(camera.quaternion).apply([(pixel[0] - cx) / fx, (pixel[1] - cy) / fy, 1])
    drop = episode.table_top[2] + episode.edge / 2 - camera.position[2]
    return camera.position + ray * (drop / ray[2] if drop * ray[2] > 0 else np.nan)
