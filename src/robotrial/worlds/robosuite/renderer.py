"""Drawing a scene with MuJoCo's OpenGL renderer."""

import re
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import mujoco
import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.hashing import digest

_MAX_GEOMS = 10_000
_SITE = re.compile(r"<site [^>]*/>\s*")

_renderers: WeakValueDictionary[str, "Renderer"] = WeakValueDictionary()


class Renderer:
    """Draws the scene of one XML, for any number of environments.

    Its meshes and textures are loaded for the first image, and freed when its last user has released it.
    """

    def __init__(self, xml: str) -> None:
        self._xml = xml
        self._users = 0
        self._context: Any = None
        self._scene: Any = None

    def retain(self) -> None:
        """Count a new user."""
        self._users += 1

    def release(self) -> None:
        """Count a user as gone."""
        self._users -= 1
        if self._users == 0:
            self._free()

    def draw(
        self, model: mujoco.MjModel, data: mujoco.MjData, options: mujoco.MjvOption, camera: str, size: tuple[int, int]
    ) -> np.ndarray:
        """(height, width, 3) uint8: the upright RGB image of a camera. `size` is the width and the height."""
        width, height = size
        self._select_buffer(width, height)

        view = mujoco.MjvCamera()
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = model.camera(camera).id
        mujoco.mjv_updateScene(model, data, options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene)

        viewport = mujoco.MjrRect(0, 0, width, height)
        image = np.empty((height, width, 3), dtype=np.uint8)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image[::-1]  # OpenGL's first row is the bottom one.

    def _select_buffer(self, width: int, height: int) -> None:
        """Select an offscreen buffer that can hold an image of this size."""
        _opengl_context().make_current()
        if self._context is None:
            textured = compile_xml(self._xml)
            self._scene = mujoco.MjvScene(textured, maxgeom=_MAX_GEOMS)
            self._context = mujoco.MjrContext(textured, mujoco.mjtFontScale.mjFONTSCALE_150)

        context = self._context
        if width > context.offWidth or height > context.offHeight:
            mujoco.mjr_resizeOffscreen(max(width, context.offWidth), max(height, context.offHeight), context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)

    def _free(self) -> None:
        if self._context is not None:
            _opengl_context().make_current()
            self._context.free()
            self._context = None
            self._scene = None


def compile_xml(xml: str) -> mujoco.MjModel:
    """The model of `xml`. `MjModel.from_xml_string` would keep a second copy of all its assets, for saving it."""
    return mujoco.MjSpec.from_string(xml).compile()


def renderer_of(xml: str, model: mujoco.MjModel) -> Renderer:
    """A renderer for the scene of `xml`, whose compiled `model` need have no textures.

    Scenes that differ only in their sites, as the tasks of some LIBERO suites do, get the same while it is in use.
    """
    key = digest([_SITE.sub("", xml), model.stat.extent])  # The extent scales the fog, the shadows and the planes.
    return _renderers.setdefault(key, Renderer(xml))


@cache
def _opengl_context() -> Any:
    """The process's only OpenGL context. With several, freeing one scene's buffers would free another's."""
    try:
        return mujoco.GLContext(64, 64)
    except Exception as error:
        raise InputError(
            f"MuJoCo cannot render ({describe(error)}). Install libosmesa6 and set MUJOCO_GL=osmesa, or mend EGL."
        ) from error
