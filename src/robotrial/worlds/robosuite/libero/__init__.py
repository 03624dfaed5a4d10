"""LIBERO's suites. Every command imports this file, so it imports no simulator."""

import re

_KNOWN_SUITE = r"libero[_-](spatial|object|goal|10|long|90)(:.*)?"
_OTHER_SUITE = r"libero(_[a-z0-9]+)?(:\d+)?"
"""A name that may be a misspelt suite. It is taken for one, so that the error can list the suites."""


def is_libero_name(name: str) -> bool:
    """Whether a --task is meant as one of LIBERO's suites. A module such as libero_mine:Task is not."""
    return bool(re.fullmatch(f"{_KNOWN_SUITE}|{_OTHER_SUITE}", name.lower()))
