"""Large WebSocket frames, moved between arrays and the socket by the kernel alone.

The WebSocket library copies a message four times at each end, and holds the interpreter meanwhile. For batches of
images, that costs several times what the socket does. The library still does all else: the handshake, pings, closing,
and every check of the protocol.
"""

import secrets
import socket
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from websockets.protocol import Protocol, State
from websockets.sync.client import ClientConnection
from websockets.sync.server import ServerConnection

_WHOLE_BINARY = 0x82
"""The first byte of a frame that holds all of a binary message."""
_MASKED = 0x80
"""The bit of a frame's second byte that says that a masking key follows the length."""
_SHORT_LENGTH = 126
_LONG_LENGTH = 127
_LENGTH_BYTES = {_SHORT_LENGTH: 2, _LONG_LENGTH: 8}
"""How many bytes of length follow if the rest of the second byte has these values. A lower value is the length."""
_MIN_LARGE_BYTES = 2**16
_ZERO_KEY = bytes(4)
"""The masking key that leaves a payload as it is."""


def send_pieces(connection: ClientConnection, pieces: Sequence[bytes | memoryview]) -> None:
    """Send one binary message from its pieces, none of them empty. A large one is not copied, and has a key of zeros.

    Random keys keep the scripts of web pages from choosing the bytes that a proxy sees. A client that runs no foreign
    script needs none, but a server of unknown make may insist on them.
    """
    length = sum(map(len, pieces))
    if length < _MIN_LARGE_BYTES:
        connection.send(b"".join(pieces))
        return

    header = bytes([_WHOLE_BINARY, _MASKED | _LONG_LENGTH]) + length.to_bytes(8) + _ZERO_KEY
    writes: list[Any] = [header + pieces[0], *pieces[1:]]
    with connection.send_context():  # It keeps pongs out of the frame, and writes to the socket as it ends.
        connection.protocol.writes.extend(writes)


class RequestConnection(ServerConnection):
    """A server's connection that reads each large message straight into a buffer of its own.

    Args:
        sock: The accepted socket.
        protocol: The library's state of the connection.
        arguments: For the library's connection.
        max_size: A larger message is left to the library, which refuses it.
        options: For the library's connection.
    """

    def __init__(self, sock: socket.socket, protocol: Any, *arguments: Any, max_size: int, **options: Any) -> None:
        self._diverter = _DivertingSocket(sock, protocol, max_size)
        super().__init__(self._diverter, protocol, *arguments, **options)

    def receive_request(self) -> bytes | memoryview:
        """Wait for the next message. Its memory is never used for another."""
        message = self.recv(decode=False)
        if message == self._diverter.placeholder:
            return self._diverter.payloads.popleft()
        return message


class _DivertingSocket(socket.socket):
    """A socket that keeps the payloads of large binary frames, and gives its reader a small frame in place of each.

    It never reads beyond the current line or frame, as its reader waits for the socket to become readable.

    Attributes:
        placeholder: The payload of the small frames, which no client can know.
        payloads: The unmasked payloads that were kept, oldest first.
    """

    def __init__(self, accepted: socket.socket, protocol: Protocol, max_size: int) -> None:
        super().__init__(fileno=accepted.detach())
        self.placeholder = secrets.token_bytes(16)
        self.payloads: deque[memoryview] = deque()
        self._protocol = protocol
        self._max_size = max_size
        self._is_in_handshake = True
        self._bytes_to_pass = 0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        """The next bytes for the library to parse. They are empty once the client has hung up."""
        if self._is_in_handshake:
            return self._read_handshake_line(size)

        if self._bytes_to_pass > 0:
            data = super().recv(min(size, self._bytes_to_pass), flags)
            self._bytes_to_pass -= len(data)
            return data

        try:
            return self._read_frame()
        except EOFError:
            return b""

    def close(self) -> None:
        """Close the socket, and wake a thread that waits for the rest of a frame."""
        with suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)
        super().close()

    def _read_handshake_line(self, max_bytes: int) -> bytes:
        with self.makefile("rb", buffering=0) as stream:
            line = stream.readline(max_bytes)
        self._is_in_handshake = line != b"\r\n"
        return line

    def _read_frame(self) -> bytes:
        """Read a frame's header. Returns it, or else keeps the payload and returns a frame with the placeholder."""
        start = self._read_exactly(2).tobytes()
        is_masked = start[1] >= _MASKED
        length = start[1] & ~_MASKED

        length_field = self._read_exactly(_LENGTH_BYTES.get(length, 0)).tobytes()
        if length_field:
            length = int.from_bytes(length_field)

        key = b""
        if is_masked:
            key = self._read_exactly(len(_ZERO_KEY)).tobytes()

        is_request = start[0] == _WHOLE_BINARY and is_masked and self._protocol.state is State.OPEN
        if not is_request or not _MIN_LARGE_BYTES <= length <= self._max_size:
            self._bytes_to_pass = length
            return start + length_field + key

        payload = self._read_exactly(length)
        if key != _ZERO_KEY:
            _unmask(payload, key)
        self.payloads.append(payload.data)
        return bytes([_WHOLE_BINARY, _MASKED | len(self.placeholder)]) + _ZERO_KEY + self.placeholder

    def _read_exactly(self, num_bytes: int) -> np.ndarray:
        """Read into a new array of bytes. Raises `EOFError` if the client hangs up first."""
        buffer = np.empty(num_bytes, np.uint8)
        unfilled = buffer.data
        while unfilled:
            num_read = self.recv_into(unfilled, 0, socket.MSG_WAITALL)
            if num_read == 0:
                raise EOFError
            unfilled = unfilled[num_read:]
        return buffer


def _unmask(payload: np.ndarray, key: bytes) -> None:
    """Undo a client's masking, in place."""
    tail_start = len(payload) - len(payload) % len(key)
    words = payload[:tail_start].view(np.uint32)
    words ^= np.frombuffer(key, np.uint32)

    tail = payload[tail_start:]
    tail ^= np.frombuffer(key, np.uint8)[: len(tail)]
