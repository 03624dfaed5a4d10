"""Rendering on demand. robosuite's own renderer draws at every step, and setting it up disturbs the physics."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cache
from typing import Any

import mujoco
import numpy as np

from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.worlds.robosuite.families import Family

IMAGE_SIZE = 256
"""The default width and height of a camera's image, in pixels."""
_MAX_GEOMS = 10_000
_SOFTWARE_STRIDE = 4
"""Without a GPU, a video shows every fourth step."""


class Cameras:
    """Renders the cameras of one robosuite environment. Its buffers are allocated for the first image."""

    def __init__(self, env: Any, as_observed: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        """`as_observed` gives the context in which the scene is read. Unset: it is drawn as it is now."""
        self._env = env
        self._as_observed = as_observed
        self._model = env.sim.model._model
        self._data = env.sim.data._data
        self._context: Any = None
        self._scene: Any = None

        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = env.render_collision_mesh
        self._options.geomgroup[1] = env.render_visual_mesh

    def render(self, name: str, width: int, height: int) -> np.ndarray:
        """(height, width, 3) uint8: the upright RGB image of the camera `name`."""
        if name not in self._env.sim.model.camera_names:
            raise unknown("camera", name, self._env.sim.model.camera_names)
        self._prepare_buffers(width, height)

        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = self._model.camera(name).id
        all_categories = mujoco.mjtCatBit.mjCAT_ALL
        with self._as_observed():
            mujoco.mjv_updateScene(self._model, self._data, self._options, None, camera, all_categories, self._scene)

        viewport = mujoco.MjrRect(0, 0, width, height)
        image = np.empty((height, width, 3), dtype=np.uint8)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image[::-1]  # OpenGL's first row is the bottom one.

    def close(self) -> None:
        """Free the buffers. A later `render` allocates them again."""
        if self._context is not None:
            _opengl_context().make_current()
            self._context.free()
            self._context = None

    def _prepare_buffers(self, width: int, height: int) -> None:
        """Select an offscreen buffer that can hold an image of this size."""
        _opengl_context().make_current()
        visual = self._model.vis.global_
        is_too_small = width > visual.offwidth or height > visual.offheight
        if self._context is None or is_too_small:
            self.close()
            visual.offwidth = max(width, visual.offwidth)
            visual.offheight = max(height, visual.offheight)
            self._scene = mujoco.MjvScene(self._model, maxgeom=_MAX_GEOMS)
            self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)


def camera_sizes(
    arguments: dict[str, Any], default_names: Sequence[str], size: tuple[int, int] | None
) -> dict[str, tuple[int, int]]:
    """The width and height of each camera that a policy sees.

    Args:
        arguments: Those of `robosuite.make`. `camera_names`, `camera_widths` and `camera_heights` are read.
        default_names: The cameras, if the arguments name none.
        size: A width and height for all cameras, in place of the arguments'.
    """
    names = np.ravel(arguments.get("camera_names", default_names)).tolist()
    widths = np.resize(arguments.get("camera_widths", IMAGE_SIZE), len(names))
    heights = np.resize(arguments.get("camera_heights", IMAGE_SIZE), len(names))
    if size:
        return dict.fromkeys(names, size)
    return {name: (int(width), int(height)) for name, width, height in zip(names, widths, heights, strict=True)}


def draw_views(env: Any, family: Family, states: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """For each state, a video frame with the family's views side by side, each `size` pixels square.

    A view that the model lacks is taken from its first camera.
    """
    known_cameras = env.sim.model.camera_names
    names = [name if name in known_cameras else known_cameras[0] for name in family.views]

    stride = 1
    if os.environ.get("MUJOCO_GL") == "osmesa":
        stride = _SOFTWARE_STRIDE

    last_step = len(states) - 1
    with closing(Cameras(env)) as cameras:
        for step, state in enumerate(states):
            if step % stride == 0 or step == last_step:
                family.pose(env, state)
                frame = np.hstack([cameras.render(name, size, size) for name in names])
            yield frame  # A step that is not rendered repeats the last frame.


@cache
def _opengl_context() -> Any:
    """The process's only OpenGL context. With several, freeing one environment's buffers would free another's."""
    try:
        return mujoco.GLContext(64, 64)
    except Exception as error:
        raise InputError(
            f"MuJoCo cannot render ({describe(error)}). Install libosmesa6 and set MUJOCO_GL=osmesa, or mend EGL."
        ) from error
