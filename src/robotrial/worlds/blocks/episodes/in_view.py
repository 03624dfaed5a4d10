"""Whether the front camera has blocks in its picture."""

from itertools import product

import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.workcell import Camera

IMAGE_MARGIN = 12
"""The least number of pixels between every block and the edge of the front camera's image."""
HIGHEST_IN_VIEW = 0.35
"""The front camera's picture reaches this high over nearly all of the table."""

_IMAGE_CENTRE = np.divide(workcell.IMAGE_SIZE, 2)
_BOUNDING_CORNERS = np.array(list(product((-0.71, 0.71), (-0.71, 0.71), (-0.5, 0.5))))
"""The corners (8, 3) of a box that holds a cube of edge 1 at any yaw."""


def is_in_view(centres: np.ndarray, edge: float, camera: Camera) -> np.ndarray:
    """For the centres (n, 3) of upright cubes, whether the camera sees all of each at any yaw, with a margin."""
    corners = centres[:, None] + edge * _BOUNDING_CORNERS
    from_image_centre = np.abs(camera.project(corners) - _IMAGE_CENTRE)
    return (from_image_centre <= _IMAGE_CENTRE - IMAGE_MARGIN).all(axis=(1, 2))


def is_too_high_to_see(centres: np.ndarray, edge: float) -> np.ndarray:
    """For the centres (..., 3) of cubes, whether each reaches so high that the front camera need not see it."""
    return centres[..., 2] + edge / 2 > HIGHEST_IN_VIEW
