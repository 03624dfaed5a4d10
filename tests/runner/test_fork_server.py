"""A fork is what a new process would be, but for its imports."""

import os
import signal
import sys
from contextlib import closing, contextmanager
from multiprocessing import Pipe
from pathlib import Path

import psutil
import pytest
from support.commands import wait_for

from robotrial import RunConfig
from robotrial.runner.fork_server import ForkServer
from robotrial.runner.process import thread_limits
from robotrial.worlds.blocks.simulator import BlocksSimulator
from robotrial.worlds.robosuite.simulator import RobosuiteSimulator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux.")

OBEYING = """
import os, random, subprocess, sys
from multiprocessing.connection import Connection
import numpy.random
from robotrial.runner.children import die_with_parent

def main():
    die_with_parent()
    connection = Connection(int(sys.argv[1]))
    while True:
        connection.send(eval(connection.recv()))
"""


class Obeying:
    """A fork that evaluates expressions."""

    def __init__(self, server, name, **variables):
        self.connection, other_end = Pipe()
        with other_end:
            self.child = server.fork(other_end.fileno(), Path(name, "log").absolute(), variables)

    def ask(self, expression):
        self.connection.send(expression)
        return self.connection.recv()


@pytest.fixture(autouse=True)
def obeying_module(monkeypatch):
    Path("obeying.py").write_text(OBEYING)
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.fixture
def server():
    with closing(ForkServer(["obeying", "not_installed"], thread_limits())) as server:
        yield server


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_fork_has_its_own_log_variables_and_random_numbers_and_the_present_path(server, monkeypatch):
    Path("later").mkdir()
    Path("later/late_module.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(Path("later").absolute())
    monkeypatch.setenv("LATE", "yes")
    forks = {name: Obeying(server, name, NAME=name) for name in "ab"}

    for name, fork in forks.items():
        assert fork.ask("os.environ['NAME'], os.environ['LATE'], os.getcwd()") == (name, "yes", str(Path.cwd()))
        assert fork.ask("__import__('late_module').VALUE") == 7
        fork.ask("print(os.environ['NAME']), print('error', file=sys.stderr)")
        assert fork.child.last_words(5) == f"{name}\nerror"
    for draw in ("numpy.random.random()", "random.random()"):
        assert forks["a"].ask(draw) != forks["b"].ask(draw)


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(3)", 3), ("1 / 0", 1), ("os.kill(os.getpid(), 15)", -15)])
def test_the_end_of_a_fork_is_told_and_takes_along_what_it_has_started_and_no_other_fork(server, ending, status):
    fork = Obeying(server, "a")
    other = Obeying(server, "b")
    sleeper = fork.ask("subprocess.Popen(['sleep', '600']).pid")
    assert fork.child.status is None

    fork.connection.send(ending)
    fork.child.wait(60)
    assert fork.child.status == status
    wait_for(lambda: has_ended(sleeper))
    assert other.ask("1 + 1") == 2


def test_a_fork_can_be_stopped_before_it_exists(server):
    fork = Obeying(server, "a")
    fork.child.stop()
    with pytest.raises(EOFError):
        fork.connection.recv()
    assert Obeying(server, "b").ask("1 + 1") == 2


def test_even_frozen_forks_end_with_the_server(server):
    forks = [Obeying(server, name) for name in "ab"]
    pids = [fork.ask("os.getpid()") for fork in forks]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)

    server.close()
    wait_for(lambda: all(map(has_ended, pids)))
    assert [fork.child.status for fork in forks] == [-signal.SIGKILL] * 2


@contextmanager
def fork_after(modules):
    """A fork of a server that has imported a worker's modules, and has started no thread with that."""
    with closing(ForkServer(["obeying", "robotrial.runner.worker", *modules], {"OPENBLAS_NUM_THREADS": "1"})) as server:
        fork = Obeying(server, "a")
        assert psutil.Process(fork.ask("os.getppid()")).num_threads() == 1
        yield fork


def test_the_modules_of_the_blocks_world_use_no_device():
    modules = BlocksSimulator().worker_modules(RunConfig(problem="stack3", physics="gpu"), cameras=True)
    with fork_after(modules) as fork:
        assert set(modules) <= fork.ask("set(sys.modules)")
        assert fork.ask("sys.modules['warp']._src.context.runtime is None")


def test_the_modules_of_libero_leave_the_choice_of_opengl_to_the_worker():
    task, *libraries = RobosuiteSimulator().worker_modules(RunConfig(task="libero_spatial"), cameras=True)
    with fork_after([task, *libraries]) as fork:
        imported = fork.ask("set(sys.modules)")
    assert task in imported
    assert "mujoco" not in imported
