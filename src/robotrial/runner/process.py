"""One worker's process, on this machine or inside a Ray actor."""

import os
import signal
import sys
from collections.abc import Mapping
from multiprocessing import Pipe
from pathlib import Path

from robotrial.runner.children import Child
from robotrial.runner.egl import drawing_variables

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_limits() -> dict[str, str]:
    """A policy's own arithmetic can vary with its threads, so their number does not follow the workers'."""
    return {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}


class WorkerProcess:
    def __init__(self, log: Path, environment: Mapping[str, str]) -> None:
        environment = {**environment, **drawing_variables(environment), "PYTHONPATH": os.pathsep.join(sys.path)}
        self.connection, theirs = Pipe()
        with theirs:
            arguments = ["-m", "robotrial.runner.worker", str(theirs.fileno())]
            self.child = Child(arguments, log, environment, [theirs.fileno()])

    @property
    def has_ended(self) -> bool:
        """Even if a process that it forked lives on, and keeps the connection open."""
        return self.child.status is not None and not self.connection.poll()

    def post_mortem(self) -> tuple[str, bool]:
        """Why it ended, and whether by a signal."""
        self.child.wait(2)
        status = self.child.status or 0
        cause = signal.strsignal(-status) if status < 0 else self.child.last_words(1)
        return cause or f"exit status {status}", status < 0
