"""Programs whose pins conflict with ours run in environments of their own."""

import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
TESTS = ROOT / "tests"
OSMESA = {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"}
"""The variables for drawing on the CPU. MuJoCo refuses to import if the two disagree."""


@cache
def python_of(name):
    """Return the interpreter of an environment under requirements/, which is built on first use."""
    built = subprocess.run([sys.executable, ROOT / "dev", "env", name], stdout=subprocess.PIPE, text=True, check=True)
    return Path(built.stdout.strip()) / "bin/python"
