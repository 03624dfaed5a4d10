"""What a pool of workers does, how large it is, and the pool of processes on this machine."""

import math
from collections.abc import Iterator
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, Protocol

from robotrial.core.trial import Job
from robotrial.policies.choice import BUILT_IN, is_replaced, is_server
from robotrial.policies.toyblocks import MAX_TWO_LEVEL_ENVS, has_high_level, is_exclusive
from robotrial.policies.two_level.choice import BUILT_IN as BUILT_IN_HIGH_LEVELS
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import worker_folder
from robotrial.runner.messages import Died, Draw, DrawCameras, Message, Report, Setup
from robotrial.runner.plan import replicas
from robotrial.runner.process import WorkerProcess, thread_limits
from robotrial.runner.worker_channel import WorkerChannel

Order = Setup | list[Job] | Draw | DrawCameras | None
_GPU_PHYSICS_WORKERS, _GPU_PHYSICS_ENVS = 4, 1024
"""While one worker scores and resets on the host, the others use the card. More would only queue for it."""
_WAVES = 8
"""A run that may stop early starts at most this part of its trials at once, or a decision would spare none."""


class Pool(Protocol):
    """Workers are known by number. One that dies can be started again under the same number."""

    size: int
    """How many workers it aims at. On a cluster this changes during a run."""
    num_envs: int
    waiting: set[int]
    """The workers that wait for an answer."""

    def fill(self) -> None:
        """Start the workers that do not run."""

    def send(self, number: int, order: Order) -> None: ...

    def kill(self, number: int, reason: str) -> None:
        """Stop a worker at once. The next message from it is a `Died` with this reason."""

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The messages that have arrived, after a wait of at most `timeout_s`."""


def loads_model(config: RunConfig) -> bool:
    """Whether each worker holds a model of its own."""
    models = [] if config.policy in BUILT_IN or config.replay or is_replaced(config) else [config.policy]
    models += [] if config.high_level in (None, *BUILT_IN_HIGH_LEVELS) else [config.high_level]
    return any(name is not None and not is_server(name) for name in models)


def choose_size(
    config: RunConfig, trials: int, policy: dict[str, Any] | None = None, high_level: dict[str, Any] | None = None
) -> tuple[int, int]:
    """How many workers there are, and how many environments each has, given the metadata of the levels' servers."""
    loaded = loads_model(config)
    exclusive = [said for said in (policy, high_level) if said and is_exclusive(said)]
    if config.num_workers or config.gpus:
        workers = config.num_workers or len(config.gpus)
    elif exclusive or config.server_per_worker or loaded:
        workers = 1  # Each worker would load its own copy of a model.
    elif config.physics == "gpu":
        workers = min(_GPU_PHYSICS_WORKERS, machine.room_for_workers(), math.ceil(trials / _GPU_PHYSICS_ENVS))
    else:
        workers = machine.room_for_workers()
    if not (config.num_workers or is_exclusive(high_level or {})):
        workers = max(workers, len(replicas(config)))
    workers = max(1, min(workers, trials))
    num_envs = config.num_envs or (_GPU_PHYSICS_ENVS if config.physics == "gpu" else 50)
    if any(map(has_high_level, exclusive)):
        num_envs = min(num_envs, MAX_TWO_LEVEL_ENVS)
    waves = _WAVES if config.stop_when_decided and not config.num_envs else 1
    return workers, max(1, min(num_envs, math.ceil(trials / workers / waves)))


class LocalPool:
    def __init__(self, config: RunConfig, size: int, num_envs: int, folder: Path) -> None:
        self.size, self.num_envs, self._folder = size, num_envs, folder
        self.waiting: set[int] = set()
        self._setup = Setup(config, num_envs, max(1, machine.cores() // size))
        self._workers: dict[int, WorkerProcess] = {}
        self._lines: dict[int, WorkerChannel] = {}
        self._killed: dict[int, Died] = {}

    def __enter__(self) -> "LocalPool":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            idle = sorted(self.waiting)  # These can close their connections in good order.
            for number in idle:
                self.send(number, None)
            for number in idle:
                self._workers[number].child.wait(2)
        finally:
            for number in list(self._workers):
                self._remove(number)

    def fill(self) -> None:
        for number in range(self.size):
            if number not in self._workers and number not in self._killed:
                self._start(number)

    def send(self, number: int, order: Order) -> None:
        self.waiting.discard(number)
        if number in self._lines:
            self._lines[number].send(order)

    def kill(self, number: int, reason: str) -> None:
        if number in self._workers:
            self._killed[number] = Died(f"{reason} Its log is {self._workers[number].child.log}.", killed=True)
            self._remove(number)

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        while self._killed:
            timeout_s = 0
            yield self._killed.popitem()
        ready = wait([line.fileno() for line in self._lines.values()], timeout_s)
        for number, line in list(self._lines.items()):
            if self._lines.get(number) is not line:
                continue
            if line.fileno() in ready:
                try:
                    message = line.recv()
                except (EOFError, OSError):
                    message = self._bury(number)
                if isinstance(message, Report):
                    self.waiting.add(number)
                yield number, message
            elif self._workers[number].child.status is not None and not line.poll(1):  # A fork of it holds the line.
                yield number, self._bury(number)

    def _start(self, number: int) -> None:
        environment = thread_limits()
        if gpus := self._setup.config.gpus:
            environment |= machine.placed_on(gpus[number % len(gpus)])
        log = worker_folder(self._folder, number, self._setup.config.seed) / "worker.log"
        self._workers[number] = WorkerProcess(log, environment)
        self._lines[number] = WorkerChannel(self._workers[number].connection)
        self.send(number, self._setup.for_worker(number))

    def _bury(self, number: int) -> Died:
        worker = self._workers[number]
        cause, killed = worker.post_mortem()
        self._remove(number)
        return Died(f"The worker died ({cause}). Its log is {worker.child.log}.", killed)

    def _remove(self, number: int) -> None:
        self.waiting.discard(number)
        self._workers.pop(number).child.stop()
        self._lines.pop(number).close()
