"""Running robotrial's commands, and reading what they leave."""

import json
import logging
import os
import shlex
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import psutil

from robotrial.cli import main

_MARK = "ROBOTRIAL_TEST_COMMAND"
_PATIENCE_S = 240
ROBOTRIAL = f"{shlex.quote(sys.executable)} -m robotrial"
UNPRIVILEGED = "" if os.geteuid() else "setpriv --bounding-set=-dac_override --inh-caps=-dac_override"
"""Before a command, this makes the files' permissions hold for root too."""


class Ended(NamedTuple):
    """A command's exit status, and what it printed to stdout and stderr."""

    status: int
    out: str
    err: str


def call(line):
    """Run a command in this process, which saves the start of Python. Its workers are still processes."""
    out = StringIO()
    err = StringIO()
    try:
        with _restoring_logging_and_signals(), redirect_stdout(out), redirect_stderr(err):
            status = main(shlex.split(line))
    except SystemExit as stop:
        status = stop.code
    return Ended(status, out.getvalue(), err.getvalue())


@contextmanager
def _restoring_logging_and_signals():
    """Undo what a command sets up for its whole process."""
    logger = logging.getLogger("robotrial")
    log_handlers = logger.handlers
    propagate = logger.propagate
    level = logger.level
    signal_handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        logger.handlers = log_handlers
        logger.propagate = propagate
        logger.setLevel(level)
        for number, handler in signal_handlers.items():
            signal.signal(number, handler)


class Command:
    """A command in a process group of its own, as a shell starts it. A variable marks all its descendants."""

    def __init__(self, line):
        self._mark = uuid.uuid4().hex
        path = str(Path(__file__).parents[1])
        if os.environ.get("PYTHONPATH"):
            path += os.pathsep + os.environ["PYTHONPATH"]
        self.process = subprocess.Popen(
            shlex.split(f"{ROBOTRIAL} {line}"),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONPATH": path, _MARK: self._mark},
            start_new_session=True,
        )

    def signal(self, number):
        """Send a signal to the whole process group, as a terminal does."""
        os.killpg(self.process.pid, number)

    def wait_for(self, condition):
        """Wait for a condition, and fail if the command ends first."""
        wait_for(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.communicate()

    def end(self):
        """Wait for the command, and for every process that it started. Return how it ended."""
        out, err = self.process.communicate(timeout=_PATIENCE_S)
        wait_for(lambda: not self.family(), 30)
        return Ended(self.process.returncode, out, err)

    def family(self):
        """Return the living processes that carry this command's mark."""
        family = []
        for process in psutil.process_iter(["environ"]):
            variables = process.info["environ"] or {}
            if variables.get(_MARK) == self._mark:
                family.append(process)
        return family


@contextmanager
def started(line):
    """Yield a `Command`, and kill what is left of its processes when the block ends."""
    command = Command(line)
    try:
        yield command
    finally:
        for process in command.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        command.process.communicate()


def wait_for(condition, seconds=_PATIENCE_S):
    """Poll a condition until it holds, and fail if that takes too long."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)


def parse_strict(text):
    """Parse JSON, and fail on the NaN and Infinity that Python would accept."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def read_json(path):
    """Read a file of strict JSON."""
    return parse_strict(Path(path).read_text(encoding="utf-8"))


def hashes(folder):
    """Return each trial's trajectory hash, by episode and seed. No trial may be listed twice or out of order."""
    records = read_json(Path(folder) / "eval_episodes.json")
    keys = [(record["episode_index"], record["policy_seed"]) for record in records]
    assert keys == sorted(set(keys))
    return {key: record["trajectory_sha256"] for key, record in zip(keys, records, strict=True)}
