"""The address of a GR00T server."""

import re

from robotrial.helpers.errors import InputError

_ADDRESS = re.compile(r"gr00t://(\w[\w.-]*|\[[0-9a-f:]+\]):(\d{1,5})/?", re.IGNORECASE | re.ASCII)


def is_gr00t(url: str) -> bool:
    return url.lower().startswith("gr00t://")


def endpoint_of(url: str) -> str:
    """The address as ZeroMQ writes it."""
    found = _ADDRESS.fullmatch(url)
    if not found or not 0 < int(found[2]) < 2**16:
        raise InputError(f"{url!r} is not a server's address. Write it as gr00t://HOST:PORT, often with port 5555.")
    return f"tcp://{found[1]}:{int(found[2])}"
