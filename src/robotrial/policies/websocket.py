"""The client of openpi's WebSocket protocol, which is also ToyBlocks'."""

import os
import socket
import threading
import time
from contextlib import ExitStack, suppress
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
"""In the handshake of our server: a text that no other server has."""
RECONNECT_WAITS_S = (0.1, 0.2, 0.4, 0.8, 1.5, 2.0, 2.0, 2.0, 3.0, 3.0)
_SENDS = 3


def check_url(url: str) -> str:
    """Returns the host."""
    try:
        return parse_uri(url).host
    except (InvalidURI, ValueError) as error:
        raise InputError(
            f"{url!r} is not a server's address. Write it as ws://HOST:PORT or gr00t://HOST:PORT."
        ) from error


def authorization() -> str | None:
    """The value of the Authorization header, if there is a key."""
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):  # The library's own error would quote the key.
        raise InputError(f"{API_KEY_VARIABLE} has a character that cannot be sent. Use one line of ASCII.")
    return f"Api-Key {key}" if key else None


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
    """Raises `ConnectionClosed` if the server has hung up since its last reply."""
    with suppress(TimeoutError):
        connection.recv(0)
        raise PolicyCallError("The policy server sent a message that answers no request.")


class WebSocketClient(Client):
    """Pings are off, as a server that infers on its event loop cannot answer them. Each call has a deadline."""

    def __init__(
        self, url: str, timeout_s: float = 600.0, reconnect_waits_s: tuple[float, ...] = RECONNECT_WAITS_S
    ) -> None:
        self._may_use_proxy = may_use_proxy(check_url(url))
        self._url, self.timeout_s, self._waits_s = url, timeout_s, reconnect_waits_s
        self._connection: ClientConnection | None = None
        self._open = ExitStack()
        self._identity: dict[str, str] | None = None
        self._instance: str | None = None
        self._may_be_replaced = False
        self._connect()

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        request = _encode(observation)
        was_sent = False
        # A server that keeps state may have lost it, or may already have counted this request.
        for _ in range(1 if is_stateful(self.metadata) else _SENDS):
            connection = self._connection or self._connect()
            try:
                _check_idle(connection)
                if was_sent:
                    self.repeated_calls += 1
                was_sent = True
                return self._read(self._exchange(connection, request))
            except (OSError, WebSocketException) as error:
                cause = describe(error)
                self.close()
                if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
                    raise InputError(
                        f"An observation of {len(request):,} bytes is too large for {self._url} ({error.rcvd.reason}). "
                        "Lower --num-envs, or raise the server's --max-request-mb."
                    ) from error
            except PolicyCallError:
                self.close()  # A late reply must never be taken for the next one.
                raise
        raise PolicyCallError(f"The policy server at {self._url} dropped the connection ({cause}).")

    def close(self) -> None:
        self._open.close()
        self._connection = None

    def _exchange(self, connection: ClientConnection, request: bytes) -> str | bytes:
        """Sending has no time-out of its own, so the deadline cuts the socket."""
        expired = threading.Event()

        def cut() -> None:
            expired.set()
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

        deadline = threading.Timer(self.timeout_s, cut)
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

    def _read(self, frame: str | bytes) -> dict[str, Any]:
        if isinstance(frame, str):
            message = f"The policy server reported {frame.strip().rpartition(chr(10))[2][:500]}"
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

    def _connect(self) -> ClientConnection:
        for wait in (0, *self._waits_s):
            time.sleep(wait)
            try:
                return self._greet()
            except (ImportError, OSError, ValueError, WebSocketException) as error:  # SOCKS needs another package.
                self.close()
                cause = describe(error)
                # It has been away since the run greeted it. One that only turns us away, as it has a client, has not.
                self._may_be_replaced |= isinstance(error, OSError | InvalidHandshake)
                if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                    raise InputError(f"{self._url} refused us. Put its key in {API_KEY_VARIABLE}.") from error
                if isinstance(error, ImportError | TimeoutError):
                    break
        mend = "Start it, or correct the address."
        if self._may_use_proxy:
            mend += " A proxy is set. To go around it, add the server's host to no_proxy."
        raise PolicyUnavailableError(f"Cannot reach the policy server at {self._url} ({cause}). {mend}")

    def _greet(self) -> ClientConnection:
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
        self._connection = connection = self._open.enter_context(connecting)
        greeting = connection.recv(self.timeout_s)
        if isinstance(greeting, str):
            raise ValueError(f"it said {greeting[:200]!r}; a server for one client needs --num-workers 1")
        self._admit(codec.decode(greeting))
        self._count_connection(connection)
        return connection

    def _count_connection(self, connection: ClientConnection) -> None:
        """Every connection after the first may be to another process, unless the server shows that it is not."""
        assert connection.response is not None
        instance = ",".join(connection.response.headers.get_all(INSTANCE_HEADER)) or None
        is_same_process = instance is not None and instance == self._instance
        if self._may_be_replaced and not is_same_process:
            self.reconnections += 1
        self._instance = instance
        self._may_be_replaced = True

    def _admit(self, metadata: dict[str, Any]) -> None:
        identity = {key: str(metadata.get(key)) for key in IDENTITY}
        self._identity = first = self._identity or identity
        if changes := [
            f"{key} was {first[key]} and is now {now}" for key, now in identity.items() if now != first[key]
        ]:
            self.close()
            raise PolicyUnavailableError(
                f"Another policy now answers at {self._url}: its {'; '.join(changes)}. Start the first one again."
            )
        self.metadata = metadata
