"""A process that imports what workers need while the run is planned, and then forks each worker.

So a worker starts within milliseconds, and all workers share the memory of their libraries. Like a `Child`, a fork
leads a process group of its own and has a log of its own. It dies with the fork server, which dies with the run.

The server runs as `python -m robotrial.runner.fork_server FD MODULE...`, where FD is its end of the control socket.
Each fork also has a link between the run and the server. The run sends the fork's variables and `sys.path` over it,
and later `None` to have it killed. The server sends back its exit status.
"""

import gc
import os
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module, invalidate_caches
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from robotrial.runner.children import GRACE_S, BaseChild, Child, kill_group_on_close

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_DESCRIPTORS_PER_REQUEST = 3


class ForkServer:
    """The run's handle on a fork server.

    Args:
        modules: What the server imports. Each fork runs the `main` of the first. No import may start a thread, use a
            GPU, or read a variable that differs between the forks.
        environment: Variables that the server gets besides those of this process.
    """

    def __init__(self, modules: Sequence[str], environment: Mapping[str, str]) -> None:
        self._control, server_end = socket.socketpair()
        with server_end:
            descriptor = server_end.fileno()
            arguments = ["-m", __name__, str(descriptor), *modules]
            variables = {**environment, "PYTHONPATH": os.pathsep.join(sys.path)}
            self._child = Child(arguments, Path(os.devnull), variables, pass_fds=[descriptor])

    def fork(self, descriptor: int, log: Path, environment: Mapping[str, str]) -> "Fork":
        """Ask for a fork, and do not wait for it. It gets the variables and the `sys.path` that this process has now.

        Args:
            descriptor: A file descriptor that the fork inherits. Its number there is the fork's only argument.
            log: The file that gets its standard output and error.
            environment: Variables that it gets besides those of this process.

        Raises:
            ConnectionError: If the server has ended.
        """
        return Fork(self._control, descriptor, log, environment)

    def close(self) -> None:
        """End the server, and with it all forks that still run."""
        self._control.close()
        self._child.stop()


class Fork(BaseChild):
    """A process of a fork server, which reaps it and says how it has ended."""

    def __init__(self, control: socket.socket, descriptor: int, log: Path, environment: Mapping[str, str]) -> None:
        self._status: int | None = None
        self._link, server_end = Pipe()
        with server_end, self._open_log(log) as output:
            socket.send_fds(control, [b"\0"], [server_end.fileno(), output.fileno(), descriptor])
        variables = {**os.environ, "PYTHONUNBUFFERED": "1", **environment}
        self._link.send((variables, sys.path))

    @property
    def status(self) -> int | None:
        """The process's exit status, negative for a signal, or `None` while it runs."""
        self.wait(0)
        return self._status

    def wait(self, timeout_s: float) -> None:
        """Wait until the process has ended, or the time is up."""
        if self._status is not None or not self._link.poll(timeout_s):
            return
        try:
            self._status = self._link.recv()
        except (EOFError, ConnectionError):  # The server has ended, which kills its forks.
            self._status = -signal.SIGKILL

    def stop(self) -> None:
        """End the process and all that it has started."""
        with suppress(ConnectionError):
            self._link.send(None)
        self.wait(GRACE_S)
        self._link.close()


# In the server's process.


class _Running(NamedTuple):
    """A fork that the server has not yet reaped."""

    pid: int
    link: Connection
    lifeline: int
    """The server's end of the pipe that is the fork's standard input."""


class _Server:
    """Forks, kills and reaps, all in one thread, as a fork would inherit the locks of any other."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._forks: list[_Running] = []

        # The end of a fork wakes the server through this pair, which only a signal with a handler is written to.
        self._wakeups, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> int:
        """Serve until the run hangs up, and then exit. This returns only in a fork, with its inherited descriptor."""
        while True:
            links = [fork.link for fork in self._forks]
            readable = wait([self._control, self._wakeups, *links])
            if self._wakeups in readable:
                self._wakeups.recv(1)

            for fork in list(self._forks):
                if fork.link in readable or _has_ended(fork.pid):
                    self._reap(fork)

            if self._control in readable:
                descriptor = self._fork()
                if descriptor is not None:
                    return descriptor

    def _fork(self) -> int | None:
        """Carry out the next request. Returns the inherited descriptor in the fork, and `None` in the server."""
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, _DESCRIPTORS_PER_REQUEST)
        if not descriptors:
            sys.exit()
        link_descriptor, log, inherited = descriptors
        link = Connection(link_descriptor)
        variables, path = link.recv()
        standard_input, lifeline = os.pipe()

        pid = os.fork()
        self._forks.append(_Running(pid, link, lifeline))
        if pid == 0:
            self._let_go()
            _settle_in(standard_input, log, variables, path)
            return inherited

        for descriptor in (standard_input, log, inherited):
            os.close(descriptor)
        return None

    def _reap(self, fork: _Running) -> None:
        """Kill what is left of a fork and its group, and report its status."""
        os.kill(fork.pid, signal.SIGKILL)  # It may not have its group yet.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(fork.pid, signal.SIGKILL)
        _, wait_status = os.waitpid(fork.pid, 0)

        with suppress(ConnectionError):
            fork.link.send(os.waitstatus_to_exitcode(wait_status))
        fork.link.close()
        os.close(fork.lifeline)
        self._forks.remove(fork)

    def _let_go(self) -> None:
        """In a fork: give up all that is the server's, or the server's end would go unnoticed."""
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        for own_socket in (self._control, self._wakeups, self._waker):
            own_socket.close()
        for fork in self._forks:
            fork.link.close()
            os.close(fork.lifeline)


def _has_ended(pid: int) -> bool:
    """Whether a fork has ended. It is not reaped, so no other process can get the id of its group yet."""
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _settle_in(standard_input: int, log: int, variables: dict[str, str], path: list[str]) -> None:
    """Make a fork what a new `Child` would be."""
    os.setsid()
    os.dup2(standard_input, _STDIN)
    os.dup2(log, _STDOUT)
    os.dup2(log, _STDERR)
    os.close(standard_input)
    os.close(log)

    os.environ.clear()
    os.environ.update(variables)
    sys.path[:] = path
    invalidate_caches()

    import numpy as np  # The run's own process imports this module before it needs NumPy.

    np.random.seed()  # Else all forks would draw the same numbers. The module `random` sees to that itself.


def main() -> None:
    """Import the modules, serve, and in each fork run the first module's `main`."""
    kill_group_on_close(_STDIN)
    control, main_module, *other_modules = sys.argv[1:]

    gc.disable()  # Imports make little garbage, and a collection in a fork would copy every page that it visits.
    for module in (main_module, *other_modules):
        with suppress(Exception):  # A fork that needs the module meets the same error, and has a log for it.
            import_module(module)
    gc.freeze()
    gc.enable()

    descriptor = _Server(socket.socket(fileno=int(control))).serve()
    sys.argv[1:] = [str(descriptor)]
    import_module(main_module).main()


if __name__ == "__main__":
    main()
