"""Optional dependencies, and the command that installs each group."""

import json
from importlib.metadata import distribution
from importlib.util import find_spec

from robotrial.helpers.errors import InputError

MODULES = {
    "blocks": ("mujoco", "mujoco_warp", "warp", "pddl"),
    "goals": ("pddl",),
    "gr00t": ("zmq",),
    "gym": ("gymnasium",),
    "hdf5": ("h5py",),
    "lerobot": ("lerobot",),
    "plots": ("matplotlib",),
    "pusht": ("gym_pusht",),
    "ray": ("ray",),
    "view": ("starlette", "uvicorn"),
    "vlm": ("torch", "torchvision", "transformers"),
    "wandb": ("wandb", "matplotlib"),
}
"""The modules by which each extra of `pyproject.toml` is known to be installed."""


def require(extra: str) -> None:
    """Raise an `InputError` unless the extra is installed."""
    if not all(find_spec(module) for module in MODULES[extra]):
        raise InputError(f"This needs the {extra!r} extra. Install it with: {_install_command(extra)}")


def _install_command(extra: str) -> str:
    """robotrial is on no package index, so the command names the place that this copy came from."""
    origin = json.loads(distribution("robotrial").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return f"pip install '.[{extra}]' (in a clone of robotrial)"
    scheme = "git+" if "vcs_info" in origin else ""
    return f"pip install 'robotrial[{extra}] @ {scheme}{origin['url']}'"
