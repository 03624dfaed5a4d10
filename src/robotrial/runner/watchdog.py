"""Noticing a worker that hangs: it says when it advances, and is killed when it has long been silent."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from robotrial.policies.clients import Client, Relay
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Message, Progress
from robotrial.runner.pool import Pool

_T = TypeVar("_T")

_PULSE_S = 1.0
_OWN_WORK_S = 1800.0
"""Beside a call to a server: loading a model, compiling kernels, or resetting every slot of a slow simulator."""
_LONGEST_GAP_S = 3.0
"""Between two looks. The rest of a longer one is not held against a worker: the whole job may have been suspended."""


class Pulse:
    """The worker's side. It beats in the thread that works, so a hang in that thread silences it."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send, self._last = send, time.monotonic()

    def beat(self) -> None:
        if time.monotonic() - self._last >= _PULSE_S:
            self._last = time.monotonic()
            self._send(Progress())

    def along(self, items: Iterable[_T]) -> Iterator[_T]:
        for item in items:
            self.beat()
            yield item


class PulsingClient(Relay):
    """An unbatched policy gets many calls in a round, and each has its own deadline."""

    def __init__(self, client: Client, pulse: Pulse) -> None:
        super().__init__(client)
        self._pulse = pulse

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        self._pulse.beat()
        return self._client.infer(observation)


class Watchdog:
    """The coordinator's side. A worker that waits for an answer owes no progress."""

    def __init__(self, pool: Pool, config: RunConfig) -> None:
        self._pool, self._limit_s = pool, config.worker_timeout_s or _OWN_WORK_S + config.policy_timeout_s
        self._silent_s: dict[int, float] = {}
        self._looked = time.monotonic()

    def receive(self, timeout_s: float = 1) -> Iterator[tuple[int, Message]]:
        """The pool's messages, without `Progress`. A worker that hangs shows as `Died`."""
        for number, message in self._pool.receive(timeout_s):
            self._silent_s.pop(number, None)
            if not isinstance(message, Progress):
                yield number, message
        before, self._looked = self._looked, time.monotonic()
        gap = min(self._looked - before, _LONGEST_GAP_S)
        busy = (number for number in range(self._pool.size) if number not in self._pool.waiting)
        self._silent_s = {number: self._silent_s.get(number, -gap) + gap for number in busy}
        for number in [number for number, silent in self._silent_s.items() if silent > self._limit_s]:
            del self._silent_s[number]
            self._pool.kill(number, f"The worker made no progress for {self._limit_s:g} s (--worker-timeout-s).")
