"""Whether a policy server is reached through the proxy that the environment names."""

import ipaddress
import socket
import urllib.request
from contextlib import suppress


def may_use_proxy(host: str) -> bool:
    """The WebSocket library then picks the proxy, and goes by the names and addresses in no_proxy."""
    proxies = urllib.request.getproxies()
    if not proxies.keys() - {"no"}:
        return False
    return not _in_listed_network(host, proxies.get("no", "")) and not is_this_machine(host)


def is_this_machine(host: str) -> bool:
    """A proxy would take 0.0.0.0 or a loopback address for itself, and seldom knows this machine by its name."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if address.is_loopback or address.is_unspecified:
            return True
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, place in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.bind(place)  # Only an address of this machine can be bound.
                return True
    return False


def _in_listed_network(host: str, no_proxy: str) -> bool:
    """Clusters list whole networks, as in 10.0.0.0/8, which urllib does not read."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False
