"""The client of openpi's WebSocket protocol, which is also ToyBlocks'."""

import logging
from contextlib import ExitStack, suppress
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidURI, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection
from websockets.uri import parse_uri

from robotrial.core.policy import REPEATED
from robotrial.helpers.errors import InputError, MergedCallError, PolicyCallError, describe
from robotrial.policies import codec, frames
from robotrial.policies.clients import IDENTITY, Client
from robotrial.policies.sockets import API_KEY_VARIABLE as API_KEY_VARIABLE
from robotrial.policies.sockets import RECONNECT_WAITS_S, Dialer, check_idle, deadline
from robotrial.policies.sockets import authorization as authorization
from robotrial.policies.toyblocks import is_stateful

logger = logging.getLogger(__name__)

INSTANCE_HEADER = "Robotrial-Instance"
"""The header in which robotrial's server sends a text that no other server process has."""

_MERGED_FAILURE = f"{MergedCallError.__module__}.{MergedCallError.__name__}: "
"""How the last line of a traceback begins if the failed call held other clients' requests too."""
_MAX_SENDS = 3
"""How often a request is sent if the connection keeps dropping."""
_USUAL_GREETING_S = 10
"""After this long without a greeting, the user is told that the server may speak another protocol."""

_Pieces = list[bytes | memoryview]
"""An encoded request, whose large pieces are the observation's own arrays."""


def check_url(url: str) -> str:
    """Return the host of a `ws://` or `wss://` address. Raises `InputError` for any other text."""
    try:
        return parse_uri(url).host
    except (InvalidURI, ValueError) as error:
        raise InputError(
            f"{url!r} is not a server's address. Write it as ws://HOST:PORT or gr00t://HOST:PORT."
        ) from error


class WebSocketClient(Client):
    """The wire formats `ws://` and `wss://`.

    Args:
        url: The server's address.
        timeout_s: The deadline for each call.
        reconnect_waits_s: The pause before each further attempt to connect.
    """

    def __init__(
        self, url: str, timeout_s: float = 600.0, reconnect_waits_s: tuple[float, ...] = RECONNECT_WAITS_S
    ) -> None:
        check_url(url)
        self._dialer = Dialer(url, url, reconnect_waits_s)
        self._url = url
        self.timeout_s = timeout_s
        self._connection: ClientConnection | None = None
        self._exit_stack = ExitStack()

        # What shows whether a later connection reaches the same process.
        self._server_instance: str | None = None
        self._has_connected = False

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
                check_idle(connection)
                if was_sent:
                    self.repeated_calls += 1
                was_sent = True
                with deadline([connection], self.timeout_s):
                    self._send(connection, request)
                    frame = connection.recv()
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

    def _send(self, connection: ClientConnection, request: _Pieces) -> None:
        is_robotrial_server = bool(self._server_instance)
        if is_robotrial_server:
            frames.send_pieces(connection, request)
        else:
            connection.send(b"".join(request))

    def _read_reply(self, frame: str | bytes) -> dict[str, Any]:
        """Decode a reply. A text frame is the traceback of the server's failure."""
        if isinstance(frame, str):
            last_line = frame.strip().rpartition("\n")[2]
            if last_line.startswith(_MERGED_FAILURE):
                cause = last_line.removeprefix(_MERGED_FAILURE)
                message = f"The policy server reported {cause[:500]} (in one call for several workers)"
                raise MergedCallError(message) from RuntimeError(frame)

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

    def _raise_if_too_large(self, error: Exception, request: _Pieces) -> None:
        """Raise `InputError` if the server closed the connection over the size of a request."""
        if not isinstance(error, ConnectionClosed) or error.rcvd is None:
            return
        if error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
            raise InputError(
                f"An observation of {_size(request):,} bytes is too large for {self._url} ({error.rcvd.reason}). "
                "Lower --num-envs, or raise the server's --max-request-mb."
            ) from error

    def _connect(self) -> ClientConnection:
        """Connect, with further attempts while the server may still be starting."""
        connection = self._dialer.connect(self._exit_stack, self.timeout_s, self._read_greeting)
        self._connection = connection
        self._count_connection(connection)
        return connection

    def _read_greeting(self, connection: ClientConnection) -> None:
        """Read the metadata that the server sends first."""
        greeting = self._await_greeting(connection)
        if isinstance(greeting, str):
            raise ValueError(f"it said {greeting[:200]!r}; a server for one client needs --num-workers 1")
        metadata = codec.decode(greeting)
        self._dialer.check_same_model({key: metadata.get(key) for key in IDENTITY})
        self.metadata = metadata

    def _await_greeting(self, connection: ClientConnection) -> str | bytes:
        if self.timeout_s <= _USUAL_GREETING_S:
            return connection.recv(self.timeout_s)
        with suppress(TimeoutError):
            return connection.recv(_USUAL_GREETING_S)
        logger.warning("%s sends no greeting. If it is a server of vla-eval, write vla-eval://HOST:PORT.", self._url)
        return connection.recv(self.timeout_s - _USUAL_GREETING_S)

    def _count_connection(self, connection: ClientConnection) -> None:
        """Count each connection after the first as a reconnection, unless the server shows that it is the same."""
        assert connection.response is not None
        instance = ",".join(connection.response.headers.get_all(INSTANCE_HEADER))
        is_same_process = instance != "" and instance == self._server_instance
        may_be_replaced = self._has_connected or self._dialer.missed_server
        if may_be_replaced and not is_same_process:
            self.reconnections += 1
        self._server_instance = instance
        self._has_connected = True


def _encode(observation: dict[str, Any]) -> _Pieces:
    try:
        request = codec.encode_pieces(observation)
    except TypeError as error:
        raise InputError(f"The observation cannot be sent. {error}") from error

    if _size(request) > codec.MAX_MESSAGE_BYTES:
        raise InputError(
            f"An observation takes {_size(request):,} bytes, and the limit is {codec.MAX_MESSAGE_BYTES:,}. "
            "Lower --num-envs, or shrink the images with an --obs-transform."
        )
    return request


def _size(request: _Pieces) -> int:
    return sum(map(len, request))
