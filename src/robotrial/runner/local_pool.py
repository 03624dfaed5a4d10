"""Workers as processes on this machine."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Self

from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import worker_log
from robotrial.runner.fork_server import ForkServer
from robotrial.runner.messages import Died, Message, Order, Report, Setup
from robotrial.runner.process import EXIT_WAIT_S, WorkerProcess, thread_limits
from robotrial.runner.worker_channel import WorkerChannel

_LAST_MESSAGE_WAIT_S = 1


class LocalPool:
    """A `Pool` of processes on this machine. As a context manager, it stops them all at the end."""

    def __init__(
        self, config: RunConfig, size: int, num_envs: int, folder: Path, fork_server: ForkServer | None = None
    ) -> None:
        """Prepare `size` workers, which start on `fill` and keep their logs under `folder`."""
        self.size = size
        self.num_envs = num_envs
        self.waiting: set[int] = set()

        self._folder = folder
        self._fork_server = fork_server
        self._setup = Setup(config, num_envs, threads=max(1, machine.cores() // size))
        self._processes: dict[int, WorkerProcess] = {}
        self._channels: dict[int, WorkerChannel] = {}
        self._unreported_deaths: dict[int, Died] = {}
        self._gpu_locks: defaultdict[int, IO[bytes]] = defaultdict(NamedTemporaryFile)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            idle_workers = sorted(self.waiting)  # These can close their connections in good order.
            for number in idle_workers:
                self.send(number, None)
            for number in idle_workers:
                self._processes[number].child.wait(EXIT_WAIT_S)
        finally:
            for number in list(self._processes):
                self._remove(number)
            for lock in self._gpu_locks.values():
                lock.close()

    def fill(self) -> None:
        """Start the workers that do not run. One that was killed waits until its death has been received."""
        for number in range(self.size):
            if number not in self._processes and number not in self._unreported_deaths:
                self._start(number)

    def send(self, number: int, order: Order) -> None:
        """Give a worker an order, without waiting for it to be read."""
        self.waiting.discard(number)
        if number in self._channels:
            self._channels[number].send(order)

    def kill(self, number: int, reason: str) -> None:
        """Stop a worker at once. The next message from it is a `Died` with this reason."""
        if number in self._processes:
            self._unreported_deaths[number] = self._remove_as_dead(number, reason, killed=True)

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The messages that have arrived, each with its worker's number, after a wait of at most `timeout_s`."""
        while self._unreported_deaths:
            timeout_s = 0
            yield self._unreported_deaths.popitem()

        readable = wait([channel.fileno() for channel in self._channels.values()], timeout_s)
        for number, channel in list(self._channels.items()):
            if self._channels.get(number) is not channel:  # The caller has removed the worker since the wait.
                continue
            if channel.fileno() in readable:
                yield number, self._read(number)
            elif self._has_ended_silently(number):
                yield number, self._on_exit(number)

    def _start(self, number: int) -> None:
        config = self._setup.config
        environment = thread_limits()
        card = 0
        if config.gpus:
            card = config.gpus[number % len(config.gpus)]
            environment |= machine.placed_on(card)

        setup = self._setup.for_worker(number)
        if config.physics == "gpu":
            setup = replace(setup, gpu_lock=Path(self._gpu_locks[card].name))

        process = WorkerProcess(worker_log(self._folder, number, config.seed), environment, self._fork_server)
        self._processes[number] = process
        self._channels[number] = WorkerChannel(process.connection)
        self.send(number, setup)

    def _read(self, number: int) -> Message:
        try:
            message = self._channels[number].recv()
        except (EOFError, OSError):
            return self._on_exit(number)
        if isinstance(message, Report):
            self.waiting.add(number)
        return message

    def _has_ended_silently(self, number: int) -> bool:
        """Whether a worker has ended while a process that it forked keeps its connection open."""
        if self._processes[number].child.status is None:
            return False
        return not self._channels[number].poll(_LAST_MESSAGE_WAIT_S)

    def _on_exit(self, number: int) -> Died:
        cause, killed = self._processes[number].post_mortem()
        return self._remove_as_dead(number, f"The worker died ({cause}).", killed)

    def _remove_as_dead(self, number: int, reason: str, killed: bool) -> Died:
        log = self._processes[number].child.log
        self._remove(number)
        return Died(f"{reason} Its log is {log}.", killed)

    def _remove(self, number: int) -> None:
        self.waiting.discard(number)
        self._processes.pop(number).child.stop()
        self._channels.pop(number).close()
