"""The turns that wait for a model's server, whose calls run on background threads."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.actor import Asking, Chunk


class _Waiting(NamedTuple):
    slots: np.ndarray
    acting: Asking[Chunk]
    reply: Future[Any]


class Calls:
    """Carries turns from one call to the next, the oldest first. All but the calls runs on the caller's thread.

    Args:
        num_threads: How many calls may be made at once.

    Attributes:
        waited_s: For how long the caller has waited for replies, in all.
    """

    def __init__(self, num_threads: int) -> None:
        self.waited_s = 0.0
        self._threads = ThreadPoolExecutor(num_threads, thread_name_prefix="policy")
        self._waiting: deque[_Waiting] = deque()
        self._answered: deque[tuple[np.ndarray, Chunk]] = deque()
        self._failure: BaseException | None = None

    def begin(self, slots: np.ndarray, acting: Asking[Chunk]) -> None:
        """Carry the turn of these slots as far as its first call, and start that."""
        self._advance(slots, acting, None)

    def take(self) -> tuple[np.ndarray, Chunk]:
        """Wait for the next chunk, and return it after its slots. Raises what a call has raised."""
        while not self._answered:
            start = time.perf_counter()
            reply = self._waiting[0].reply.result()
            self.waited_s += time.perf_counter() - start

            slots, acting, _ = self._waiting.popleft()
            self._advance(slots, acting, reply)
        return self._answered.popleft()

    def settle(self) -> None:
        """Wait until no call is running. The replies are kept."""
        wait([waiting.reply for waiting in self._waiting])

    def clear(self) -> None:
        """Drop all turns. Their calls are waited for, so that none reaches the server after its trial's next start."""
        self.settle()
        for waiting in self._waiting:
            waiting.acting.close()
        self._waiting.clear()
        self._answered.clear()
        self._failure = None

    def _advance(self, slots: np.ndarray, acting: Asking[Chunk], reply: Any) -> None:
        try:
            call = acting.send(reply)
        except StopIteration as stop:
            self._answered.append((slots, stop.value))
        else:
            self._waiting.append(_Waiting(slots, acting, self._threads.submit(self._make, call)))

    def _make(self, call: Callable[[], Any]) -> Any:
        """Make a call, unless one has failed: all trials then start again, and it might only run into its deadline."""
        if self._failure is not None:
            raise self._failure
        try:
            return call()
        except BaseException as error:
            self._failure = error
            raise
