"""Keeping the OpenGL contexts of several MuJoCo environments in one process apart.

Gymnasium and dm_control give each environment a context, and assume that nobody else changes the current one. Once
somebody has, an environment that does not take its context back draws black or foreign frames, without an error.
"""

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium

_RENDERING_MODULE = "gymnasium.envs.mujoco.mujoco_rendering"
_DM_CONTROL_MODULE = "dm_control.mujoco.engine"


def use_own_context(env: Any) -> None:
    """Make the environment's context the current one, if it has any."""
    for viewers, mode in _offscreen_viewers(env):
        viewers[mode].make_context_current()
    for physics in _drawing_physics(env):
        context = physics.contexts.gl
        with context.make_current() as thread:  # This does nothing if dm_control believes that it still is.
            thread.call(context._platform_make_current)


def free_own_context(env: Any) -> None:
    """Free what the environment holds of OpenGL, and nothing of any other.

    Left to the garbage collector, the textures would be freed later, in whichever context is current then. Gymnasium
    would also shut down GLFW for the whole process.
    """
    for viewers, mode in list(_offscreen_viewers(env)):
        viewer = viewers.pop(mode)
        viewer.make_context_current()
        viewer.con.free()
        viewer.free()
    for physics in _drawing_physics(env):
        use_own_context(env)
        physics._free_rendering_contexts()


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


def _drawing_physics(env: Any) -> Iterator[Any]:
    """Each `Physics` of dm_control that has a live context. The environment holds it, or holds its holder."""
    engine = sys.modules.get(_DM_CONTROL_MODULE)
    if engine is None:
        return

    for value in vars(env.unwrapped).values():
        physics = getattr(value, "_physics", value)
        if isinstance(physics, engine.Physics) and physics._contexts and not physics._contexts.gl.terminated:
            yield physics
