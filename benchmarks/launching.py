"""The workload as a command, for the benchmarks that watch a run from outside."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workload import OPTIONS, serve_command

NO_CAMERAS = {"obs_mode": "state"}


class Process:
    def __init__(self, popen: subprocess.Popen[bytes], output: Path) -> None:
        self.popen, self._output = popen, output

    def wait(self) -> None:
        if self.popen.wait():
            raise self._failure()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self.popen.poll() is not None:
                raise self._failure()
            time.sleep(0.05)

    def _failure(self) -> RuntimeError:
        return RuntimeError(f"{self.popen.args} ended with {self.popen.returncode}:\n{self._output.read_text()}")


@contextmanager
def python(
    *arguments: object, environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> Iterator[Process]:
    """It is killed when the block ends."""
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, stderr=output, env=environment, cwd=folder
        ) as popen,
    ):
        try:
            yield Process(popen, Path(output.name))
        finally:
            popen.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def run_arguments(folder: Path, **options: Any) -> Sequence[str]:
    """For `python`. The run goes to `folder`/run, and its policy notes each call in `folder`/calls."""
    serve = serve_command(json.dumps({"log": str(folder / "calls")}))
    options = OPTIONS | {"serve": serve, "output_dir": folder / "run"} | options
    flags = (f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None)
    return ["-m", "robotrial", "run", *flags]


def first_reply(folder: Path) -> float | None:
    """When the policy first answered, by `time.monotonic`."""
    calls = folder / "calls"
    line, ended, _ = (calls.read_text() if calls.exists() else "").partition("\n")
    return float(line.split()[1]) if ended else None
