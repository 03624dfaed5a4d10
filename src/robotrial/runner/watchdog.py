"""Noticing a worker that hangs: it sends heartbeats while it advances, and is killed when it has long been silent."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from robotrial.policies.clients import Client, Relay
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Message, Progress
from robotrial.runner.pool import Pool

_T = TypeVar("_T")

_HEARTBEAT_INTERVAL_S = 1.0
_LONGEST_OWN_WORK_S = 1800.0
"""How long a worker may take, besides a call to a server, to load a model, compile kernels or reset every slot."""
_LONGEST_COUNTED_GAP_S = 3.0
"""The most that the time between two checks counts against a worker. The whole job may have been suspended."""


class Heartbeat:
    """Tells the coordinator that a worker advances. It beats in the threads that work, so a hang silences it."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._last_sent = time.monotonic()

    def beat(self) -> None:
        """Send a heartbeat, unless one was sent within the last second."""
        now = time.monotonic()
        if now - self._last_sent >= _HEARTBEAT_INTERVAL_S:
            self._last_sent = now
            self._send(Progress())

    def along(self, items: Iterable[_T]) -> Iterator[_T]:
        """Yield the items of a slow iterator, such as frames, and beat for each."""
        for produced in items:
            self.beat()
            yield produced


class HeartbeatClient(Relay):
    """A client that beats before each call. An unbatched policy gets many calls a round, each with its own deadline."""

    def __init__(self, client: Client, pulse: Heartbeat) -> None:
        super().__init__(client)
        self._heartbeat = pulse

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Beat, and pass the call on."""
        self._heartbeat.beat()
        return self._client.infer(observation)


class Watchdog:
    """Reads a pool's messages, and kills each busy worker that has been silent for `--worker-timeout-s`."""

    def __init__(self, pool: Pool, config: RunConfig) -> None:
        self._pool = pool
        self._limit_s = config.worker_timeout_s or (_LONGEST_OWN_WORK_S + config.policy_timeout_s)
        self._silence_s: dict[int, float] = {}
        self._last_check = time.monotonic()

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The pool's messages, without the heartbeats. A worker that hangs shows as `Died`."""
        for worker, message in self._pool.receive(timeout_s):
            self._silence_s.pop(worker, None)
            if not isinstance(message, Progress):
                yield worker, message
        self._count_silence()
        self._kill_silent_workers()

    def _count_silence(self) -> None:
        now = time.monotonic()
        gap_s = min(now - self._last_check, _LONGEST_COUNTED_GAP_S)
        self._last_check = now

        silence_s = {}
        for worker in range(self._pool.size):
            if worker in self._pool.waiting:  # It waits for an order, and owes no progress.
                continue
            if worker in self._silence_s:
                silence_s[worker] = self._silence_s[worker] + gap_s
            else:
                silence_s[worker] = 0.0
        self._silence_s = silence_s

    def _kill_silent_workers(self) -> None:
        for worker, silence_s in list(self._silence_s.items()):
            if silence_s > self._limit_s:
                del self._silence_s[worker]
                self._pool.kill(worker, f"The worker made no progress for {self._limit_s:g} s (--worker-timeout-s).")
