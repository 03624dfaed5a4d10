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
from robotrial.runner.process import WorkerProcess
from robotrial.runner.ray.versions import versions

MODULES = "modules"
"""The folder of the user's modules, within the one that Ray unpacks on each node."""
_POLL_S, _MAX_LOG_BYTES = 2, 2**22


class Post(NamedTuple):
    message: bytes | None
    log: bytes
    """What the worker has printed since the last post."""
    death: tuple[str, bool] | None


class Host:
    """`send` runs while `receive` waits."""

    def start(self, environment: dict[str, str], packages: list[str]) -> dict[str, Any]:
        """Returns the facts of the node, in plain types that any release can read."""
        log = Path(f"{uuid.uuid4().hex}.log").absolute()
        os.chdir(MODULES)
        sys.path.append(str(Path.cwd()))
        if not ray.get_gpu_ids():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._process = WorkerProcess(log, environment)
        self._log = log.open("rb")
        place = {"host": socket.gethostname(), "gpus": os.environ["CUDA_VISIBLE_DEVICES"]}
        return place | {"versions": versions(packages), "machine": machine.describe()}

    def send(self, order: bytes) -> None:
        with suppress(OSError):  # `receive` reports the worker's death.
            self._process.connection.send_bytes(order)

    def receive(self) -> Post:
        process, message, ended = self._process, None, False
        try:
            message = process.connection.recv_bytes() if process.connection.poll(_POLL_S) else None
        except (EOFError, OSError):
            ended = True
        death = process.post_mortem() if ended or (message is None and process.has_ended) else None
        return Post(message, self._log.read(_MAX_LOG_BYTES), death)

    def finish(self, order: bytes) -> None:
        self.send(order)
        self._process.child.wait(2)
