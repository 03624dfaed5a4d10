"""The client of openpi's WebSocket protocol, which is also ToyBlocks'."""

import os
import socket
import threading
import time
from contextlib import ExitStack, suppress
from http import HTTPStatus
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus, InvalidURI, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from robotrial.core.policy import REPEATED
from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError, describe
from robotrial.policies import codec
from robotrial.policies.clients import IDENTITY, Client
from robotrial.policies.proxies import may_use_proxy
from robotrial.policies.toyblocks import is_stateful

API_KEY_VARIABLE = "ROBOTRIAL_API_KEY"
INSTANCE_HEADER = "Robotrial-Instance"
"""The header in which robotrial's server sends a text that no other server process has."""
RECONNECT_WAITS_S = (0.1, 0.2, 0.4, 0.8, 1.5, 2.0, 2.0, 2.0, 3.0, 3.0)

_MAX_SENDS = 3
"""How often a request is sent if the connection keeps dropping."""
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def check_url(url: str) -> str:
    """Return the host of a `ws://` or `wss://` address. Raises `InputError` for any other text."""
    try:
        return parse_uri(url).host
    except (InvalidURI, ValueError) as error:
        raise InputError(
            f"{url!r} is not a server's address. Write it as ws://HOST:PORT or gr00t://HOST:PORT."
        ) from error


def authorization() -> str | None:
    """The value of the Authorization header, or `None` if the environment has no API key."""
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not key:
        return None
    if not (key.isascii() and key.isprintable()):  # The library's own error would quote the key.
        raise InputError(f"{API_KEY_VARIABLE} has a character that cannot be sent. Use one line of ASCII.")
    return f"Api-Key {key}"


class WebSocketClient(Client):
    """The wire formats `ws://` and `wss://`.

    Pings are off, as a server that infers on its event loop cannot answer them. Each call has a deadline instead.

    Args:
        url: The server's address.
        timeout_s: The deadline for each call.
        reconnect_waits_s: The pause before each further attempt to connect.
    """

    def __init__(
        self, url: str, timeout_s: float = 600.0, reconnect_waits_s: tuple[float, ...] = RECONNECT_WAITS_S
    ) -> None:
        self._may_use_proxy = may_use_proxy(check_url(url))
        self._url = url
        self.timeout_s = timeout_s
        self._reconnect_waits_s = reconnect_waits_s
        self._connection: ClientConnection | None = None
        self._exit_stack = ExitStack()

        # What shows whether a later connection reaches the same model, and the same process.
        self._first_identity: dict[str, str] | None = None
        self._server_instance: str | None = None
        self._may_be_replaced = False

        self._connect()

    @classmethod
    def check_address(cls, url: str) -> None:
        """Raise `InputError` unless the address is a WebSocket URL."""
        check_url(url)

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Send an observation and return the reply. If the connection drops, connect and send it again."""
        request = _encode(observation)
        # A server that keeps state may have lost it, or may already have counted this request.
        max_sends = 1 if is_stateful(self.metadata) else _MAX_SENDS
        was_sent = False

        for _ in range(max_sends):
            connection = self._connection or self._connect()
            try:
                _check_idle(connection)
                if was_sent:
                    self.repeated_calls += 1
                was_sent = True
                frame = self._exchange(connection, request)
                return self._read_reply(frame)
            except (OSError, WebSocketException) as error:
                cause = describe(error)
                self.close()
                self._raise_if_too_large(error, request)
            except PolicyCallError:
                self.close()  # A late reply must never be taken for the next one.
                raise
        raise PolicyCallError(f"The policy server at {self._url} dropped the connection ({cause}).")

    def close(self) -> None:
        """Close the connection. The next call opens another."""
        self._exit_stack.close()
        self._connection = None

    def _exchange(self, connection: ClientConnection, request: bytes) -> str | bytes:
        """Send a request and wait for its reply. Sending has no time-out, so the deadline shuts the socket down."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

        deadline = threading.Timer(self.timeout_s, expire)
        deadline.daemon = True
        deadline.start()
        try:
            connection.send(request)
            return connection.recv()
        except (OSError, WebSocketException) as error:
            if not expired.is_set():
                raise
            raise PolicyCallError(
                f"The policy server did not answer within {self.timeout_s:g} s. "
                "If it needs longer, raise --policy-timeout-s."
            ) from error
        finally:
            deadline.cancel()

    def _read_reply(self, frame: str | bytes) -> dict[str, Any]:
        """Decode a reply. A text frame is the traceback of the server's failure."""
        if isinstance(frame, str):
            last_line = frame.strip().rpartition("\n")[2]
            message = f"The policy server reported {last_line[:500]}"
            if "supports_batched_obs" not in self.metadata:
                message += " (If it expects another batch layout, try --batched or --unbatched.)"
            raise PolicyCallError(message) from RuntimeError(frame)

        try:
            reply = codec.decode(frame)
        except ValueError as error:
            raise PolicyCallError(f"The policy server's reply cannot be read: {error}.") from error
        if reply.pop(REPEATED, None) is True:
            self.repeated_calls += 1
        return reply

    def _raise_if_too_large(self, error: Exception, request: bytes) -> None:
        """Raise `InputError` if the server closed the connection over the size of a request."""
        if not isinstance(error, ConnectionClosed) or error.rcvd is None:
            return
        if error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
            raise InputError(
                f"An observation of {len(request):,} bytes is too large for {self._url} ({error.rcvd.reason}). "
                "Lower --num-envs, or raise the server's --max-request-mb."
            ) from error

    def _connect(self) -> ClientConnection:
        """Connect, with further attempts while the server may still be starting."""
        for wait_s in (0, *self._reconnect_waits_s):
            time.sleep(wait_s)
            try:
                return self._connect_once()
            except (ImportError, OSError, ValueError, WebSocketException) as error:  # SOCKS needs another package.
                self.close()
                cause = describe(error)
                # The server has been away since the run greeted it. One that is busy with another client has not.
                if isinstance(error, OSError | InvalidHandshake):
                    self._may_be_replaced = True
                if isinstance(error, InvalidStatus) and error.response.status_code in _REFUSALS:
                    raise InputError(f"{self._url} refused us. Put its key in {API_KEY_VARIABLE}.") from error
                if isinstance(error, ImportError | TimeoutError):
                    break

        advice = "Start it, or correct the address."
        if self._may_use_proxy:
            advice += " A proxy is set. To go around it, add the server's host to no_proxy."
        raise PolicyUnavailableError(f"Cannot reach the policy server at {self._url} ({cause}). {advice}")

    def _connect_once(self) -> ClientConnection:
        """Open a connection, and read the metadata that the server sends first."""
        key = authorization()
        connecting = connect(
            self._url,
            additional_headers={"Authorization": key} if key else None,
            proxy=True if self._may_use_proxy else None,
            compression=None,
            max_size=codec.MAX_MESSAGE_BYTES,
            ping_interval=None,
            open_timeout=self.timeout_s,  # A stock server takes no connection while it infers for another.
            close_timeout=1,
        )
        connection = self._exit_stack.enter_context(connecting)
        self._connection = connection

        greeting = connection.recv(self.timeout_s)
        if isinstance(greeting, str):
            raise ValueError(f"it said {greeting[:200]!r}; a server for one client needs --num-workers 1")
        metadata = codec.decode(greeting)
        self._check_same_model(metadata)
        self.metadata = metadata

        self._count_connection(connection)
        return connection

    def _check_same_model(self, metadata: dict[str, Any]) -> None:
        """Raise `PolicyUnavailableError` if the metadata names another model than that of the first connection."""
        identity = {key: str(metadata.get(key)) for key in IDENTITY}
        if self._first_identity is None:
            self._first_identity = identity

        changes = []
        for key, first_value in self._first_identity.items():
            if identity[key] != first_value:
                changes.append(f"{key} was {first_value} and is now {identity[key]}")
        if changes:
            self.close()
            raise PolicyUnavailableError(
                f"Another policy now answers at {self._url}: its {'; '.join(changes)}. Start the first one again."
            )

    def _count_connection(self, connection: ClientConnection) -> None:
        """Count each connection after the first as a reconnection, unless the server shows that it is the same."""
        assert connection.response is not None
        instance = ",".join(connection.response.headers.get_all(INSTANCE_HEADER))
        is_same_process = instance != "" and instance == self._server_instance
        if self._may_be_replaced and not is_same_process:
            self.reconnections += 1
        self._server_instance = instance
        self._may_be_replaced = True


def _encode(observation: dict[str, Any]) -> bytes:
    try:
        request = codec.encode(observation)
    except TypeError as error:
        raise InputError(f"The observation cannot be sent. {error}") from error

    if len(request) > codec.MAX_MESSAGE_BYTES:
        raise InputError(
            f"An observation takes {len(request):,} bytes, and the limit is {codec.MAX_MESSAGE_BYTES:,}. "
            "Lower --num-envs, or shrink the images with an --obs-transform."
        )
    return request


def _check_idle(connection: ClientConnection) -> None:
    """Raise `ConnectionClosed` if the server has hung up since its last reply, or `PolicyCallError` if it sent more."""
    try:
        connection.recv(timeout=0)
    except TimeoutError:
        return
    raise PolicyCallError("The policy server sent a message that answers no request.")
