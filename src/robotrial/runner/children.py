"""Processes that never outlive the run, even when it is killed.

Each child leads a process group of its own, and watches a pipe whose other end only the run holds.
Run as a module, this file is such a child: it keeps a user's shell command in its group.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

GRACE_S = 5.0
"""Between asking a user's command to end and killing it."""


class Child:
    """Runs Python with `arguments`, and appends its output to `log`."""

    def __init__(
        self, arguments: Sequence[str], log: Path, environment: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> None:
        self.log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            self._log_start = output.tell()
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
        """The exit status, negative for a signal, or `None` while it runs."""
        return self._process.poll()

    def wait(self, timeout_s: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_s)

    def stop(self, patience_s: float = 0.0) -> None:
        """End it, and all that it has started."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        try:
            self.wait(patience_s)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def last_words(self, lines: int) -> str:
        with self.log.open("rb") as file:
            file.seek(max(self._log_start, self.log.stat().st_size - 8000))
            return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-lines:])


def _take_lifeline() -> int:
    """The pipe is taken off the standard input, so that no other code waits on it."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return lifeline


def die_with_parent() -> None:
    lifeline = _take_lifeline()
    if sys.platform == "linux":  # The kernel also reaches a process that is stopped, or that holds the interpreter.
        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _keep(command: str, folder: str) -> None:
    lifeline = _take_lifeline()
    # The command's processes inherit this pipe, so its end tells that they have left.
    reader, writer = os.pipe()
    shell = subprocess.Popen(command, shell=True, cwd=folder, pass_fds=[writer])
    os.close(writer)
    while not select.select([lifeline], [], [], 0.1)[0]:
        if shell.poll() is not None:
            print(f"The command ended with status {shell.returncode}.")
            break
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)
    select.select([reader], [], [], GRACE_S)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _keep(*sys.argv[1:])
