"""From a server's address to the client for its protocol."""

from robotrial.helpers import extras
from robotrial.policies.clients import Client
from robotrial.policies.gr00t.address import endpoint_of, is_gr00t
from robotrial.policies.websocket import WebSocketClient, check_url


def is_server(policy: str) -> bool:
    return "://" in policy


def check_address(url: str) -> None:
    if is_gr00t(url):
        endpoint_of(url)
        extras.require("gr00t")
    else:
        check_url(url)


def connect(url: str, timeout_s: float) -> Client:
    check_address(url)
    if not is_gr00t(url):
        return WebSocketClient(url, timeout_s)
    from robotrial.policies.gr00t.client import Gr00tClient

    return Gr00tClient(url, timeout_s)
