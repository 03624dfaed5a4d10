"""One ZeroMQ REQ connection. ZeroMQ hides an absent or dead peer, so the socket is watched through its monitor."""

import time

import zmq
from zmq.utils.monitor import recv_monitor_message

from robotrial.policies.codec import MAX_MESSAGE_BYTES

_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED


class Link:
    """After any error it must be closed: a late reply then has no socket to arrive at."""

    def __init__(self, endpoint: str) -> None:
        socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
        self._socket = socket
        socket.linger, socket.maxmsgsize, socket.ipv6 = 0, MAX_MESSAGE_BYTES, "[" in endpoint
        self._events = socket.get_monitor_socket(_EVENTS)
        self.had_to_wait = False
        """Whether the first attempt to connect failed. ZeroMQ tries again by itself."""
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._events, zmq.POLLIN)
        socket.connect(endpoint)

    def wait_for_peer(self, timeout_s: float) -> bool:
        """ZeroMQ's own thread shakes hands, so a server does so even while it infers for another client."""
        deadline = time.monotonic() + timeout_s
        while (left := deadline - time.monotonic()) > 0 and self._events.poll(_milliseconds(left)):
            if recv_monitor_message(self._events)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return True
            self.had_to_wait = True
        return False

    def has_lost_peer(self) -> bool:
        """Whether the peer has gone since the handshake, even if ZeroMQ has found one at its address again."""
        return bool(self._events.poll(0))

    def exchange(self, request: bytes, timeout_s: float) -> bytes:
        """Raises `TimeoutError`, or `ConnectionError` as soon as the peer has gone."""
        if not self.has_lost_peer():
            try:
                self._socket.send(request, zmq.NOBLOCK)
            except zmq.Again as error:
                raise ConnectionError from error
            ready = dict(self._poller.poll(_milliseconds(timeout_s)))
            if self._socket in ready:
                return self._socket.recv_multipart()[0]
            if not ready:
                raise TimeoutError
        raise ConnectionError

    def close(self) -> None:
        self._socket.disable_monitor()
        self._events.close(linger=0)
        self._socket.close()


def _milliseconds(seconds: float) -> int:
    return int(min(seconds * 1000 + 1, 2**31 - 1))
