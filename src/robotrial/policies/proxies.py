"""Deciding whether a policy server is reached through the proxy that the environment names."""

import ipaddress
import socket
import urllib.request
from contextlib import suppress


def may_use_proxy(host: str) -> bool:
    """Whether a proxy is set, and the host is neither this machine nor in a network that no_proxy lists.

    If so, the WebSocket library picks the proxy, and goes by the names and addresses in no_proxy.
    """
    proxies = urllib.request.getproxies()
    has_proxy = any(scheme != "no" for scheme in proxies)
    if not has_proxy:
        return False

    no_proxy = proxies.get("no", "")
    return not _is_in_listed_network(host, no_proxy) and not is_this_machine(host)


def is_this_machine(host: str) -> bool:
    """Whether a name or an address stands for this machine.

    A proxy would take 0.0.0.0 or a loopback address for itself, and seldom knows this machine by its name.
    """
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if address.is_loopback or address.is_unspecified:
            return True

    try:
        candidates = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False
    for family, kind, _, _, socket_address in candidates:
        with suppress(OSError), socket.socket(family, kind) as probe:
            probe.bind(socket_address)  # Only an address of this machine can be bound.
            return True
    return False


def _is_in_listed_network(host: str, no_proxy: str) -> bool:
    """Whether no_proxy lists a network, such as 10.0.0.0/8, that has this address. urllib does not read those."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            network = ipaddress.ip_network(entry.strip(), strict=False)
            if ipaddress.ip_address(host) in network:
                return True
    return False
