"""Keeping the OpenGL contexts of several MuJoCo environments in one process apart.

Gymnasium gives each environment a context, and assumes that it stays the current one. Once another environment has
been closed, an environment that does not take its context back draws black frames, without an error.
"""

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium

_RENDERING_MODULE = "gymnasium.envs.mujoco.mujoco_rendering"


def use_own_context(env: Any) -> None:
    """Make the environment's context the current one, if it has any."""
    for viewers, mode in _offscreen_viewers(env):
        viewers[mode].make_context_current()


def free_own_context(env: Any) -> None:
    """Free what the environment holds of OpenGL, and nothing of any other.

    Left to Gymnasium, the textures would be freed later, in whichever context is current then. It would also shut down
    GLFW for the whole process.
    """
    for viewers, mode in list(_offscreen_viewers(env)):
        viewer = viewers.pop(mode)
        viewer.make_context_current()
        viewer.con.free()
        viewer.free()


def _offscreen_viewers(env: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Each viewer without a window, as its renderer's table of viewers and its key there.

    An environment may also hold the one that simulates for it, as the mazes of Gymnasium-Robotics do.
    """
    rendering = sys.modules.get(_RENDERING_MODULE)
    if rendering is None:
        return

    held = [value for value in vars(env.unwrapped).values() if isinstance(value, gymnasium.Env)]
    for owner in (env, *held):
        renderer = getattr(owner.unwrapped, "mujoco_renderer", None)
        viewers = getattr(renderer, "_viewers", {})
        for mode, viewer in viewers.items():
            if isinstance(viewer, rendering.OffScreenViewer):
                yield viewers, mode
