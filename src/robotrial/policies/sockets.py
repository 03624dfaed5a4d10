"""What the wire formats on WebSockets share: connecting, the API key, and the deadline of a call."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from typing import Any

from websockets.exceptions import InvalidHandshake, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError, describe
from robotrial.policies.codec import MAX_MESSAGE_BYTES
from robotrial.policies.proxies import may_use_proxy

API_KEY_VARIABLE = "ROBOTRIAL_API_KEY"
RECONNECT_WAITS_S = (0.1, 0.2, 0.4, 0.8, 1.5, 2.0, 2.0, 2.0, 3.0, 3.0)

_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)

Greet = Callable[[ClientConnection], None]
"""A function that exchanges the first messages of a connection. Its `ValueError` leads to another attempt."""


def authorization() -> str | None:
    """The value of the Authorization header, or `None` if the environment has no API key."""
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not key:
        return None
    if not (key.isascii() and key.isprintable()):  # The library's own error would quote the key.
        raise InputError(f"{API_KEY_VARIABLE} has a character that cannot be sent. Use one line of ASCII.")
    return f"Api-Key {key}"


class Dialer:
    """Opens the connections to one server.

    Pings are off, as a server that infers on its event loop cannot answer them. Each call has a `deadline` instead.

    Args:
        url: The server's `ws://` or `wss://` address.
        name: The address as the user wrote it, for messages.
        waits_s: The pause before each further attempt to connect.

    Attributes:
        missed_server: Whether an attempt has found the server away. One that is busy with another client is not.
    """

    def __init__(self, url: str, name: str, waits_s: Sequence[float]) -> None:
        self._url = url
        self._name = name
        self._waits_s = waits_s
        self._may_use_proxy = may_use_proxy(parse_uri(url).host)
        self._first_identity: dict[str, str] | None = None
        self.missed_server = False

    def connect(self, owner: ExitStack, timeout_s: float, greet: Greet) -> ClientConnection:
        """Connect and greet, with further attempts while the server may still be starting.

        Args:
            owner: The connection is closed when this is.
            timeout_s: How long the server may take to accept the connection.
            greet: It is called with each new connection.

        Raises:
            InputError: If the server refuses the API key.
            PolicyUnavailableError: If no attempt succeeds.
        """
        for wait_s in (0, *self._waits_s):
            time.sleep(wait_s)
            try:
                return self._connect_once(owner, timeout_s, greet)
            except (ImportError, OSError, ValueError, WebSocketException) as error:  # SOCKS needs another package.
                cause = describe(error)
                if isinstance(error, OSError | InvalidHandshake):
                    self.missed_server = True
                if isinstance(error, InvalidStatus) and error.response.status_code in _REFUSALS:
                    raise InputError(f"{self._name} refused us. Put its key in {API_KEY_VARIABLE}.") from error
                if isinstance(error, ImportError | TimeoutError):
                    break

        advice = "Start it, or correct the address."
        if self._may_use_proxy:
            advice += " A proxy is set. To go around it, add the server's host to no_proxy."
        raise PolicyUnavailableError(f"Cannot reach the policy server at {self._name} ({cause}). {advice}")

    def check_same_model(self, identity: Mapping[str, Any]) -> None:
        """Raise `PolicyUnavailableError` if what identifies the model is not what it was at the first call."""
        texts = {key: str(value) for key, value in identity.items()}
        if self._first_identity is None:
            self._first_identity = texts

        changes = []
        for key, first_text in self._first_identity.items():
            if texts[key] != first_text:
                changes.append(f"{key} was {first_text} and is now {texts[key]}")
        if changes:
            raise PolicyUnavailableError(
                f"Another policy now answers at {self._name}: its {'; '.join(changes)}. Start the first one again."
            )

    def _connect_once(self, owner: ExitStack, timeout_s: float, greet: Greet) -> ClientConnection:
        key = authorization()
        connecting = connect(
            self._url,
            additional_headers={"Authorization": key} if key else None,
            proxy=True if self._may_use_proxy else None,
            compression=None,
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=None,
            open_timeout=timeout_s,  # A stock server takes no connection while it infers for another.
            close_timeout=1,
        )
        with ExitStack() as attempt:
            connection = attempt.enter_context(connecting)
            greet(connection)
            owner.push(attempt.pop_all())
        return connection


@contextmanager
def deadline(connections: Sequence[ClientConnection], timeout_s: float) -> Iterator[None]:
    """Raise `PolicyCallError` if the block takes too long. Sending has no time-out, so the sockets are shut down."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        for connection in connections:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(timeout_s, expire)
    timer.daemon = True
    timer.start()
    try:
        yield
    except (OSError, WebSocketException) as error:
        if not expired.is_set():
            raise
        raise PolicyCallError(
            f"The policy server did not answer within {timeout_s:g} s. If it needs longer, raise --policy-timeout-s."
        ) from error
    finally:
        timer.cancel()


def check_idle(connection: ClientConnection) -> None:
    """Raise `ConnectionClosed` if the server has hung up since its last reply, or `PolicyCallError` if it sent more."""
    try:
        connection.recv(timeout=0)
    except TimeoutError:
        return
    raise PolicyCallError("The policy server sent a message that answers no request.")
