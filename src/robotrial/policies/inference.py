"""The one thread that calls a served policy. It merges the requests that wait for it into one call."""

import logging
import threading
import time
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.policy import REPEATED, SEED, BasePolicy
from robotrial.helpers import nested

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class _Request:
    observation: dict[str, Any]
    size: int
    """Its number of environments, or 0 if it must not be merged."""
    reply: Future[dict[str, Any]] = field(default_factory=Future)


class _Batch:
    """The requests of one call."""

    def __init__(self, first: _Request, layout: Any = None, room: int = 0) -> None:
        self.requests, self.layout = [first], layout
        self._joiner, self._joining = nested.Joiner(room), threading.Lock()

    def observation(self) -> Any:
        with self._joining:
            observations = [request.observation for request in self.requests]
            return self._joiner.join(observations, self.requests[0].size) if observations[1:] else observations[0]


class InferenceThread:
    def __init__(self, policy: BasePolicy, max_batch_size: int, batch_wait_s: float) -> None:
        self._policy, self._max_batch_size, self._batch_wait_s = policy, max_batch_size, batch_wait_s
        self._changed = threading.Condition()
        self._waiting: list[_Batch] = []
        self._running: list[_Request] = []
        self._clients = 0
        self._merges = policy.batched
        self._reset_due = self._closed = False
        threading.Thread(target=self._run, name="inference", daemon=True).start()

    def admit(self) -> bool:
        """Count a new client, unless the policy is exclusive and has one."""
        with self._changed:
            if self._clients and self._policy.exclusive:
                return False
            self._clients += 1
            return True

    def leave(self) -> None:
        with self._changed:
            self._clients -= 1
            self._reset_due |= self._clients == 0
            self._changed.notify()

    def close(self) -> None:
        """Cancel every request, without waiting for a call that may take minutes."""
        with self._changed:
            self._closed = True
            for request in self._waiting_requests() + self._running:
                request.reply.cancel()
            self._waiting = []
            self._changed.notify()

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Blocks until the policy has answered, and raises what it raised, or `CancelledError` once closed."""
        # Only the seeds tell a batch from a single observation. Other clients' requests are passed on as they are.
        seeds = observation.get(SEED)
        size = len(seeds) if self._merges and isinstance(seeds, np.ndarray) and seeds.ndim == 1 else 0
        request, layout = _Request(observation, size), nested.layout(observation, size) if size else None
        with self._changed:
            if self._closed:
                raise CancelledError
            batch = self._place(request, layout)
            self._changed.notify()
        batch.observation()  # Images are merged now, while the model works, and not between two of its calls.
        return request.reply.result()

    def _place(self, request: _Request, layout: Any) -> _Batch:
        for batch in self._waiting:
            fits = sum(item.size for item in batch.requests) + request.size <= self._max_batch_size
            if request.size and fits and layout == batch.layout:
                batch.requests.append(request)
                return batch
        self._waiting.append(_Batch(request, layout, min(self._max_batch_size, self._clients * request.size)))
        return self._waiting[-1]

    def _waiting_requests(self) -> list[_Request]:
        return [request for batch in self._waiting for request in batch.requests]

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._reset_due or self._closed)
                reset, self._reset_due = self._reset_due, False
                if self._closed:
                    return
                if self._waiting and self._waiting[0].requests[0].size:
                    self._changed.wait_for(lambda: len(self._waiting_requests()) >= self._clients, self._batch_wait_s)
                batch = self._waiting.pop(0) if self._waiting else None
                self._running = batch.requests if batch else []
            if reset:
                self._reset()
            if batch:
                with suppress(InvalidStateError):  # The requests were cancelled during the call.
                    self._answer(batch)
                self._running, batch = [], None

    def _reset(self) -> None:
        try:
            self._policy.reset()
        except BaseException:
            logger.exception("The policy's reset failed")

    def _answer(self, batch: _Batch, is_repeat: bool = False) -> None:
        requests = batch.requests
        try:
            replies = self._call(batch.observation(), [request.size for request in requests])
        except BaseException as error:
            if len(requests) > 1 and not self._policy.stateful:
                for request in requests:  # One client's bad request must not fail the others.
                    self._answer(_Batch(request), is_repeat=True)
            else:
                if len(requests) > 1:  # Or the trial that is to blame would, at each new try, fail the others again.
                    logger.warning("A merged call of a stateful policy failed. Requests are no longer merged.")
                    self._merges = False
                for request in requests:
                    request.reply.set_exception(error)
        else:
            for request, reply in zip(requests, replies, strict=True):
                request.reply.set_result(reply | {REPEATED: True} if is_repeat else reply)

    def _call(self, observation: dict[str, Any], sizes: list[int]) -> list[dict[str, Any]]:
        start = time.perf_counter()
        reply = self._policy.infer(observation)
        timing = {"infer_ms": (time.perf_counter() - start) * 1000}
        if not isinstance(reply, dict):
            raise TypeError(f"infer returned a {type(reply).__name__}. Return a dict, as in {{'actions': array}}.")
        reply = nested.snapshot(reply)
        replies = [reply]
        if sizes[1:]:
            ends = np.cumsum(sizes).tolist()
            rows = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
            replies = [nested.rows_of_reply(reply, part, ends[-1]) for part in rows]
        return [{**part, "server_timing": dict(timing)} for part in replies]
