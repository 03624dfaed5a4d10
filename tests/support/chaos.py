"""Striking a real run with one fault after another, and checking its trials against those of an undisturbed run."""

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

import psutil

import robotrial
from robotrial.results.store import open_store
from support.chaos_parts import first_draws
from support.commands import call, hashes, started, wait_for

TOY = "--task support.chaos_parts:Hanging", "support.chaos_parts:Brittle"
GAMBLE = "--task support.chaos_parts:Hanging --episode-length-s 2", "support.chaos_parts:Gambler"
BLOCKS = (
    "--problem stack2 --obs-mode state --episode-length-s 0.4 --action-horizon 3",
    "robotrial.policies.baselines:RandomPolicy",
)
KINDS = (
    *("kill_worker", "stop_worker", "hang_in_world", "hang_at_start"),
    *("kill_server", "stall", "late", "garbage"),
    *("kill_coordinator", "fill_disk", "second_command"),
    *("raise_in_policy", "exit_in_policy", "wrong_shape"),
)
GAMBLE_KINDS = (*KINDS, "nan_in_policy")
"""A NaN on order would change the trial of a policy that repeats. `Brittle` has NaNs of its own."""
_WORKERS, _ENVS, _CALM, _TRIALS_PER_FAULT = 2, 4, 16, 64
"""`_CALM` trials end between two faults, as a trial that is lost three times is rightly given up."""
_OUT = Path("out")


@contextmanager
def unruly_server(policy, port, deadline_s, seed):
    """Yields the process and its port."""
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
    """A limit that a worker's start keeps by a wide margin, however loaded this machine is."""
    start = time.monotonic()
    subprocess.run([sys.executable, "-c", "import robotrial.runner.worker"], check=True)
    return max(4, round(4 * (time.monotonic() - start)))


def stored(folder):
    """The bytes of every trial's states and actions."""
    with open_store(Path(folder)) as store:
        return [(one.states.tobytes(), one.actions.tobytes()) for one in store.rollouts()]


def campaign(faults, seed, world=TOY, nodes=None):
    """One run in the working directory, struck by `faults` in a seeded order. Returns how many of each landed."""
    flags = f"{world[0]} --num-episodes {_TRIALS_PER_FAULT // 2 * (len(faults) + 1)} --policy-seed 1,2 --seed {seed}"
    flags += " --videos none --no-save-lerobot"
    with ExitStack() as stack:
        chaos = Chaos(stack, flags, world, seed, nodes)
        for kind in chaos.random.sample(faults, len(faults)):
            chaos.strike(kind)
        chaos.finish()
    if world == GAMBLE:
        check_against_first_draws()
    else:
        check_against_undisturbed(f"{flags} --policy {world[1]}")
    return chaos.landed


def check_against_undisturbed(flags):
    """A policy that repeats must give the same bytes, and bounds that are the true rate."""
    with started(f"run {flags} --num-workers 1 --output-dir undisturbed") as command:
        assert (ended := command.end()).status == 0, ended.err
    assert hashes(_OUT) == hashes("undisturbed")
    assert stored(_OUT) == stored("undisturbed")
    result = robotrial.load(_OUT)
    rate = robotrial.load("undisturbed").success.rate
    assert result.n_restarted > 0
    assert result.bounds == (rate, rate)


def check_against_first_draws():
    """Of a policy that does not repeat, every score that is trusted must be that of the trial's first try."""
    result, draws = robotrial.load(_OUT), first_draws()
    assert len(draws) == result.header.num_trials
    for trial, record in enumerate(result.records()):
        assert record["in_doubt"] or record["success"] == draws[trial], record
    assert 0 < result.n_in_doubt < result.success.n / 2
    assert result.bounds[0] <= true_rate() <= result.bounds[1]


def true_rate():
    """The gambler's rate, had every first try counted."""
    return fmean(first_draws().values())


class Chaos:
    """Each fault is a method, which returns only once it has seen the fault take effect."""

    def __init__(self, stack, flags, world, seed, nodes):
        self._stack, self._policy, self._nodes = stack, world[1], nodes
        self.random, self.landed, self._said = random.Random(seed), Counter(), ""
        self._patience_s = measure_patience() * (1 if world in (TOY, GAMBLE) and not nodes else 3)
        self._start_server(0)
        flags += f" --ray-address {nodes.address}" if nodes else ""
        self._start(
            f"run {flags} --policy ws://127.0.0.1:{self._port} --num-workers {_WORKERS} --num-envs {_ENVS} "
            f"--worker-timeout-s {self._patience_s} --policy-timeout-s {self._patience_s / 2} --output-dir {_OUT}"
        )

    def strike(self, kind):
        self._wait(lambda: Path("clients").read_text() == str(_WORKERS))
        goal = self._ended() + _CALM
        self._wait(lambda: self._ended() >= goal, go=True)
        time.sleep(self.random.uniform(0, 0.05))
        assert self._command.process.poll() is None, self._command.end()
        getattr(self, f"_{kind}")()
        self.landed[kind] += 1

    def finish(self):
        self._wait(lambda: self._command.process.poll() == 0, go=True)
        self._end()
        hangs = sum(self.landed[kind] for kind in ("stop_worker", "hang_in_world", "hang_at_start"))
        assert self._said.count("made no progress") >= hangs, self._said
        assert self._said.count("did not answer within") >= self.landed["stall"] + self.landed["late"], self._said
        assert self._said.count("cannot be read") + self._said.count("<html>") >= self.landed["garbage"], self._said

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
        wait_for(lambda: Path("go").touch() or self._command.process.poll() is not None)
        ended = self._end()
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
        wait_for(lambda: Path("go").touch() or self._command.process.poll() is not None)
        ended = self._end()
        assert ended.status == 1, ended
        assert "disk" in ended.err.splitlines()[-1], ended.err
        assert "resume" in ended.err.splitlines()[-1], ended.err
        self._start(f"resume {_OUT}")

    def _second_command(self):
        lines = f"resume {_OUT}", f"resume {_OUT} --retry-errors", f"run {TOY[0]} --policy zero --output-dir {_OUT}"
        refused = call(self.random.choice(lines))
        assert refused.status == 2, refused
        assert "Another command is writing" in refused.err or "it holds a run" in refused.err, refused

    def _kill_node(self):
        self._nodes.kill_node(self.random.choice([node for node in self._nodes.nodes[1:] if self._nodes.workers(node)]))
        self._nodes.add_node()

    def _signal_worker(self, number):
        worker = self.random.choice(self._workers())
        worker.send_signal(number)
        self._wait(lambda: not worker.is_running())

    def _spoil_reply(self, name):
        def failed_calls():
            return sum(log.read_text().count("A call to the policy failed") for log in _OUT.glob("workers/*/*.log"))

        before = failed_calls()
        self._order(name)
        self._wait(lambda: failed_calls() > before)

    def _order(self, name):
        Path(name).touch()
        self._wait(lambda: not Path(name).exists())

    def _workers(self):
        found = []
        for child in self._nodes.workers() if self._nodes else psutil.Process(self._command.process.pid).children():
            with suppress(psutil.Error):
                found += [child] if "robotrial.runner.worker" in child.cmdline() else []
        return found

    def _wait(self, condition, go=False):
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
        with open_store(_OUT) as store:
            return len(store.outcomes())

    def _start(self, line):
        self._command = self._stack.enter_context(started(line))

    def _end(self):
        ended = self._command.end()
        assert "Traceback" not in ended.err, ended.err
        self._said += ended.err
        return ended

    def _start_server(self, port):
        server = unruly_server(self._policy, port, self._patience_s / 2, self.random.getrandbits(32))
        self._server, self._port = self._stack.enter_context(server)
