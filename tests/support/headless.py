"""Running a program as on a server that has no display, and on which nobody has chosen how to render."""

import os
import subprocess

from support.environments import ROOT, python_of

_CHOICES = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM", "VK_ICD_FILENAMES", "VK_DRIVER_FILES")


def run_headless(environment, *arguments, **variables):
    """Run the Python of an environment under requirements/ to its end. It can import `examples`."""
    inherited = {name: value for name, value in os.environ.items() if name not in _CHOICES}
    return subprocess.run(
        [python_of(environment), *arguments],
        env=inherited | {"PYTHONPATH": str(ROOT)} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
