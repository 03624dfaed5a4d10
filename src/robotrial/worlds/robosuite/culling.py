"""Planning a picture so that no mesh is drawn where it cannot be seen. The pixels stay the same.

MuJoCo's renderer draws every geom, and all of them once more if one is a mirror, as LIBERO's stove is. A scene has
300,000 triangles or more, and their number decides how long a picture takes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import mujoco
import numpy as np

_MARGIN_PIXELS = 2
"""It covers the rounding of the renderer's single precision."""
_OPAQUE_ALPHA = 0.995
_CORNERS = np.array([[-1, -1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, 1]])
"""Those of the top of a box whose half sizes are 1."""
_MESH = int(mujoco.mjtGeom.mjGEOM_MESH)
_BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
_PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)


class Window(NamedTuple):
    """A part of a picture in pixels, counted from the bottom left. The right and the top are just outside it."""

    left: int
    bottom: int
    right: int
    top: int


@dataclass(frozen=True)
class Pass:
    """One call of the renderer, which gives the final pixels of a window unless a later pass does."""

    window: Window
    hidden: np.ndarray
    """The ids of the geoms that are left out."""
    reflects: bool = True


def plan_passes(model: Any, data: Any, scene: Any, camera: int, size: tuple[int, int]) -> list[Pass]:
    """The passes that draw a camera's picture of this width and height. `scene` holds all that is to be shown."""
    whole = Window(0, 0, *size)
    mirror = _find_mirror(scene)
    is_plain_camera = not (scene.camera[0].orthographic or model.cam_sensorsize[camera].any())
    has_shadows = (model.light_castshadow & model.light_active).any()
    if has_shadows or not is_plain_camera or (mirror is not None and mirror.type == _PLANE):
        return [Pass(whole, hidden=np.zeros(0, dtype=int))]

    view = _View(data.cam_xpos[camera], data.cam_xmat[camera].reshape(3, 3), model.cam_fovy[camera], size)
    meshes = _Meshes(model, data)
    in_view = meshes.within(view.position, view.sides(whole))
    direct_pass = Pass(whole, meshes.ids[~in_view], reflects=False)
    if mirror is None:
        return [direct_pass]

    corners = mirror.pos + (_CORNERS * mirror.size) @ mirror.mat.T
    window = view.window_around(corners)
    if window is None:
        return [direct_pass]

    sides = view.sides(window)
    normal = mirror.mat[:, 2].astype(float)
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    mirrored_position = corners[0] + reflection @ (view.position - corners[0])
    in_mirror = meshes.within(mirrored_position, sides @ reflection) & meshes.within(corners[0], normal[None])
    in_window = in_mirror | meshes.within(view.position, sides)

    in_either = in_view | in_window
    faces_in_two_passes = meshes.faces[in_view].sum() + 2 * meshes.faces[in_window].sum()
    faces_in_one_pass = 2 * meshes.faces[in_either].sum()
    if faces_in_one_pass <= faces_in_two_passes:
        return [Pass(whole, meshes.ids[~in_either])]
    return [direct_pass, Pass(window, meshes.ids[~in_window])]


def _find_mirror(scene: Any) -> Any:
    """The geom whose top reflects the scene, or `None`. The renderer takes the first opaque box or plane that can."""
    for geom in scene.geoms[: scene.ngeom]:
        if geom.reflectance > 0 and geom.type in (_BOX, _PLANE) and geom.rgba[3] >= _OPAQUE_ALPHA:
            return geom
    return None


class _View:
    """A pinhole camera, which looks along its own -z."""

    def __init__(self, position: np.ndarray, orientation: np.ndarray, fovy_deg: float, size: tuple[int, int]) -> None:
        self.position = position
        self._orientation = orientation
        self._size = np.array(size)
        self._centre = self._size / 2
        self._focal_pixels = self._centre[1] / np.tan(np.radians(fovy_deg) / 2)

    def sides(self, window: Window) -> np.ndarray:
        """(4, 3): the inward normals of the planes through the camera that enclose what a window shows."""
        left, bottom = np.array([window.left, window.bottom]) - _MARGIN_PIXELS - self._centre
        right, top = np.array([window.right, window.top]) + _MARGIN_PIXELS - self._centre
        focal = self._focal_pixels
        normals = np.array([[focal, 0, left], [-focal, 0, -right], [0, focal, bottom], [0, -focal, -top]])
        return normals @ self._orientation.T

    def window_around(self, corners: np.ndarray) -> Window | None:
        """A window that holds all that is seen of the polygon with these corners. `None` if nothing is."""
        whole = Window(0, 0, *self._size.tolist())
        offsets = corners - self.position
        is_outside = offsets @ self.sides(whole).T < 0
        if is_outside.all(axis=0).any():
            return None

        local = offsets @ self._orientation
        depths = -local[:, 2:]
        if (depths <= 0).any():
            return whole

        pixels = self._centre + self._focal_pixels * local[:, :2] / depths
        low = np.clip(pixels.min(axis=0) - _MARGIN_PIXELS, 0, self._size - 1)
        high = np.clip(pixels.max(axis=0) + _MARGIN_PIXELS, 1, self._size)
        return Window(*np.floor(low).astype(int).tolist(), *np.ceil(high).astype(int).tolist())


class _Meshes:
    """The geoms of a model that are meshes, each in its bounding box."""

    def __init__(self, model: Any, data: Any) -> None:
        self.ids = np.flatnonzero(model.geom_type == _MESH)
        self.faces = model.mesh_facenum[model.geom_dataid[self.ids]]

        boxes = model.geom_aabb[self.ids]
        self._half_sizes = boxes[:, None, 3:]
        self._orientations = data.geom_xmat[self.ids].reshape(-1, 3, 3)
        self._centres = data.geom_xpos[self.ids] + np.einsum("gij,gj->gi", self._orientations, boxes[:, :3])

    def within(self, point: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """For each mesh, whether its box reaches the inner side of all of these planes through one point."""
        distances = (self._centres - point) @ normals.T
        reaches = (np.abs(normals @ self._orientations) * self._half_sizes).sum(axis=2)
        return ~(distances + reaches < 0).any(axis=1)
