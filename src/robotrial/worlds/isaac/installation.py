"""Refusing an Isaac Lab that is too old."""

from importlib.metadata import version

from robotrial.helpers.errors import InputError
from robotrial.worlds.gym.versions import is_older

_ISAAC_MODULES = {"isaaclab", "isaaclab_tasks", "isaacsim", "omni", "carb", "pxr"}


def require_isaac_lab() -> None:
    """Raise `InputError` if an Isaac Lab before 3.0 is installed."""
    # A clone of Isaac Lab 2.3 gives its package the version 0.47, and its wheel 2.3.
    if is_older("isaaclab", (3, 0)):
        raise InputError(
            f"robotrial runs the tasks of Isaac Lab 3.0 and newer, and the installed isaaclab {version('isaaclab')} "
            "is older."
        )


def is_isaac_import_error(error: BaseException | None) -> bool:
    """Whether `error` says that a module of Isaac Lab or Isaac Sim could not be imported."""
    if not isinstance(error, ImportError):
        return False
    top_level_module = str(error.name).partition(".")[0]
    return top_level_module in _ISAAC_MODULES
