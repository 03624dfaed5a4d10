"""Setting up OpenGL and SDL for a machine without a display. Simulators read these settings when they are imported."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from robotrial.helpers.errors import InputError
from robotrial.helpers.gpus import preferred_opengl_backend

_BACKEND = "MUJOCO_GL"
_NO_BACKEND = "disable"
"""With this value, MuJoCo and dm_control simulate without OpenGL, and raise an exception if asked to draw."""
_MAKE_CONTEXT = "import mujoco; context = mujoco.GLContext(8, 8); context.make_current(); context.free()"
_MAKE_CONTEXT_TIMEOUT_S = 120


def set_up_without_display() -> None:
    """Let any environment render if there is no display. With one, an environment may want to open a window on it."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    set_up_opengl()


def set_up_opengl() -> None:
    """Choose how MuJoCo and dm_control draw without a window, unless the user has."""
    can_draw = find_spec("mujoco") is not None and find_spec("OpenGL") is not None
    if sys.platform != "linux" or not can_draw or os.environ.get(_BACKEND):
        return
    candidates = (preferred_opengl_backend(), "osmesa", "egl")
    os.environ[_BACKEND] = next(filter(_works, candidates), _NO_BACKEND)


@contextmanager
def explaining_missing_opengl() -> Iterator[None]:
    """Turn a simulator's complaint that it has no backend to draw with into an `InputError` that names the mend."""
    try:
        yield
    except RuntimeError as error:
        is_about_backend = _BACKEND in str(error) or "OpenGL" in str(error)
        if not is_about_backend or os.environ.get(_BACKEND) != _NO_BACKEND:
            raise
        raise InputError(
            f"MuJoCo cannot draw: neither EGL nor OSMesa works here, or {_BACKEND} is {_NO_BACKEND}. Install OSMesa "
            "with: sudo apt-get install libosmesa6. A run with --obs-mode state --videos none asks for no pictures."
        ) from error


@cache
def _works(backend: str) -> bool:
    """Whether MuJoCo gets a context from a backend. Another process tries it, as a broken one stops MuJoCo's import."""
    command = [sys.executable, "-c", _MAKE_CONTEXT]
    variables = os.environ | {_BACKEND: backend}
    try:
        subprocess.run(command, env=variables, capture_output=True, timeout=_MAKE_CONTEXT_TIMEOUT_S, check=True)
    except subprocess.SubprocessError:
        return False
    return True
