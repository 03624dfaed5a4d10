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
    """Used like the `Connection` that it wraps. A worker can freeze in mid-message, so threads move the bytes."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._arrived: SimpleQueue[bytes] = SimpleQueue()
        self._bell, self._ringer = Pipe(duplex=False)
        self._writer = ThreadPoolExecutor(1)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def fileno(self) -> int:
        """Readable once a whole message has arrived, or the worker has hung up."""
        return self._bell.fileno()

    def poll(self, timeout_s: float = 0) -> bool:
        return self._bell.poll(timeout_s)

    def recv(self) -> Any:
        self._bell.recv_bytes()
        return pickle.loads(self._arrived.get())

    def send(self, order: object) -> None:
        """A worker that has died shows in `recv`."""
        self._writer.submit(self._connection.send_bytes, pickle.dumps(order))

    def close(self) -> None:
        with socket.socket(fileno=os.dup(self._connection.fileno())) as ours, suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)
        self._bell.close()
        self._writer.shutdown()
        self._reader.join()
        self._connection.close()

    def _read(self) -> None:
        with self._ringer, suppress(EOFError, OSError):
            while True:
                self._arrived.put(self._connection.recv_bytes())
                self._ringer.send_bytes(b"")
