"""LIBERO's suites. Importing this package or its modules imports no simulator."""

import re


def is_libero_name(name: str) -> bool:
    """Whether a --task is meant as one of its suites. A module such as libero_mine:Task is not."""
    return bool(re.fullmatch(r"libero([_-](spatial|object|goal|10|90)(:.*)?|(_[a-z0-9]+)?(:\d+)?)", name.lower()))
