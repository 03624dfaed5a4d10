"""Workers as Ray actors, on nodes that may come and go."""

import logging
import math
import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import ray
from ray.exceptions import RayError

from robotrial.core.protocol import task_protocols
from robotrial.core.task import Task
from robotrial.policies.toyblocks import is_exclusive
from robotrial.results.store import RunStore
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import worker_log
from robotrial.runner.messages import Died, Message, Notes, Order, Report, Setup
from robotrial.runner.plan import replicas
from robotrial.runner.pool import choose_size, loads_model
from robotrial.runner.process import thread_limits
from robotrial.runner.ray import cluster
from robotrial.runner.ray.host import Host, WorkerUpdate
from robotrial.runner.ray.nodes import NodeCheck, Share, choose_share

logger = logging.getLogger(__name__)

MAX_WORKERS = 1024
PATIENCE_S = 20
"""How long no worker may run before the user is told."""

_REMINDER_INTERVAL_S = 120
_RESIZE_INTERVAL_S = 1
_FINISH_TIMEOUT_S = 3


@dataclass
class _Actor:
    """A worker's Ray actor, as the coordinator knows it."""

    handle: Any
    pending_call: Any
    """The call whose answer is awaited. There is always one, so that a death is noticed at once."""
    host: str | None = None
    """The name of its node, or `None` until Ray has found room for it."""


class RayPool:
    """A `Pool` on a Ray cluster. As a context manager, it stops all its actors at the end.

    It asks for as many actors as the nodes could hold. Ray starts each one when its share is free.
    """

    def __init__(
        self,
        config: RunConfig,
        trials: int,
        store: RunStore,
        *levels: dict[str, Any] | None,
        tasks: Sequence[Task] = (),
        folder: Path | None = None,
    ) -> None:
        """Size the pool by the cluster that this process is connected to. The actors start on `fill`.

        Args:
            config: The run's options.
            trials: How many trials are to run.
            store: The run's store, whose protocol says what a node needs.
            levels: The metadata of the policy's server and of the high level's.
            tasks: The run's tasks.
            folder: It gets the workers' logs. Unset: the run's folder.
        """
        self._config = replace(config, gpus=())
        if config.gpus:
            logger.warning("Ray assigns the workers' GPUs. --gpus places only the servers of --serve.")
        self._folder = folder or store.folder
        worlds = [task["world"] for task in task_protocols(store.header().protocol)]
        self._node_check = NodeCheck(config, *worlds)
        self._wants_whole_gpu = config.physics == "gpu" or loads_model(config)

        self._fixed_size: int | None = None
        has_exclusive_server = any(metadata and is_exclusive(metadata) for metadata in levels)
        if config.num_workers or has_exclusive_server:
            self._fixed_size, _ = choose_size(self._config, trials, *levels)

        self.size = 1
        self._share: Share | None = None
        self._max_size = min(trials, MAX_WORKERS)
        self._last_resize = 0.0
        self._resize()

        # The trials are spread over the workers that can start now. The pool grows only as far as they fill it.
        expected_size = self._expected_size()
        _, self.num_envs = choose_size(replace(config, num_workers=expected_size), trials, *levels, tasks=tasks)
        useful_size = max(expected_size, math.ceil(trials / self.num_envs))
        self._max_size = min(self._max_size, useful_size)
        self._resize()

        self.waiting: set[int] = set()
        self._actors: dict[int, _Actor] = {}
        self._unreported_deaths: dict[int, Died] = {}
        self._next_warning = time.monotonic() + PATIENCE_S

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:  # Idle workers can close their connections in good order.
            last_order = pickle.dumps(None)
            calls = [self._actors[number].handle.finish.remote(last_order) for number in self.waiting]
            if calls:
                ray.wait(calls, num_returns=len(calls), timeout=_FINISH_TIMEOUT_S)
        finally:
            for number in list(self._actors):
                self._remove(number)

    def fill(self) -> None:
        """Grow with the cluster, and ask Ray for the actors that are missing."""
        if time.monotonic() > self._last_resize + _RESIZE_INTERVAL_S:
            self._resize()
        if self._share is None:
            return
        for number in range(self.size):
            if number not in self._actors and number not in self._unreported_deaths:
                self._actors[number] = self._request_actor(self._share)

    def send(self, number: int, order: Order) -> None:
        """Give a worker an order, without waiting for it to be read."""
        self.waiting.discard(number)
        if number in self._actors:
            self._actors[number].handle.send.remote(pickle.dumps(order))

    def kill(self, number: int, reason: str) -> None:
        """Stop a worker at once, unless it still waits for room: such a one does not hang."""
        if number in self._actors and self._actors[number].host:
            self._unreported_deaths[number] = self._remove_as_dead(number, reason, killed=True)

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The messages that have arrived, each with its worker's number, after a wait of at most `timeout_s`."""
        while self._unreported_deaths:
            timeout_s = 0
            yield self._unreported_deaths.popitem()

        if self._share is None:  # The first node may have joined by now.
            self.fill()
        self._warn_if_no_worker_runs()

        numbers_by_call = {actor.pending_call: number for number, actor in self._actors.items()}
        for call in _answered_calls(list(numbers_by_call), timeout_s):
            number = numbers_by_call[call]
            if number not in self._actors or self._actors[number].pending_call != call:
                continue  # The caller has removed the worker since the wait.
            message = self._read_answer(number)
            if message is not None:
                yield number, message

    # The pool's size.

    def _resize(self) -> None:
        """Grow to what the nodes can hold. The share is settled when the first are known, so all workers are alike."""
        nodes = cluster.nodes()
        asked_gpus = self._config.ray_worker_gpus
        if self._share is None and (nodes or asked_gpus is not None):
            self._share = choose_share(nodes, asked_gpus, self._wants_whole_gpu)

        if self._fixed_size is not None:
            self.size = self._fixed_size
        else:
            wanted_size = max(self.size, self._room_on(nodes), len(replicas(self._config)))
            self.size = min(self._max_size, wanted_size)
        self._last_resize = time.monotonic()

    def _room_on(self, nodes: list[dict[str, float]]) -> int:
        if self._share is None:
            return 0
        room = sum(self._share.fits(node) for node in nodes)
        if self._wants_whole_gpu and not self._share.gpus:
            return min(room, len(nodes))  # Each worker loads its own copy of a model.
        return room

    def _expected_size(self) -> int:
        """How many workers will probably run: those that have room now, or all if none has."""
        if self._fixed_size is not None:
            return self._fixed_size
        if self._share is not None:
            free_room = self._share.fits(ray.available_resources())
            if free_room:
                return max(1, min(self.size, free_room))
        return self.size

    def _warn_if_no_worker_runs(self) -> None:
        if any(actor.host for actor in self._actors.values()):
            self._next_warning = time.monotonic() + PATIENCE_S
        elif time.monotonic() > self._next_warning:
            free = ray.available_resources()
            logger.warning(
                "No worker runs yet. Each needs %s on one node, and the cluster has %g CPU and %g GPU free. "
                "The run waits for room. Add a node, or press Ctrl-C and resume later.",
                self._share or Share(cpus=1, gpus=0),
                free.get("CPU", 0),
                free.get("GPU", 0),
            )
            self._next_warning = time.monotonic() + _REMINDER_INTERVAL_S

    # One worker, from its start to its end.

    def _request_actor(self, share: Share) -> _Actor:
        actor_class: Any = ray.remote(Host)
        handle = actor_class.options(max_concurrency=2, num_cpus=share.cpus, num_gpus=share.gpus).remote()
        environment = thread_limits() | cluster.shared_variables()
        return _Actor(handle, pending_call=handle.start.remote(environment, self._node_check.packages))

    def _read_answer(self, number: int) -> Message | None:
        """Take the answer to an actor's pending call, and make the next call."""
        actor = self._actors[number]
        try:
            answer = ray.get(actor.pending_call)
        except RayError as error:
            return self._on_actor_lost(number, error)
        actor.pending_call = actor.handle.receive.remote()

        if actor.host is None:
            return self._on_placed(number, facts=answer)
        return self._on_update(number, update=answer)

    def _on_placed(self, number: int, facts: dict[str, Any]) -> Notes:
        """Check the node on which Ray has started a worker, and send the worker its setup. Returns any notes."""
        notes = self._node_check.admit(facts)
        self._actors[number].host = facts["host"]
        self._append_log(number, f"Started on {facts['host']}. GPU: {facts['gpus'] or 'none'}.\n".encode())

        assert self._share is not None  # No actor is asked for without it.
        setup = Setup(self._config, self.num_envs, threads=self._share.cpus)
        self.send(number, setup.for_worker(number))
        return Notes(tuple(notes))

    def _on_update(self, number: int, update: WorkerUpdate) -> Message | None:
        self._append_log(number, update.log)
        if update.death is not None:
            cause, killed = update.death
            return self._remove_as_dead(number, f"The worker on {self._actors[number].host} died ({cause}).", killed)
        if not update.message:
            return None

        message: Message = pickle.loads(update.message)
        if isinstance(message, Report):
            self.waiting.add(number)
        return message

    def _on_actor_lost(self, number: int, error: RayError) -> Died:
        with suppress(OSError):
            self._append_log(number, f"{error}\n".encode())
        node = self._actors[number].host or "its node"
        cause = str(error).strip().splitlines()[-1]
        return self._remove_as_dead(number, f"Ray lost the worker on {node} ({cause}).", killed=True)

    def _remove_as_dead(self, number: int, reason: str, killed: bool) -> Died:
        self._remove(number)
        return Died(f"{reason} Its log is {self._log_path(number)}.", killed)

    def _remove(self, number: int) -> None:
        self.waiting.discard(number)
        actor = self._actors.pop(number)
        ray.kill(actor.handle)

    def _append_log(self, number: int, text: bytes) -> None:
        if not text:
            return
        log = self._log_path(number)
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as file:
            file.write(text)

    def _log_path(self, number: int) -> Path:
        return worker_log(self._folder, number, self._config.seed)


def _answered_calls(calls: list[Any], timeout_s: float) -> list[Any]:
    """Wait until one of these calls is answered, or the time is up. Returns all that are answered by then."""
    if not calls:
        time.sleep(timeout_s)
        return []

    answered, _ = ray.wait(calls, timeout=timeout_s)
    if answered:
        answered, _ = ray.wait(calls, num_returns=len(calls), timeout=0)
    return answered
