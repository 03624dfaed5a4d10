"""One worker's process, on this machine or inside a Ray actor."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.core.preloading import PreloadsWorkers
from robotrial.core.simulator import built_in_simulators
from robotrial.helpers import caches
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.runner.children import BaseChild, Child
from robotrial.runner.egl import drawing_variables
from robotrial.runner.fork_server import ForkServer

if TYPE_CHECKING:
    from robotrial.runner.config import RunConfig

EXIT_WAIT_S = 2
"""How long a worker that is ending is given to do so."""

_WORKER_MODULE = "robotrial.runner.worker"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_limits() -> dict[str, str]:
    """The environment variables that give a worker's numerical libraries one thread, unless the user has set them.

    A policy's own arithmetic can vary with its threads, so their number does not follow the number of workers.
    """
    return {name: os.environ.get(name, "1") for name in _THREAD_VARIABLES}


@contextmanager
def started_fork_server(config: "RunConfig") -> Iterator[ForkServer | None]:
    """Start the process that forks a run's workers. It needs no folder, so it can start before the input is checked.

    Yields:
        The server, or `None` on a cluster, and on macOS, whose system libraries do not survive a fork.
    """
    if config.ray_address is not None or sys.platform != "linux":
        yield None
        return

    caches.redirect_unwritable()  # A library may read the place of its cache on import.
    has_model = not config.replay and config.policy not in BUILT_IN_POLICIES
    cameras = has_model and config.obs_mode != "state"
    modules = [_WORKER_MODULE]
    for simulator in built_in_simulators():
        if isinstance(simulator, PreloadsWorkers):
            modules += simulator.worker_modules(config, cameras)
    with closing(ForkServer(modules, thread_limits())) as fork_server:
        yield fork_server


class WorkerProcess:
    """A process that runs `robotrial.runner.worker`, and the connection to it.

    Attributes:
        connection: The coordinator's end of the connection.
        child: The process.
    """

    def __init__(self, log: Path, environment: Mapping[str, str], fork_server: ForkServer | None = None) -> None:
        """Start the worker, with `environment` added to the variables of this process."""
        variables = {**environment, **drawing_variables(environment), "PYTHONPATH": os.pathsep.join(sys.path)}
        self.connection, worker_end = Pipe()
        with worker_end:
            self.child = _start(worker_end.fileno(), log, variables, fork_server)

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


def _start(descriptor: int, log: Path, variables: Mapping[str, str], fork_server: ForkServer | None) -> BaseChild:
    """Fork a worker. Without a fork server, or after its end, the worker is a new interpreter."""
    if fork_server is not None:
        with suppress(ConnectionError):
            return fork_server.fork(descriptor, log, variables)
    return Child(["-m", _WORKER_MODULE, str(descriptor)], log, variables, pass_fds=[descriptor])
