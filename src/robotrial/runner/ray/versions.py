"""The versions of packages, as nodes compare them."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from robotrial.version import __version__


def versions(names: Iterable[str]) -> dict[str, str]:
    """The version of each of these packages that is installed, and of robotrial, by name."""
    installed = {}
    for name in names:
        with suppress(PackageNotFoundError, ValueError):
            installed[name] = version(name)
    installed["robotrial"] = __version__
    return installed
