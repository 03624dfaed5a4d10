"""Injects one fault after another into a real run, and checks its trials against those of an undisturbed run."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import psutil

import robotrial
from robotrial.results.store import open_store
from support.chaos_parts import first_draws
from support.commands import call, hashes, started, wait_for


class Setup(NamedTuple):
    """A world, as flags of `robotrial run`, and the policy that is served for it."""

    flags: str
    policy: str
    connections: int = 2
    """How many each worker opens: one for each group of its trials, unless the policy is stateful."""


TOY = Setup("--task support.chaos_parts:Hanging", "support.chaos_parts:Brittle")
GAMBLE = Setup("--task support.chaos_parts:Hanging --episode-length-s 2", "support.chaos_parts:Gambler", connections=1)
BLOCKS = Setup(
    "--problem stack2 --obs-mode state --episode-length-s 0.4 --action-horizon 3",
    "robotrial.policies.baselines:RandomPolicy",
)

_WORKER_FAULTS = ("kill_worker", "stop_worker", "hang_in_world", "hang_at_start")
_SERVER_FAULTS = ("kill_server", "stall", "late", "garbage")
_COMMAND_FAULTS = ("kill_coordinator", "fill_disk", "second_command")
_POLICY_FAULTS = ("raise_in_policy", "exit_in_policy", "wrong_shape")
KINDS = _WORKER_FAULTS + _SERVER_FAULTS + _COMMAND_FAULTS + _POLICY_FAULTS
GAMBLE_KINDS = (*KINDS, "nan_in_policy")
"""A NaN on order would change the trial of a policy that repeats. `Brittle` has NaNs of its own."""
_WORKERS = 2
_ENVS = 4
_TRIALS_PER_FAULT = 64
_TRIALS_BETWEEN_FAULTS = 16
"""This many trials end between two faults, as a trial that is lost three times is rightly given up."""
_OUT = Path("out")


@contextmanager
def unruly_server(policy, port, deadline_s, seed):
    """Serve a policy with `UnrulyServer` in a new process. Yield the process and its port."""
    with subprocess.Popen(
        [sys.executable, "-m", "support.chaos_parts", json.dumps([policy, port, deadline_s, seed])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
    ) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


def measure_patience():
    """Return a limit in seconds that a worker's start keeps by a wide margin, however loaded this machine is."""
    start = time.monotonic()
    subprocess.run([sys.executable, "-c", "import robotrial.runner.worker"], check=True)
    return max(4, round(4 * (time.monotonic() - start)))


def stored(folder):
    """Return the bytes of every trial's states and actions."""
    with open_store(Path(folder)) as store:
        return [(rollout.states.tobytes(), rollout.actions.tobytes()) for rollout in store.rollouts()]


def campaign(faults, seed, world=TOY, nodes=None):
    """Make one run in the working directory under `faults`, in a seeded order. Return how many of each took effect."""
    episodes = _TRIALS_PER_FAULT // 2 * (len(faults) + 1)
    flags = f"{world.flags} --num-episodes {episodes} --policy-seed 1,2 --seed {seed} --videos none --no-save-lerobot"
    with ExitStack() as stack:
        chaos = Chaos(stack, flags, world, seed, nodes)
        for kind in chaos.random.sample(faults, len(faults)):
            chaos.strike(kind)
        chaos.finish()
    if world == GAMBLE:
        check_against_first_draws()
    else:
        check_against_undisturbed(f"{flags} --policy {world.policy}")
    return chaos.landed


def check_against_undisturbed(flags):
    """A policy that repeats must give the same bytes, and bounds that are the true rate."""
    with started(f"run {flags} --num-workers 1 --output-dir undisturbed") as command:
        ended = command.end()
    assert ended.status == 0, ended.err
    assert hashes(_OUT) == hashes("undisturbed")
    assert stored(_OUT) == stored("undisturbed")
    result = robotrial.load(_OUT)
    rate = robotrial.load("undisturbed").success.rate
    assert result.n_restarted > 0
    assert result.bounds == (rate, rate)


def check_against_first_draws():
    """Of a policy that does not repeat, every score that is trusted must be that of the trial's first try."""
    result = robotrial.load(_OUT)
    draws = first_draws()
    assert len(draws) == result.header.num_trials
    for trial, record in enumerate(result.records()):
        assert record["in_doubt"] or record["success"] == draws[trial], record
    assert 0 < result.n_in_doubt < result.success.n / 2
    assert result.bounds[0] <= true_rate() <= result.bounds[1]


def true_rate():
    """Return the gambler's rate, had every first try counted."""
    return fmean(first_draws().values())


class Chaos:
    """A run and its server. Each fault is a method, which returns only once it has seen the fault take effect."""

    def __init__(self, stack, flags, world, seed, nodes):
        self._stack = stack
        self._policy = world.policy
        self._connections = _WORKERS * world.connections
        self._nodes = nodes
        self.random = random.Random(seed)
        self.landed = Counter()
        self._stderr = ""

        self._patience_s = measure_patience()
        if nodes or world not in (TOY, GAMBLE):  # Such workers take longer to start.
            self._patience_s *= 3

        self._start_server(0)
        if nodes:
            flags += f" --ray-address {nodes.address}"
        self._start(
            f"run {flags} --policy ws://127.0.0.1:{self._port} --num-workers {_WORKERS} --num-envs {_ENVS} "
            f"--worker-timeout-s {self._patience_s} --policy-timeout-s {self._patience_s / 2} --output-dir {_OUT}"
        )

    def strike(self, kind):
        """Wait until all workers are connected and some more trials have ended, and then inject one fault."""
        self._wait(lambda: Path("clients").read_text() == str(self._connections))
        goal = self._ended() + _TRIALS_BETWEEN_FAULTS
        self._wait(lambda: self._ended() >= goal, go=True)
        time.sleep(self.random.uniform(0, 0.05))
        assert self._command.process.poll() is None, self._command.end()
        getattr(self, f"_{kind}")()
        self.landed[kind] += 1

    def finish(self):
        """Let the run end, and check that it has reported each hang and each bad reply."""
        Path("unpaced").touch()
        self._wait(lambda: self._command.process.poll() == 0)
        self._end()

        stderr = self._stderr
        hangs = sum(self.landed[kind] for kind in ("stop_worker", "hang_in_world", "hang_at_start"))
        assert stderr.count("made no progress") >= hangs, stderr
        assert stderr.count("did not answer within") >= self.landed["stall"] + self.landed["late"], stderr
        assert stderr.count("cannot be read") + stderr.count("<html>") >= self.landed["garbage"], stderr

    def _kill_worker(self):
        self._signal_worker(signal.SIGKILL)

    def _stop_worker(self):
        self._signal_worker(signal.SIGSTOP)

    def _hang_in_world(self):
        workers = self._workers()
        self._order("hang_in_world")
        self._wait(lambda: not all(worker.is_running() for worker in workers))

    def _hang_at_start(self):
        Path("hang_at_start").touch()
        self._kill_worker()
        self._wait(lambda: not Path("hang_at_start").exists())
        workers = self._workers()
        self._wait(lambda: not all(worker.is_running() for worker in workers))

    def _kill_server(self):
        self._server.kill()
        self._server.wait()
        self._start_server(self._port)

    def _stall(self):
        self._spoil_reply("stall")

    def _late(self):
        self._spoil_reply("late")

    def _garbage(self):
        self._spoil_reply("garbage")

    def _raise_in_policy(self):
        self._order("raise_in_policy")

    def _nan_in_policy(self):
        self._order("nan_in_policy")

    def _exit_in_policy(self):
        self._order("exit_in_policy")
        self._server.wait()
        self._start_server(self._port)

    def _wrong_shape(self):
        Path("wrong_shape").touch()
        ended = self._run_until_it_stops()
        assert ended.status == 2, ended
        assert "returned actions of shape" in ended.err, ended.err
        self._start(f"resume {_OUT}")

    def _kill_coordinator(self):
        if sys.platform == "linux":  # Not even a frozen worker outlives it.
            self.random.choice(self._workers()).suspend()
        self._command.process.kill()
        assert self._end().status == -signal.SIGKILL
        self._start(f"resume {_OUT}")

    def _fill_disk(self):
        """The kernel then fails every write beyond a size, some of them half-way."""
        room = self.random.randrange(1000, 30_000)
        resource.prlimit(self._command.process.pid, resource.RLIMIT_FSIZE, (room, room))
        ended = self._run_until_it_stops()
        assert ended.status == 1, ended
        assert "disk" in ended.err.splitlines()[-1], ended.err
        assert "resume" in ended.err.splitlines()[-1], ended.err
        self._start(f"resume {_OUT}")

    def _second_command(self):
        lines = (
            f"resume {_OUT}",
            f"resume {_OUT} --retry-errors",
            f"run {TOY.flags} --policy zero --output-dir {_OUT}",
        )
        refused = call(self.random.choice(lines))
        assert refused.status == 2, refused
        assert "Another command is writing" in refused.err or "it holds a run" in refused.err, refused

    def _kill_node(self):
        busy_nodes = [node for node in self._nodes.nodes[1:] if self._nodes.workers(node)]
        self._nodes.kill_node(self.random.choice(busy_nodes))
        self._nodes.add_node()

    def _signal_worker(self, number):
        worker = self.random.choice(self._workers())
        worker.send_signal(number)
        self._wait(lambda: not worker.is_running())

    def _spoil_reply(self, name):
        """Order the server to spoil one reply, and wait until a worker has logged the failed call."""

        def failed_calls():
            return sum(log.read_text().count("A call to the policy failed") for log in _OUT.glob("workers/*/*.log"))

        before = failed_calls()
        self._order(name)
        self._wait(lambda: failed_calls() > before)

    def _order(self, name):
        """Write the file that orders a fault, and wait until some process has taken it."""
        Path(name).touch()
        self._wait(lambda: not Path(name).exists())

    def _workers(self):
        coordinator = self._command.process
        processes = self._nodes.workers() if self._nodes else psutil.Process(coordinator.pid).children(recursive=True)
        workers = []
        for process in processes:
            with suppress(psutil.Error):
                is_fork_server = process.ppid() == coordinator.pid  # Its forks have the same command line.
                if "robotrial.runner.worker" in process.cmdline() and not is_fork_server:
                    workers.append(process)
        return workers

    def _run_until_it_stops(self):
        """Let the server answer at full speed until the command ends, and return how it ended."""

        def has_stopped():
            Path("go").touch()
            return self._command.process.poll() is not None

        wait_for(has_stopped)
        return self._end()

    def _wait(self, condition, go=False):
        """Wait for a condition, and resume the run if it stops. With `go`, the server answers at full speed."""

        def look():
            if condition():
                return True
            if self._command.process.poll() is not None and not condition():
                ended = self._end()  # Only a server that is slow to come back may stop the run.
                assert "Cannot reach the policy server" in ended.err, ended
                self._start(f"resume {_OUT}")
            if go:
                Path("go").touch()
            time.sleep(0.08)
            return False

        wait_for(look)

    def _ended(self):
        """Return how many trials have ended."""
        with open_store(_OUT) as store:
            return len(store.outcomes())

    def _start(self, line):
        self._command = self._stack.enter_context(started(line))

    def _end(self):
        ended = self._command.end()
        assert "Traceback" not in ended.err, ended.err
        self._stderr += ended.err
        return ended

    def _start_server(self, port):
        server = unruly_server(self._policy, port, self._patience_s / 2, self.random.getrandbits(32))
        self._server, self._port = self._stack.enter_context(server)
