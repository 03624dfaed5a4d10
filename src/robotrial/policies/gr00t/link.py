"""One ZeroMQ REQ connection. ZeroMQ hides an absent or dead peer, so the socket is watched through its monitor."""

import time

import zmq
from zmq.utils.monitor import recv_monitor_message

from robotrial.policies.codec import MAX_MESSAGE_BYTES

_WATCHED_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED
_LONGEST_POLL_MS = 2**31 - 1


class Link:
    """A connection to a ZeroMQ server. Close it after any error, so that a late reply has no socket to arrive at.

    Args:
        endpoint: `tcp://HOST:PORT`.

    Attributes:
        had_to_wait: Whether the first attempt to connect failed. ZeroMQ tries again by itself.
    """

    def __init__(self, endpoint: str) -> None:
        self.had_to_wait = False

        socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
        socket.linger = 0
        socket.maxmsgsize = MAX_MESSAGE_BYTES
        socket.ipv6 = "[" in endpoint
        self._socket = socket
        self._events = socket.get_monitor_socket(_WATCHED_EVENTS)

        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._events, zmq.POLLIN)
        self._socket.connect(endpoint)

    def wait_for_peer(self, timeout_s: float) -> bool:
        """Wait for the handshake, and return whether it came in time.

        ZeroMQ's own thread shakes hands, so a server does so even while it infers for another client.
        """
        deadline = time.monotonic() + timeout_s
        while True:
            remaining_s = deadline - time.monotonic()
            if remaining_s <= 0 or not self._events.poll(_milliseconds(remaining_s)):
                return False
            event = recv_monitor_message(self._events)["event"]
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return True
            self.had_to_wait = True

    def has_lost_peer(self) -> bool:
        """Whether the peer has gone since the handshake, even if ZeroMQ has found one at its address again."""
        return bool(self._events.poll(0))

    def exchange(self, request: bytes, timeout_s: float) -> bytes:
        """Send a request, and return the first frame of its reply.

        Raises:
            TimeoutError: If no reply comes in time.
            ConnectionError: As soon as the peer has gone.
        """
        if self.has_lost_peer():
            raise ConnectionError
        try:
            self._socket.send(request, zmq.NOBLOCK)
        except zmq.Again as error:
            raise ConnectionError from error

        ready = dict(self._poller.poll(_milliseconds(timeout_s)))
        if not ready:
            raise TimeoutError
        if self._socket not in ready:
            raise ConnectionError
        return self._socket.recv_multipart()[0]

    def close(self) -> None:
        """Close the socket and its monitor, and drop whatever is still to be sent."""
        self._socket.disable_monitor()
        self._events.close(linger=0)
        self._socket.close()


def _milliseconds(seconds: float) -> int:
    """A time-out for ZeroMQ's poll, rounded up."""
    return int(min(seconds * 1000 + 1, _LONGEST_POLL_MS))
