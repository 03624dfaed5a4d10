"""Child processes that never outlive the run, even when it is killed.

Each child leads a process group of its own. Its standard input is a pipe whose other end only the run holds, so the
pipe closes when the run ends, and the child then kills its group.

Run as a script, this file is such a child: it supervises a user's shell command, which runs in its group.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

GRACE_S = 5.0
"""The time between asking a user's command to end and killing it."""

_STDIN = 0
_OWN_GROUP = 0
_LOG_TAIL_BYTES = 8000
_POLL_INTERVAL_S = 0.1


class BaseChild(ABC):
    """A process in a process group of its own, whose output is appended to a log."""

    log: Path

    @property
    @abstractmethod
    def status(self) -> int | None:
        """The process's exit status, negative for a signal, or `None` while it runs."""

    @abstractmethod
    def wait(self, timeout_s: float) -> None:
        """Wait until the process has ended, or the time is up."""

    @abstractmethod
    def stop(self) -> None:
        """End the process and all that it has started."""

    def last_words(self, lines: int) -> str:
        """The last lines that the process has written to its log."""
        with self.log.open("rb") as file:
            file.seek(max(self._log_start, self.log.stat().st_size - _LOG_TAIL_BYTES))
            tail = file.read().decode(errors="replace")
        return "\n".join(tail.strip().splitlines()[-lines:])

    def _open_log(self, log: Path) -> BinaryIO:
        """Open the log for the process, and note where its own lines begin."""
        log.parent.mkdir(parents=True, exist_ok=True)
        output = log.open("ab")
        self.log = log
        self._log_start = output.tell()
        return output


class Child(BaseChild):
    """A new Python interpreter."""

    def __init__(
        self, arguments: Sequence[str], log: Path, environment: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> None:
        """Start the process.

        Args:
            arguments: The arguments of the Python interpreter.
            log: The file that gets its standard output and error.
            environment: Variables that it gets besides those of this process.
            pass_fds: File descriptors that it inherits.
        """
        with self._open_log(log) as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env={**os.environ, "PYTHONUNBUFFERED": "1", **environment},
                pass_fds=pass_fds,
                start_new_session=True,
            )

    @property
    def status(self) -> int | None:
        """The process's exit status, negative for a signal, or `None` while it runs."""
        return self._process.poll()

    def wait(self, timeout_s: float) -> None:
        """Wait until the process has ended, or the time is up."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_s)

    def stop(self, patience_s: float = 0.0) -> None:
        """End the process and all that it has started. It gets `patience_s` to do so by itself."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        try:
            self.wait(patience_s)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def die_with_parent() -> None:
    """In a `Child`: have its process group killed as soon as the run closes the pipe or dies."""
    parent_pipe = _take_parent_pipe()
    kill_group_on_close(parent_pipe)

    def watch() -> None:
        os.read(parent_pipe, 1)
        os.killpg(_OWN_GROUP, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def kill_group_on_close(pipe: int) -> None:
    """On Linux, have the kernel kill this process's group when the other end of a pipe is closed.

    It also reaches a process that is stopped, or that holds the interpreter.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpgrp())
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _take_parent_pipe() -> int:
    """Take the run's pipe off the standard input, so that no other code waits on it. Returns its new descriptor."""
    parent_pipe = os.dup(_STDIN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    return parent_pipe


def _wait_for_close(pipe: int, timeout_s: float) -> bool:
    """Whether a pipe that is never written to has been closed within this time."""
    readable, _, _ = select.select([pipe], [], [], timeout_s)
    return bool(readable)


def _supervise(command: str, directory: str) -> None:
    """Run a shell command until it or the run ends. Then ask the whole group to end, and kill what is left."""
    parent_pipe = _take_parent_pipe()

    # The command's processes inherit this pipe, so it closes when they have all left.
    exit_pipe, inherited_end = os.pipe()
    shell = subprocess.Popen(command, shell=True, cwd=directory, pass_fds=[inherited_end])
    os.close(inherited_end)

    while not _wait_for_close(parent_pipe, _POLL_INTERVAL_S):
        if shell.poll() is not None:
            print(f"The command ended with status {shell.returncode}.")
            break

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(_OWN_GROUP, signal.SIGTERM)
    _wait_for_close(exit_pipe, GRACE_S)
    os.killpg(_OWN_GROUP, signal.SIGKILL)


if __name__ == "__main__":
    _supervise(*sys.argv[1:])
