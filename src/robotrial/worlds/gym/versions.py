"""Refusing an installed package that is too old."""

import re
from importlib.metadata import PackageNotFoundError, version

from robotrial.helpers.errors import InputError


def require_gymnasium() -> None:
    """Raise `InputError` if the installed Gymnasium is older than robotrial supports."""
    if is_older("gymnasium", (0, 29)):
        raise InputError(f"robotrial runs on Gymnasium 0.29 and newer, and {version('gymnasium')} is installed.")


def is_older(package: str, oldest: tuple[int, int]) -> bool:
    """Whether a package is installed with a major and minor version below `oldest`."""
    try:
        numbers = re.findall(r"\d+", version(package))
    except PackageNotFoundError:
        return False
    release = tuple(int(number) for number in numbers[:2])
    return release < oldest
