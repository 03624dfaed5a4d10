"""The versions of Gymnasium and Isaac Lab that robotrial runs on."""

import re
from importlib.metadata import PackageNotFoundError, version

from robotrial.helpers.errors import InputError


def require_gymnasium() -> None:
    if _is_older("gymnasium", (0, 29)):
        raise InputError(f"robotrial runs on Gymnasium 0.29 and newer, and {version('gymnasium')} is installed.")


def require_isaac_lab() -> None:
    """A clone of Isaac Lab 2.3 gives its package the version 0.47, and its wheel 2.3."""
    if _is_older("isaaclab", (3, 0)):
        raise InputError(
            f"robotrial runs the tasks of Isaac Lab 3.0 and newer, and the installed isaaclab {version('isaaclab')} "
            "is older."
        )


def _is_older(package: str, oldest: tuple[int, int]) -> bool:
    try:
        numbers = re.findall(r"\d+", version(package))
    except PackageNotFoundError:
        return False
    return tuple(map(int, numbers[:2])) < oldest
