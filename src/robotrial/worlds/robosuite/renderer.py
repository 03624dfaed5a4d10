"""Drawing a scene with MuJoCo's OpenGL renderer."""

import atexit
import re
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

import mujoco
import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.look import Look, Texture

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.pixel_buffer import PixelBuffer

_MAX_GEOMS = 10_000
_ALL_GEOMS = mujoco.mjtCatBit.mjCAT_ALL
_SITE = re.compile(r"<site [^>]*/>\s*")

_renderers: WeakValueDictionary[str, "Renderer"] = WeakValueDictionary()


class View(NamedTuple):
    """A scene as one of its cameras sees it."""

    model: mujoco.MjModel
    data: mujoco.MjData
    options: mujoco.MjvOption
    camera: str
    size: tuple[int, int]
    """The image's width and height."""
    look: Look


class Renderer:
    """Draws the scene of one XML, for any number of environments.

    Its meshes and textures are loaded for the first image, and freed when its last user has released it.
    """

    def __init__(self, xml: str) -> None:
        self._xml = xml
        self._users = 0
        self._context: Any = None
        self._scene: Any = None
        self._spare_buffers: dict[tuple[int, int], list[PixelBuffer]] = defaultdict(list)

    def retain(self) -> None:
        """Count a new user."""
        self._users += 1

    def release(self) -> None:
        """Count a user as gone."""
        self._users -= 1
        if self._users == 0:
            self._free()

    def draw(self, view: View) -> np.ndarray:
        """(height, width, 3) uint8: the upright RGB image of a view."""
        viewport = self._render(view)
        image = np.empty((viewport.height, viewport.width, 3), dtype=np.uint8)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image[::-1]  # OpenGL's first row is the bottom one.

    def begin(self, view: View) -> "PixelBuffer":
        """Have a view drawn, and do not wait for it. The buffer must be passed to `finish` or to `abandon`."""
        from robotrial.worlds.robosuite.pixel_buffer import PixelBuffer  # Its import needs an OpenGL library.

        self._render(view)
        spare_buffers = self._spare_buffers[view.size]
        buffer = spare_buffers.pop() if spare_buffers else PixelBuffer(view.size)
        buffer.fill(self._context)
        return buffer

    def finish(self, buffer: "PixelBuffer") -> np.ndarray:
        """The image that `draw` would have given in the place of `begin`."""
        _opengl_context().make_current()
        image = buffer.read()
        self.abandon(buffer)
        return image[::-1]

    def abandon(self, buffer: "PixelBuffer") -> None:
        """Take back a buffer whose image is not wanted."""
        self._spare_buffers[buffer.size].append(buffer)

    def _render(self, view: View) -> mujoco.MjrRect:
        """Send a view's scene to the offscreen buffer. Returns the part of that which is to hold its image."""
        self._select_buffer(*view.size)

        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = view.model.camera(view.camera).id
        with view.look.posed(view.model, view.data, camera.fixedcamid):
            mujoco.mjv_updateScene(view.model, view.data, view.options, None, camera, _ALL_GEOMS, self._scene)
        view.look.relight(self._scene)

        viewport = mujoco.MjrRect(0, 0, *view.size)
        with self._textured_with(view.look.textures):
            mujoco.mjr_render(viewport, self._scene, self._context)
        return viewport

    def _textured_with(self, textures: tuple[Texture, ...]) -> AbstractContextManager[None]:
        """A context in which these textures take the place of the model's."""
        if not textures:
            return nullcontext()
        from robotrial.worlds.robosuite.textures import textures_in_place  # Its import needs an OpenGL library.

        return textures_in_place(textures, self._context)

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
            for buffer in chain.from_iterable(self._spare_buffers.values()):
                buffer.free()
            self._spare_buffers.clear()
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
        context = mujoco.GLContext(64, 64)
    except Exception as error:
        raise InputError(
            f"MuJoCo cannot render ({describe(error)}). Install libosmesa6 and set MUJOCO_GL=osmesa, or mend EGL."
        ) from error
    atexit.register(_opengl_context.cache_clear)  # Else it would be freed when OpenGL's modules are already gone.
    return context
