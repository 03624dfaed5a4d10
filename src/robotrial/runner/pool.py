"""Workers as processes on this machine."""

import math
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from robotrial.config import RunConfig
from robotrial.policies.choice import BUILT_IN, is_replaced, is_server
from robotrial.policies.toyblocks import MAX_TWO_LEVEL_ENVS, has_high_level, is_exclusive
from robotrial.policies.two_level.choice import BUILT_IN as BUILT_IN_HIGH_LEVELS
from robotrial.rollout.trial import Job
from robotrial.runner import machine
from robotrial.runner.children import Child
from robotrial.runner.folder import worker_folder
from robotrial.runner.messages import Died, Draw, Message, Report, Setup, Shoot
from robotrial.runner.plan import replicas

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_WAVES = 8
"""A run that may stop early starts at most this part of its trials at once, or a decision would spare none."""


def choose_size(
    config: RunConfig, trials: int, policy: dict[str, Any] | None = None, high_level: dict[str, Any] | None = None
) -> tuple[int, int]:
    """How many workers there are, and how many environments each has, given the metadata of the levels' servers."""
    models = [] if config.policy in BUILT_IN or config.replay or is_replaced(config) else [config.policy]
    models += [] if config.high_level in (None, *BUILT_IN_HIGH_LEVELS) else [config.high_level]
    loaded = any(name is not None and not is_server(name) for name in models)
    exclusive = [said for said in (policy, high_level) if said and is_exclusive(said)]
    if config.num_workers or config.gpus:
        workers = config.num_workers or len(config.gpus)
    elif exclusive or config.server_per_worker or config.physics == "gpu" or loaded:
        workers = 1  # Each worker would load its own copy of a model.
    else:
        workers = machine.room_for_workers()
    if not (config.num_workers or is_exclusive(high_level or {})):
        workers = max(workers, len(replicas(config)))
    workers = max(1, min(workers, trials))
    num_envs = config.num_envs or (1024 if config.physics == "gpu" else 50)
    if any(map(has_high_level, exclusive)):
        num_envs = min(num_envs, MAX_TWO_LEVEL_ENVS)
    waves = _WAVES if config.stop_when_decided and not config.num_envs else 1
    return workers, max(1, min(num_envs, math.ceil(trials / workers / waves)))


class LocalPool:
    """Workers are known by number. One that dies can be started again under the same number."""

    def __init__(self, config: RunConfig, size: int, num_envs: int, folder: Path) -> None:
        self.size, self.num_envs, self._folder = size, num_envs, folder
        self.waiting: set[int] = set()
        """The workers that wait for an answer."""
        self._setup = Setup(config, num_envs, max(1, machine.cores() // size))
        self._workers: dict[int, tuple[Child, Connection]] = {}
        self._killed: dict[int, Died] = {}

    def __enter__(self) -> "LocalPool":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            idle = sorted(self.waiting)  # These can close their connections in good order.
            for number in idle:
                self.send(number, None)
            for number in idle:
                self._workers[number][0].wait(2)
        finally:
            for number in list(self._workers):
                self._remove(number)

    def fill(self) -> None:
        """Start the workers that do not run."""
        for number in range(self.size):
            if number not in self._workers and number not in self._killed:
                self._start(number)

    def send(self, number: int, order: Setup | list[Job] | Draw | Shoot | None) -> None:
        self.waiting.discard(number)
        with suppress(KeyError, OSError):  # `receive` reports the worker's death.
            self._workers[number][1].send(order)

    def kill(self, number: int, reason: str) -> None:
        """Stop a worker at once. The next message from it is a `Died` with this reason."""
        if number in self._workers:
            self._killed[number] = Died(f"{reason} Its log is {self._workers[number][0].log}.", killed=True)
            self._remove(number)

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The messages that have arrived, after a wait of at most `timeout_s`."""
        while self._killed:
            timeout_s = 0
            yield self._killed.popitem()
        ready = wait([connection for _, connection in self._workers.values()], timeout_s)
        for number, (child, connection) in list(self._workers.items()):
            if number not in self._workers:
                continue
            if connection in ready:
                try:
                    message = connection.recv()
                except (EOFError, OSError):
                    message = self._bury(number)
                if isinstance(message, Report):
                    self.waiting.add(number)
                yield number, message
            elif child.status is not None and not connection.poll():  # A process that it forked lives on.
                yield number, self._bury(number)

    def _start(self, number: int) -> None:
        # A policy's own arithmetic can vary with its threads, so their number does not follow the workers'.
        environment = {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        if gpus := self._setup.config.gpus:
            environment |= machine.placed_on(gpus[number % len(gpus)])
        ours, theirs = Pipe()
        with theirs:
            log, descriptor = (
                worker_folder(self._folder, number, self._setup.config.seed) / "worker.log",
                theirs.fileno(),
            )
            child = Child(["-m", "robotrial.runner.worker", str(descriptor)], log, environment, [descriptor])
        self._workers[number] = child, ours
        self.send(number, self._setup.for_worker(number))

    def _bury(self, number: int) -> Died:
        child = self._workers[number][0]
        child.wait(2)
        status = child.status or 0
        self._remove(number)
        cause = signal.strsignal(-status) if status < 0 else child.last_words(1) or f"exit status {status}"
        return Died(f"The worker died ({cause}). Its log is {child.log}.", killed=status < 0)

    def _remove(self, number: int) -> None:
        child, connection = self._workers.pop(number)
        self.waiting.discard(number)
        child.stop()
        connection.close()
