"""The address of a GR00T server."""

import re

from robotrial.helpers.errors import InputError

_ADDRESS = re.compile(r"gr00t://(?P<host>\w[\w.-]*|\[[0-9a-f:]+\]):(?P<port>\d{1,5})/?", re.IGNORECASE | re.ASCII)
_HIGHEST_PORT = 65_535


def is_gr00t(url: str) -> bool:
    """Whether an address has the scheme `gr00t`."""
    return url.lower().startswith("gr00t://")


def endpoint_of(url: str) -> str:
    """The ZeroMQ endpoint, `tcp://HOST:PORT`, for `gr00t://HOST:PORT`. Raises `InputError` for any other text."""
    address = _ADDRESS.fullmatch(url)
    if address is None or not 1 <= int(address["port"]) <= _HIGHEST_PORT:
        raise InputError(f"{url!r} is not a server's address. Write it as gr00t://HOST:PORT, often with port 5555.")
    return f"tcp://{address['host']}:{int(address['port'])}"
