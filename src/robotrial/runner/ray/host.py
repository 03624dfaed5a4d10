"""The Ray actor, which keeps one worker on its node.

The worker is a process of its own, as in a local run. So a crash has a cause and a log, and all that the worker has
started ends with it. Messages pass through as bytes, so the actor never imports a simulator or a user's module.
"""

import os
import socket
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray

from robotrial.runner import machine
from robotrial.runner.process import EXIT_WAIT_S, WorkerProcess
from robotrial.runner.ray.versions import versions

MODULES = "modules"
"""The folder of the user's modules, within the one that Ray unpacks on each node."""

_POLL_TIMEOUT_S = 2
_MAX_LOG_BYTES_PER_UPDATE = 2**22


class WorkerUpdate(NamedTuple):
    """What has become of a worker since its actor was last asked."""

    message: bytes | None
    """The worker's next message, pickled, if it has sent one."""
    log: bytes
    """What the worker has printed."""
    death: tuple[str, bool] | None
    """If the worker has ended: why, and whether a signal killed it."""


class Host:
    """An actor that starts a worker and relays its messages. It needs two threads: `send` runs as `receive` waits."""

    def start(self, environment: dict[str, str], packages: list[str]) -> dict[str, Any]:
        """Start the worker in the folder of the user's modules.

        Args:
            environment: Variables that the worker gets besides those of the actor.
            packages: The packages whose versions the coordinator wants to know.

        Returns:
            The facts of the node, in plain types that any release can read.
        """
        log = Path(f"{uuid.uuid4().hex}.log").absolute()
        os.chdir(MODULES)
        sys.path.append(str(Path.cwd()))
        if not ray.get_gpu_ids():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

        self._process = WorkerProcess(log, environment)
        self._log = log.open("rb")
        return {
            "host": socket.gethostname(),
            "gpus": os.environ["CUDA_VISIBLE_DEVICES"],
            "versions": versions(packages),
            "machine": machine.describe(),
        }

    def send(self, order: bytes) -> None:
        """Pass a pickled order to the worker."""
        with suppress(OSError):  # `receive` reports the worker's death.
            self._process.connection.send_bytes(order)

    def receive(self) -> WorkerUpdate:
        """Wait briefly for the worker's next message. The update has its new output in any case."""
        connection = self._process.connection
        message = None
        try:
            if connection.poll(_POLL_TIMEOUT_S):
                message = connection.recv_bytes()
        except (EOFError, OSError):
            has_ended = True
        else:
            has_ended = message is None and self._process.has_ended

        death = None
        if has_ended:
            death = self._process.post_mortem()
        return WorkerUpdate(message, self._log.read(_MAX_LOG_BYTES_PER_UPDATE), death)

    def finish(self, order: bytes) -> None:
        """Pass the worker its last order, and give it a moment to end."""
        self.send(order)
        self._process.child.wait(EXIT_WAIT_S)
