"""A command goes on when nobody reads what it prints."""

import os
import pty
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, call, read_json, wait_for
from support.toy import SEEKER, TOY, Seeker

RUN = f"run --task {TOY} --num-episodes 8 --num-envs 2 --num-workers 1 --videos none --output-dir out"


class Talkative(Seeker):
    """A policy that prints in each call."""

    def infer(self, obs):
        print("Thinking.", flush=True)
        return super().infer(obs)


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    here = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(here), str(here.parent)]))


def start(line, output):
    """Start a command that writes both its streams to a file descriptor, which is closed here."""
    process = subprocess.Popen(
        shlex.split(f"{ROBOTRIAL} {line}"), stdin=subprocess.DEVNULL, stdout=output, stderr=output
    )
    os.close(output)
    return process


def abandoned_pipe():
    """Return the writing end of a pipe whose reader has left."""
    reader, writer = os.pipe()
    os.close(reader)
    return writer


def assert_finished():
    summary = read_json("out/summary.json")
    assert (summary["n_errors"], summary["n_unfinished"], summary["stop_reason"]) == (0, 0, None)


def test_a_run_outlives_its_terminal():
    Path("hold").touch()
    emulator, terminal = pty.openpty()
    with start(f"{RUN} --policy {SEEKER}", terminal) as process:
        try:
            wait_for(lambda: any(Path().glob("held_*")))
            os.close(emulator)
            worker = next(Path().glob("held_*")).name.removeprefix("held_")
            os.kill(int(worker), signal.SIGKILL)  # The run warns of that.
        finally:
            Path("hold").unlink()
    assert process.returncode == 0
    assert_finished()


def test_a_run_and_its_server_outlive_their_pipes():
    reader, writer = os.pipe()
    with start(f"serve {Path(__file__).stem}:Talkative --port 0", writer) as server:
        try:
            with os.fdopen(reader) as said:
                url = said.readline().split()[-1]
            assert start(f"{RUN} --policy {url}", abandoned_pipe()).wait() == 0
        finally:
            server.terminate()
    assert server.returncode == 0
    assert_finished()


def test_a_run_needs_no_open_stream():
    assert subprocess.run(f"{ROBOTRIAL} {RUN} --policy zero <&- >&- 2>&-", shell=True).returncode == 0
    assert_finished()


def test_the_exit_status_is_the_commands_own():
    call(f"{RUN} --policy {SEEKER} --output-dir good")
    call(f"{RUN} --policy zero --episode-length-s 30")
    assert start("compare good out --fail-on-regression", abandoned_pipe()).wait() == 3


def test_results_that_do_not_fit_into_their_file_are_an_error():
    ended = subprocess.run(f"{ROBOTRIAL} --version > /dev/full", shell=True, capture_output=True, text=True)
    assert ended.returncode != 0
    assert ended.stderr.startswith("Error: Cannot write (No space left on device).")
