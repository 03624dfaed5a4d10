"""One worker's process, on this machine or inside a Ray actor."""

import os
import signal
import sys
from collections.abc import Mapping
from multiprocessing import Pipe
from pathlib import Path

from robotrial.runner.children import Child
from robotrial.runner.egl import drawing_variables

EXIT_WAIT_S = 2
"""How long a worker that is ending is given to do so."""

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_limits() -> dict[str, str]:
    """The environment variables that give a worker's numerical libraries one thread, unless the user has set them.

    A policy's own arithmetic can vary with its threads, so their number does not follow the number of workers.
    """
    return {name: os.environ.get(name, "1") for name in _THREAD_VARIABLES}


class WorkerProcess:
    """A process that runs `robotrial.runner.worker`, and the connection to it.

    Attributes:
        connection: The coordinator's end of the connection.
        child: The process.
    """

    def __init__(self, log: Path, environment: Mapping[str, str]) -> None:
        """Start the worker, with `environment` added to the variables of this process."""
        variables = {**environment, **drawing_variables(environment), "PYTHONPATH": os.pathsep.join(sys.path)}
        self.connection, worker_end = Pipe()
        with worker_end:
            descriptor = worker_end.fileno()
            arguments = ["-m", "robotrial.runner.worker", str(descriptor)]
            self.child = Child(arguments, log, variables, pass_fds=[descriptor])

    @property
    def has_ended(self) -> bool:
        """Whether the worker has ended and left no message, even if a fork of it keeps the connection open."""
        return self.child.status is not None and not self.connection.poll()

    def post_mortem(self) -> tuple[str, bool]:
        """Why the worker ended, in a few words, and whether a signal killed it."""
        self.child.wait(EXIT_WAIT_S)
        status = self.child.status or 0
        was_killed = status < 0
        cause = signal.strsignal(-status) if was_killed else self.child.last_words(1)
        return cause or f"exit status {status}", was_killed
