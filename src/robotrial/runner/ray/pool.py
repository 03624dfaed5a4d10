"""Workers as Ray actors, on nodes that may come and go."""

import logging
import math
import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from robotrial.policies.toyblocks import is_exclusive
from robotrial.results.store import RunStore
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import worker_folder
from robotrial.runner.messages import Died, Message, Progress, Report, Setup
from robotrial.runner.plan import replicas
from robotrial.runner.pool import Order, choose_size, loads_model
from robotrial.runner.process import thread_limits
from robotrial.runner.ray import cluster as ray_cluster
from robotrial.runner.ray.host import Host
from robotrial.runner.ray.nodes import Gate, Share, choose_share

logger = logging.getLogger(__name__)

MAX_WORKERS = 1024
PATIENCE_S, _REMINDER_S = 20, 120
"""How long no worker may run before the user is told, and told again."""
_SURVEY_S = 1


@dataclass
class _Actor:
    handle: Any
    call: Any
    """The call whose answer is awaited. There is always one, so that a death is noticed at once."""
    host: str | None = None
    """`None` until Ray has found room for it."""


class RayPool:
    """Asks for as many actors as the nodes could hold. Ray starts each one when its share is free."""

    def __init__(self, config: RunConfig, trials: int, store: RunStore, *levels: dict[str, Any] | None) -> None:
        """`levels` are the metadata of the policy's server and the high level's."""
        self._config, self._store = replace(config, gpus=()), store
        if config.gpus:
            logger.warning("Ray assigns the workers' GPUs. --gpus places only the servers of --serve.")
        self._gate = Gate(config, store.header().protocol["world"])
        self._heavy = config.physics == "gpu" or loads_model(config)
        fixed = config.num_workers or any(said and is_exclusive(said) for said in levels)
        self._fixed = choose_size(self._config, trials, *levels)[0] if fixed else None
        self._share: Share | None = None
        self.size, self._limit, self._surveyed = 1, min(trials, MAX_WORKERS), 0.0
        self._survey()
        free = self._share.fits(ray.available_resources()) if self._share else 0
        expected = self._fixed or max(1, min(self.size, free or self.size))
        self.num_envs = choose_size(replace(config, num_workers=expected), trials, *levels)[1]
        self._limit = min(self._limit, max(expected, math.ceil(trials / self.num_envs)))
        self._survey()
        self.waiting: set[int] = set()
        self._actors: dict[int, _Actor] = {}
        self._killed: dict[int, Died] = {}
        self._complain_at = time.monotonic() + PATIENCE_S

    def __enter__(self) -> "RayPool":
        return self

    def __exit__(self, *_: object) -> None:
        try:  # Idle workers can close their connections in good order.
            if calls := [self._actors[number].handle.finish.remote(pickle.dumps(None)) for number in self.waiting]:
                ray.wait(calls, num_returns=len(calls), timeout=3)
        finally:
            for number in list(self._actors):
                self._remove(number)

    def fill(self) -> None:
        if time.monotonic() > self._surveyed + _SURVEY_S:
            self._survey()
        if self._share is None:
            return
        for number in range(self.size):
            if number not in self._actors and number not in self._killed:
                options: dict[str, Any] = {"num_cpus": self._share.cpus, "num_gpus": self._share.gpus}
                handle: Any = ray.remote(Host).options(max_concurrency=2, **options).remote()
                environment = thread_limits() | ray_cluster.shared_variables()
                self._actors[number] = _Actor(handle, handle.start.remote(environment, self._gate.packages))

    def send(self, number: int, order: Order) -> None:
        self.waiting.discard(number)
        if number in self._actors:
            self._actors[number].handle.send.remote(pickle.dumps(order))

    def kill(self, number: int, reason: str) -> None:
        if number in self._actors and self._actors[number].host:  # One that waits for room does not hang.
            self._killed[number] = self._bury(number, reason, killed=True)

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        while self._killed:
            timeout_s = 0
            yield self._killed.popitem()
        self._mind_the_wait()
        calls = {actor.call: number for number, actor in self._actors.items()}
        if not calls:
            time.sleep(timeout_s)
        elif ray.wait(list(calls), timeout=timeout_s)[0]:
            for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
                number = calls[call]
                current = number in self._actors and self._actors[number].call == call
                if current and (message := self._collect(number)) is not None:
                    yield number, message

    def _survey(self) -> None:
        """The share is settled once, when the first nodes are known, so that all workers are alike."""
        known, asked = ray_cluster.nodes(), self._config.ray_worker_gpus
        if self._share is None and (known or asked is not None):
            self._share = choose_share(known, asked, self._heavy)
        room = sum(map(self._share.fits, known)) if self._share else 0
        if self._heavy and not (self._share and self._share.gpus):
            room = min(room, len(known))  # Each worker loads its own copy of a model.
        self.size = self._fixed or min(self._limit, max(self.size, room, len(replicas(self._config))))
        self._surveyed = time.monotonic()

    def _mind_the_wait(self) -> None:
        if self._share is None:
            self.fill()
        if any(actor.host for actor in self._actors.values()):
            self._complain_at = time.monotonic() + PATIENCE_S
        elif time.monotonic() > self._complain_at:
            free = ray.available_resources()
            logger.warning(
                "No worker runs yet. Each needs %s on one node, and the cluster has %g CPU and %g GPU free. "
                "The run waits for room. Add a node, or press Ctrl-C and resume later.",
                *(self._share or Share(1, 0), free.get("CPU", 0), free.get("GPU", 0)),
            )
            self._complain_at = time.monotonic() + _REMINDER_S

    def _collect(self, number: int) -> Message | None:
        actor = self._actors[number]
        try:
            answer = ray.get(actor.call)
        except RayError as error:
            with suppress(OSError):
                self._append_log(number, f"{error}\n".encode())
            cause = str(error).strip().splitlines()[-1]
            return self._bury(number, f"Ray lost the worker on {actor.host or 'its node'} ({cause}).", killed=True)
        actor.call = actor.handle.receive.remote()
        if actor.host is None:
            self._welcome(number, answer)
            return Progress()
        self._append_log(number, answer.log)
        if answer.death is not None:
            cause, killed = answer.death
            return self._bury(number, f"The worker on {actor.host} died ({cause}).", killed)
        message: Message | None = pickle.loads(answer.message) if answer.message else None
        if isinstance(message, Report):
            self.waiting.add(number)
        return message

    def _welcome(self, number: int, facts: dict[str, Any]) -> None:
        assert self._share is not None
        header = self._store.header()
        if notes := [note for note in self._gate.admit(facts) if note not in header.notes]:
            self._store.save_header(replace(header, notes=[*header.notes, *notes]))
        self._actors[number].host = facts["host"]
        self._append_log(number, f"Started on {facts['host']}. GPU: {facts['gpus'] or 'none'}.\n".encode())
        self.send(number, Setup(self._config, self.num_envs, self._share.cpus).for_worker(number))

    def _log(self, number: int) -> Path:
        return worker_folder(self._store.folder, number, self._config.seed) / "worker.log"

    def _append_log(self, number: int, text: bytes) -> None:
        if text:
            self._log(number).parent.mkdir(parents=True, exist_ok=True)
            with self._log(number).open("ab") as file:
                file.write(text)

    def _bury(self, number: int, reason: str, killed: bool) -> Died:
        self._remove(number)
        return Died(f"{reason} Its log is {self._log(number)}.", killed)

    def _remove(self, number: int) -> None:
        self.waiting.discard(number)
        ray.kill(self._actors.pop(number).handle)
