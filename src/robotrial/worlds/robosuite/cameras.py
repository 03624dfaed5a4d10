"""Rendering on demand. robosuite's own renderer draws at every step, and setting it up disturbs the physics."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

import mujoco
import numpy as np

from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.worlds.robosuite.families import Family

_SOFTWARE_STRIDE = 4
"""Without a GPU, a video shows every fourth step."""


@cache
def _gl() -> Any:
    """One for the process. With several, freeing one scene's buffers would free another's."""
    try:
        return mujoco.GLContext(64, 64)
    except Exception as error:
        raise InputError(
            f"MuJoCo cannot render ({describe(error)}). Install libosmesa6 and set MUJOCO_GL=osmesa, or mend EGL."
        ) from error


class Cameras:
    def __init__(self, env: Any) -> None:
        self._env, self._model, self._data = env, env.sim.model._model, env.sim.data._data
        self._context: Any = None
        self._scene: Any = None
        self._options = mujoco.MjvOption()
        self._options.geomgroup[:2] = env.render_collision_mesh, env.render_visual_mesh

    def render(self, name: str, width: int, height: int) -> np.ndarray:
        """An upright RGB image."""
        if name not in self._env.sim.model.camera_names:
            raise unknown("camera", name, self._env.sim.model.camera_names)
        self._prepare(width, height)
        camera, viewport = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, width, height)
        camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self._model.camera(name).id
        everything, image = mujoco.mjtCatBit.mjCAT_ALL, np.empty((height, width, 3), dtype=np.uint8)
        mujoco.mjv_updateScene(self._model, self._data, self._options, None, camera, everything, self._scene)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image[::-1]

    def _prepare(self, width: int, height: int) -> None:
        _gl().make_current()
        size = self._model.vis.global_
        if self._context is None or width > size.offwidth or height > size.offheight:
            self.close()
            size.offwidth, size.offheight = max(width, size.offwidth), max(height, size.offheight)
            self._scene = mujoco.MjvScene(self._model, maxgeom=10_000)
            self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def close(self) -> None:
        if self._context is not None:
            _gl().make_current()
            self._context.free()
            self._context = None


def film(env: Any, family: Family, states: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The views side by side, for each state. A view that the scene lacks is taken from its first camera."""
    cameras, known = Cameras(env), env.sim.model.camera_names
    names = [name if name in known else known[0] for name in family.views]
    stride = _SOFTWARE_STRIDE if os.environ.get("MUJOCO_GL") == "osmesa" else 1
    try:
        for step, state in enumerate(states):
            if step % stride == 0 or step == len(states) - 1:
                family.pose(env, state)
                frame = np.hstack([cameras.render(name, size, size) for name in names])
            yield frame
    finally:
        cameras.close()
