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
    status: int
    out: str
    err: str


def call(line):
    """A command in this process, which saves the start of Python. Its workers are still processes."""
    logger, out, err = logging.getLogger("robotrial"), StringIO(), StringIO()
    logging_before = logger.handlers, logger.propagate, logger.level
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with redirect_stdout(out), redirect_stderr(err):
            status = main(shlex.split(line))
    except SystemExit as stop:
        status = stop.code
    finally:
        logger.handlers, logger.propagate, level = logging_before
        logger.setLevel(level)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return Ended(status, out.getvalue(), err.getvalue())


class Command:
    """A command in a process group of its own, as a shell starts it. A variable marks all its descendants."""

    def __init__(self, line):
        self._mark = uuid.uuid4().hex
        path = os.pathsep.join([str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])])
        self.process = subprocess.Popen(
            shlex.split(f"{ROBOTRIAL} {line}"),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONPATH": path, _MARK: self._mark},
            start_new_session=True,
        )

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def wait_for(self, condition):
        wait_for(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.communicate()

    def end(self):
        """Waits for the command, and for every process that it started."""
        out, err = self.process.communicate(timeout=_PATIENCE_S)
        wait_for(lambda: not self.family(), 30)
        return Ended(self.process.returncode, out, err)

    def family(self):
        found = psutil.process_iter(["environ"])
        return [process for process in found if (process.info["environ"] or {}).get(_MARK) == self._mark]


@contextmanager
def started(line):
    command = Command(line)
    try:
        yield command
    finally:
        for process in command.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        command.process.communicate()


def wait_for(condition, seconds=_PATIENCE_S):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)


def parse_strict(text):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def read_json(path):
    return parse_strict(Path(path).read_text(encoding="utf-8"))


def hashes(folder):
    """Each trial's trajectory hash, by episode and seed. No trial may be listed twice or out of order."""
    records = read_json(Path(folder) / "eval_episodes.json")
    keys = [(record["episode_index"], record["policy_seed"]) for record in records]
    assert keys == sorted(set(keys))
    return {key: record["trajectory_sha256"] for key, record in zip(keys, records, strict=True)}
