"""Where in a camera's picture each geom may appear, and where a flat face is sure to be hit unless it is hidden.

Each geom is taken as its bounding box. The ray tracer rounds, so the box is grown by a margin for where a ray may hit
it, and shrunk by that margin for where a ray must. All results are linear functions of a pixel, given as the factors
of (column, row, 1). The nearness of a point is one over its depth, which on a plane is such a function too.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.scene import DRAWN_GROUP

_ROUNDING = 4e-6
"""A bound on the relative error of the ray tracer's float32, and on the gap below which it calls two hits a tie."""
_OTHER_AXES = np.array([(1, 2), (0, 2), (0, 1)])


@dataclass(frozen=True)
class Faces:
    """The faces of the geoms' bounding boxes that are turned to a camera. A region is where all functions are positive.

    Attributes:
        outline: (faces, 4, 3): the region outside which no ray hits the geom through this face.
        core: (faces, 10, 3): the region in which every ray hits this face. It is empty unless that has one colour.
        most_nearness: (faces, 3): no hit in the outline is nearer than this.
        least_nearness: (faces, 3): no hit in the core is farther than this.
    """

    outline: np.ndarray
    core: np.ndarray
    most_nearness: np.ndarray
    least_nearness: np.ndarray


_EVERYWHERE = np.array([0.0, 0.0, 1.0])
_NO_FACES = Faces(np.empty((0, 4, 3)), np.empty((0, 10, 3)), np.empty((0, 3)), np.empty((0, 3)))


def faces_in_view(
    model: mujoco.MjModel, data: mujoco.MjData, camera: int, size: tuple[int, int], depths: tuple[float, float]
) -> Faces:
    """The faces that a camera may see. There are none, so no pixel is sure, if it is inside a box or a pose is NaN.

    Args:
        model: The drawn model.
        data: Its poses.
        camera: The camera's id in the model.
        size: The width and height of the picture.
        depths: Those of the near and the far plane, between which the camera sees.
    """
    near, far = depths
    is_drawn = model.geom_group == DRAWN_GROUP
    is_box = model.geom_type[is_drawn] == mujoco.mjtGeom.mjGEOM_BOX
    has_flat_faces = is_box & (model.geom_matid[is_drawn] < 0)
    half_size = np.where(is_box[:, None], model.geom_size[is_drawn], model.geom_aabb[is_drawn, 3:])

    # From here on, the camera is described in each geom's own frame.
    to_geom = data.geom_xmat[is_drawn].reshape(-1, 3, 3).swapaxes(1, 2)
    offset = data.cam_xpos[camera] - data.geom_xpos[is_drawn]
    origin = np.einsum("gij,gj->gi", to_geom, offset)
    camera_axes = to_geom @ data.cam_xmat[camera].reshape(3, 3)
    direction = camera_axes @ _ray_direction(model.cam_intrinsic[camera], size)

    margin = _margin(data.cam_xpos[camera], origin, half_size)
    grown = half_size + margin
    shrunk = half_size - margin

    backwards = camera_axes[..., 2]
    most_depth = (origin * backwards + grown * np.abs(backwards)).sum(axis=1)
    is_behind = most_depth < near
    is_turned_to_camera = np.abs(origin) > grown
    is_outside = is_turned_to_camera.any(axis=1)
    if not (is_outside | is_behind).all():
        return _NO_FACES

    geoms, axes = np.nonzero(is_turned_to_camera & ~is_behind[:, None])
    approach = -np.sign(origin[geoms, axes, None]) * direction[geoms, axes]
    height = np.abs(origin[geoms, axes, None])
    most_nearness = approach / (height - grown[geoms, axes, None])
    least_nearness = approach / (height - shrunk[geoms, axes, None])

    along_face = (geoms[:, None], _OTHER_AXES[axes])
    rays = (origin[along_face], direction[along_face])
    between_planes = np.stack([_EVERYWHERE / near - most_nearness, least_nearness - _EVERYWHERE / far], axis=1)
    core_parts = [
        _rectangle(*rays, most_nearness, shrunk[along_face]),
        _rectangle(*rays, least_nearness, shrunk[along_face]),
        between_planes,
    ]
    core = np.concatenate(core_parts, axis=1)
    core[~has_flat_faces[geoms]] = -_EVERYWHERE

    outline = _rectangle(*rays, most_nearness, grown[along_face])
    faces = Faces(outline, core, most_nearness, least_nearness)
    return _with_background(faces, kept=_may_be_in_picture(outline, size))


def _may_be_in_picture(regions: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """For each region, whether each of its functions is positive in some corner of the picture."""
    width, height = size
    corners = np.array([(0, 0, 1), (width, 0, 1), (0, height, 1), (width, height, 1)])
    return (regions @ corners.T > 0).any(axis=2).all(axis=1)


def _with_background(faces: Faces, kept: np.ndarray) -> Faces:
    """The kept faces and one more, which fills the picture from infinitely far away."""
    no_nearness = np.zeros((1, 3))
    return Faces(
        outline=np.concatenate([faces.outline[kept], np.tile(_EVERYWHERE, (1, 4, 1))]),
        core=np.concatenate([faces.core[kept], np.tile(_EVERYWHERE, (1, 10, 1))]),
        most_nearness=np.concatenate([faces.most_nearness[kept], no_nearness]),
        least_nearness=np.concatenate([faces.least_nearness[kept], no_nearness]),
    )


def _ray_direction(intrinsics: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(3, 3): the x, y and z of a pixel's ray in the camera's frame, at a depth of 1."""
    fx, fy, left, up = intrinsics
    width, height = size
    pixel_size = min(np.divide(workcell.IMAGE_SIZE, size))  # A picture of another shape is cut out of the sensor.
    first_x = left - pixel_size * (width - 1) / 2
    first_y = pixel_size * (height - 1) / 2 - up
    return np.array([(pixel_size / fx, 0, first_x / fx), (0, -pixel_size / fy, first_y / fy), (0, 0, -1)])


def _margin(camera_position: np.ndarray, origin: np.ndarray, half_size: np.ndarray) -> np.ndarray:
    """(geoms, 1): how far in metres the ray tracer's rounding can move each geom's surface."""
    distance = np.linalg.norm(origin, axis=1)
    largest_length = 1 + np.linalg.norm(camera_position) + distance + half_size.sum(axis=1)
    # Round surfaces, and the spheres that bound a box, are found by subtracting squares of the distance.
    cancellation = distance**2 / half_size.min(axis=1)
    return _ROUNDING * (largest_length + cancellation)[:, None]


def _rectangle(origin: np.ndarray, direction: np.ndarray, nearness: np.ndarray, half_size: np.ndarray) -> np.ndarray:
    """(faces, 4, 3): the region whose rays cross the plane of this nearness within a rectangle.

    `origin`, `direction` and `half_size` are given along the rectangle's two axes.
    """
    # Both are multiplied by the nearness, which makes them linear.
    crossing = origin[..., None] * nearness[:, None] + direction
    limit = half_size[..., None] * nearness[:, None]
    return np.concatenate([limit - crossing, limit + crossing], axis=1)
