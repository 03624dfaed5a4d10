"""A workload as a command, for the benchmarks that watch a run from outside."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workload import BLOCKS, Workload, serve_command

NO_CAMERAS = {"obs_mode": "state"}

_POLL_INTERVAL_S = 0.05


class Process:
    """A child process whose output goes to a file, and is shown only if the process fails."""

    def __init__(self, popen: subprocess.Popen[bytes], output: Path) -> None:
        self.popen = popen
        self._output = output

    def wait(self) -> None:
        """Wait for the process to end. Raise a `RuntimeError` unless its status is 0."""
        if self.popen.wait() != 0:
            raise self._failure()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Wait for a condition to hold. Raise a `RuntimeError` if the process ends first."""
        while not condition():
            if self.popen.poll() is not None:
                raise self._failure()
            time.sleep(_POLL_INTERVAL_S)

    def output(self) -> str:
        """Return all that the process has printed."""
        return self._output.read_text()

    def _failure(self) -> RuntimeError:
        return RuntimeError(f"{self.popen.args} ended with {self.popen.returncode}:\n{self.output()}")


def search_path(folder: Path) -> dict[str, str]:
    """Return the variable that makes a child process look for modules in `folder` first."""
    folders = [str(folder)]
    if os.environ.get("PYTHONPATH"):
        folders.append(os.environ["PYTHONPATH"])
    return {"PYTHONPATH": os.pathsep.join(folders)}


@contextmanager
def python(
    *arguments: object, environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> Iterator[Process]:
    """Start this Python with the arguments, in `folder`. The process is killed when the block ends.

    It gets the variables of `environment` besides those of this process.
    """
    command = [sys.executable, *map(str, arguments)]
    variables = {**os.environ, **(environment or {})}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # Each start would compile all that it imports.
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=variables, cwd=folder) as popen,
    ):
        try:
            yield Process(popen, Path(output.name))
        finally:
            popen.kill()


def free_port() -> int:
    """Return a port on loopback that nothing uses now."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    """Return whether a server accepts connections at this port on loopback."""
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def run_arguments(folder: Path, workload: Workload = BLOCKS, delay_s: float = 0.0, **options: Any) -> Sequence[str]:
    """Return the arguments for `python` that run a workload.

    Args:
        folder: The run goes to `folder`/run, and its policy logs each call in `folder`/calls.
        workload: The task and its policy.
        delay_s: How long each call of the policy takes.
        **options: Options of the run, over those of the workload. `None` leaves an option out.
    """
    policy_args = workload.policy_args | {"log": str(folder / "calls"), "delay_s": delay_s}
    serve = serve_command(json.dumps(policy_args), workload.policy)
    options = workload.options | {"serve": serve, "output_dir": folder / "run"} | options

    arguments = ["-m", "robotrial", "run"]
    for name, value in options.items():
        if value is not None:
            flag = name.replace("_", "-")
            arguments.append(f"--{flag}={value}")
    return arguments


def first_reply(folder: Path) -> float | None:
    """Return when the policy first answered, by `time.monotonic`, or `None` if it has not yet."""
    log = folder / "calls"
    if not log.exists():
        return None

    first_line, newline, _ = log.read_text().partition("\n")
    if not newline:  # The line is still being written.
        return None

    _start, end = first_line.split()
    return float(end)
