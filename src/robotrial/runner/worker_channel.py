"""The coordinator's end of the connection to a worker, which never waits for the worker."""

import os
import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any


class WorkerChannel:
    """A `Connection` to a worker whose bytes are moved by threads, as a worker can freeze in mid-message.

    The reading thread queues each whole message, and then writes a notification to a pipe. That pipe is what the
    coordinator waits on.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._arrived: SimpleQueue[bytes] = SimpleQueue()
        self._notifications, self._notifier = Pipe(duplex=False)
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._reader = threading.Thread(target=self._read_until_closed, daemon=True)
        self._reader.start()

    def fileno(self) -> int:
        """A file descriptor that is readable once a whole message has arrived, or the worker has hung up."""
        return self._notifications.fileno()

    def poll(self, timeout_s: float = 0) -> bool:
        """Whether `recv` would return or raise at once, after a wait of at most `timeout_s`."""
        return self._notifications.poll(timeout_s)

    def recv(self) -> Any:
        """The worker's next message. Raises `EOFError` if it has hung up and all its messages have been read."""
        self._notifications.recv_bytes()
        return pickle.loads(self._arrived.get())

    def send(self, order: object) -> None:
        """Queue an order for the worker. If the worker has died, that shows in `recv`."""
        self._writer.submit(self._connection.send_bytes, pickle.dumps(order))

    def close(self) -> None:
        """Close the connection, and end both threads."""
        # Shutting the socket down wakes a thread that is blocked on it. Closing it would not.
        with socket.socket(fileno=os.dup(self._connection.fileno())) as duplicate, suppress(OSError):
            duplicate.shutdown(socket.SHUT_RDWR)
        self._notifications.close()
        self._writer.shutdown()
        self._reader.join()
        self._connection.close()

    def _read_until_closed(self) -> None:
        with self._notifier, suppress(EOFError, OSError):
            while True:
                self._arrived.put(self._connection.recv_bytes())
                self._notifier.send_bytes(b"")
