"""The one thread that calls a served policy. It merges the requests that wait for it into one call."""

import logging
import threading
import time
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.policy import REPEATED, SEED, SLOT, TRIAL_ID, BasePolicy
from robotrial.helpers import nested
from robotrial.helpers.errors import MergedCallError, describe
from robotrial.policies.probes.requests import as_new_trials, is_probe, is_square

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class _Request:
    """One client's observation, and the reply that the client waits for."""

    observation: dict[str, Any]
    size: int
    """Its number of environments, or 0 if it must not be merged."""
    reply: Future[dict[str, Any]] = field(default_factory=Future)

    @property
    def is_mergeable(self) -> bool:
        return self.size > 0


class _Batch:
    """The requests that go into one call of the policy.

    Args:
        first: The request that opens the batch.
        layout: The keys, shapes and types that a request must share with the first to join it.
        expected_size: For how many environments the merged arrays are allocated.
    """

    def __init__(self, first: _Request, layout: Any = None, expected_size: int = 0) -> None:
        self.requests = [first]
        self.layout = layout
        self.opened_at = time.monotonic()
        self._joiner = nested.Joiner(expected_size)
        self._joiner_lock = threading.Lock()

    @property
    def size(self) -> int:
        return sum(request.size for request in self.requests)

    def merged_observation(self) -> Any:
        """The observations of the requests so far, as one. Each is copied only once, however often this is called."""
        with self._joiner_lock:
            observations = [request.observation for request in self.requests]
            if len(observations) == 1:
                return observations[0]
            return self._joiner.join(observations, self.requests[0].size)


class InferenceThread:
    """Calls a policy for the threads that talk to a server's clients. It starts when it is built.

    Args:
        policy: The policy, which no other thread calls.
        max_batch_size: Requests are merged up to this many environments.
        batch_wait_s: How long a request waits for those of the other clients.
    """

    def __init__(self, policy: BasePolicy, max_batch_size: int, batch_wait_s: float) -> None:
        self._policy = policy
        self._max_batch_size = max_batch_size
        self._batch_wait_s = batch_wait_s
        self._merges = policy.batched
        self._are_axes_known = False

        self._changed = threading.Condition()
        self._waiting: list[_Batch] = []
        self._running: list[_Request] = []
        self._num_clients = 0
        self._is_reset_due = False
        self._is_closed = False

        threading.Thread(target=self._run, name="inference", daemon=True).start()

    def admit(self) -> bool:
        """Count a new client. Returns false, and counts nothing, if the policy is exclusive and has a client."""
        with self._changed:
            if self._num_clients > 0 and self._policy.exclusive:
                return False
            self._num_clients += 1
            return True

    def leave(self) -> None:
        """Count a client as gone. The policy is reset when the last has left."""
        with self._changed:
            self._num_clients -= 1
            if self._num_clients == 0:
                self._is_reset_due = True
            self._changed.notify()

    def close(self) -> None:
        """Cancel every request, without waiting for a call that may take minutes."""
        with self._changed:
            self._is_closed = True
            for request in self._waiting_requests() + self._running:
                request.reply.cancel()
            self._waiting = []
            self._changed.notify()

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Queue an observation, and wait for the policy's reply to it.

        Raises:
            CancelledError: Once the thread is closed.
            MergedCallError: If a stateful policy failed in a call that held other requests too.
            BaseException: Whatever else the policy raised.
        """
        request = _Request(observation, self._mergeable_size(observation))
        layout = None
        if request.is_mergeable:
            layout = nested.layout(observation, request.size)

        with self._changed:
            if self._is_closed:
                raise CancelledError
            batch = self._enqueue(request, layout)
            self._changed.notify()

        batch.merged_observation()  # Images are merged now, while the model works, and not between two of its calls.
        return request.reply.result()

    def _mergeable_size(self, observation: dict[str, Any]) -> int:
        """An observation's number of environments, or 0 if it must not be merged."""
        if is_probe(observation):  # A check must know its batch's size, and its failure must cost no trial.
            return 0
        # Only the seeds tell a batch from a single observation. Other clients' requests are passed on as they are.
        seeds = observation.get(SEED)
        if self._merges and isinstance(seeds, np.ndarray) and seeds.ndim == 1:
            return len(seeds)
        return 0

    def _enqueue(self, request: _Request, layout: Any) -> _Batch:
        """Add a request to the first waiting batch that it fits, or else to a new one."""
        if request.is_mergeable:
            for batch in self._waiting:
                has_room = batch.size + request.size <= self._max_batch_size
                if has_room and layout == batch.layout:
                    batch.requests.append(request)
                    return batch

        expected_size = min(self._max_batch_size, self._num_clients * request.size)
        batch = _Batch(request, layout, expected_size)
        self._waiting.append(batch)
        return batch

    def _waiting_requests(self) -> list[_Request]:
        requests = []
        for batch in self._waiting:
            requests += batch.requests
        return requests

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(self._has_work)
                if self._is_closed:
                    return
                must_reset = self._is_reset_due
                self._is_reset_due = False
                batch = self._take_batch()

            if must_reset:
                self._reset_policy()
            if batch is not None:
                with suppress(InvalidStateError):  # The requests were cancelled during the call.
                    self._answer(batch)

            # The observations are large, and are not to be kept while the thread waits.
            self._running = []
            del batch

    def _has_work(self) -> bool:
        return bool(self._waiting) or self._is_reset_due or self._is_closed

    def _is_complete(self, batch: _Batch) -> bool:
        """Whether no request can join a batch, because it is full or because every client has asked."""
        is_full = batch.size >= self._max_batch_size
        return is_full or len(self._waiting_requests()) >= self._num_clients

    def _take_batch(self) -> _Batch | None:
        """Take the oldest batch, if any, once the other clients have had a moment to join it. The lock is held."""
        if self._waiting and self._waiting[0].requests[0].is_mergeable:
            oldest = self._waiting[0]
            waited_s = time.monotonic() - oldest.opened_at  # What has waited for the previous call is due at once.
            self._changed.wait_for(lambda: self._is_complete(oldest), max(0, self._batch_wait_s - waited_s))
        if not self._waiting:
            return None

        batch = self._waiting.pop(0)
        self._running = batch.requests
        return batch

    def _reset_policy(self) -> None:
        try:
            self._policy.reset()
        except BaseException:
            logger.exception("The policy's reset failed")

    def _answer(self, batch: _Batch, is_repeat: bool = False) -> None:
        """Call the policy, and hand each request its reply or the error."""
        sizes = [request.size for request in batch.requests]
        try:
            replies = self._call_policy(batch.merged_observation(), sizes)
        except BaseException as error:
            self._handle_failure(batch.requests, error)
            return

        for request, reply in zip(batch.requests, replies, strict=True):
            if is_repeat:
                reply[REPEATED] = True
            request.reply.set_result(reply)

    def _handle_failure(self, requests: list[_Request], error: BaseException) -> None:
        was_merged = len(requests) > 1
        if was_merged and not self._policy.stateful:
            for request in requests:  # One client's bad request must not fail the others.
                self._answer(_Batch(request), is_repeat=True)
            return

        if was_merged:
            # Otherwise the trial that is to blame would, at each new try, fail the others again.
            logger.warning("A merged call of a stateful policy failed. Requests are no longer merged.")
            self._merges = False
            cause = error
            error = MergedCallError(describe(cause))
            error.__cause__ = cause
        for request in requests:
            request.reply.set_exception(error)

    def _call_policy(self, observation: dict[str, Any], sizes: list[int]) -> list[dict[str, Any]]:
        """Call the policy once. Returns a reply for each of the merged requests, which have these sizes."""
        start = time.perf_counter()
        reply = self._policy.infer(observation)
        infer_ms = (time.perf_counter() - start) * 1000
        if not isinstance(reply, dict):
            raise TypeError(f"infer returned a {type(reply).__name__}. Return a dict, as in {{'actions': array}}.")

        reply = nested.snapshot(reply)
        parts = _split_reply(reply, sizes)
        if len(sizes) > 1 and "actions" in reply and not self._are_axes_known:
            self._check_axes(observation, np.shape(reply["actions"]))
        return [{**part, "server_timing": {"infer_ms": infer_ms}} for part in parts]

    def _check_axes(self, observation: dict[str, Any], shape: tuple[int, ...]) -> None:
        """Raise `ValueError` if a merged call's actions, of this shape, have only by chance fitted their batch.

        No client could tell from its part. So the policy is asked about one row, as a trial of its own.
        """
        if is_square(shape):
            probe = as_new_trials(observation, [0])
            if SLOT in probe:
                probe[SLOT] = -probe[TRIAL_ID]  # No client has such a slot.
            shape = np.shape(self._policy.infer(probe)["actions"])
            if shape[-2:-1] != (1,):
                self._merges = False
                raise ValueError(f"For a batch of 1, infer returned actions of shape {shape}. Return (T, 1, D).")
        self._are_axes_known = True


def _split_reply(reply: dict[str, Any], sizes: list[int]) -> list[dict[str, Any]]:
    """Cut the reply to a merged call into one for each request."""
    if len(sizes) == 1:
        return [reply]

    total = sum(sizes)
    parts = []
    start = 0
    for size in sizes:
        parts.append(nested.rows_of_reply(reply, slice(start, start + size), total))
        start += size
    return parts
