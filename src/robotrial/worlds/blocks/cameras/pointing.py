"""Converting between places in the scene and pixels of the front camera, which is what commands point at."""

from dataclasses import replace

import numpy as np

from robotrial.core.commands import PIXEL_TOLERANCE
from robotrial.worlds.blocks import sizes
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.workcell import Camera, rotation

Pixel = tuple[float, float]
"""The column and the row, from the top left corner of an image of `workcell.IMAGE_SIZE`."""


class _PixelWithSpot(Pixel):
    """A pixel that knows its `table_spot`."""

    spot: np.ndarray


def pixel_of(episode: BlocksEpisode, position: np.ndarray) -> Pixel:
    """The pixel at which the episode's front camera sees a position in the base frame."""
    u, v = _front_camera(episode).project(position).tolist()
    return u, v


def aim_at(episode: BlocksEpisode, position: np.ndarray) -> Pixel:
    """As `pixel_of`, but the pixel's `table_spot` is the same to the bit however `--vary` has changed the camera.

    The way to a pixel and back rounds differently for each camera, and the oracle must move the same under all.
    """
    if episode.unvaried is None:
        return pixel_of(episode, position)
    with_own_camera = replace(episode, cameras=episode.unvaried.cameras)
    pixel = _PixelWithSpot(pixel_of(episode, position))
    pixel.spot = table_spot(with_own_camera, pixel_of(with_own_camera, position))
    return pixel


def block_at(episode: BlocksEpisode, positions: np.ndarray, pixel: Pixel, ignored: int | None = None) -> int | None:
    """The block that a pixel points at.

    Args:
        episode: The episode whose front camera and size of cubes apply.
        positions: (blocks, 3): the centres of the blocks.
        pixel: The pixel that is pointed at.
        ignored: A block that cannot be meant.

    Returns:
        The index of the block whose centre appears nearest. `None` if that is beyond the tolerance,
        which grows with large cubes.
    """
    distances = np.linalg.norm(_front_camera(episode).project(positions) - pixel, axis=1)
    if ignored is not None:
        distances[ignored] = np.inf

    tolerance = PIXEL_TOLERANCE * max(1.0, float(sizes.scale(episode.edge)))
    if distances.min() <= tolerance:
        return int(distances.argmin())
    return None


def table_spot(episode: BlocksEpisode, pixel: Pixel) -> np.ndarray:
    """The centre of a block that stands on the table's plane and appears at this pixel. NaN above the horizon."""
    if isinstance(pixel, _PixelWithSpot):
        return pixel.spot

    camera = _front_camera(episode)
    u, v = pixel
    fx, fy, cx, cy = camera.intrinsics
    ray = rotation(camera.quaternion).apply([(u - cx) / fx, (v - cy) / fy, 1])

    height_change = episode.table_top[2] + episode.edge / 2 - camera.position[2]
    meets_plane = height_change * ray[2] > 0
    if not meets_plane:
        return np.full(3, np.nan)
    return camera.position + ray * (height_change / ray[2])


def _front_camera(episode: BlocksEpisode) -> Camera:
    return episode.cameras[0]
