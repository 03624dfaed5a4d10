"""The versions of packages, as nodes compare them."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from robotrial.version import __version__


def versions(names: Iterable[str]) -> dict[str, str]:
    """Of robotrial, and of those of these packages that are installed."""
    found = {}
    for name in names:
        with suppress(PackageNotFoundError, ValueError):
            found[name] = version(name)
    return found | {"robotrial": __version__}
