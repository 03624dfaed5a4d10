"""Keeping a worker's first exchange with the policy, as an .npz file and a JSON index."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.policy import TRIAL_ID
from robotrial.core.trial import Job, file_stem
from robotrial.helpers import nested
from robotrial.helpers.errors import describe
from robotrial.helpers.formats import to_json
from robotrial.policies.clients import Client, Relay

FORMAT_VERSION = 1
FOLDER = "first_batch_data"


@dataclass
class _Call:
    sent: dict[str, Any]
    received: Any = None
    error: str | None = None


class FirstCallRecorder:
    """Listens to a client until the first round has been taken. An unbatched policy gets one call per trial in it."""

    def __init__(self) -> None:
        self.calls: list[_Call] | None = []
        self._jobs: dict[int, Job] = {}

    def wrap(self, client: Client) -> Client:
        return _TappedClient(client, self)

    def expect(self, jobs: Sequence[Job]) -> None:
        if self.calls is not None:
            self._jobs |= {job.id: job for job in jobs}

    def take_files(self, control_mode: str | None) -> dict[str, bytes]:
        """By their paths in the run folder. They are named after the first trial, and are given once."""
        if not self.calls:
            return {}
        calls, self.calls = self.calls, None
        arrays: dict[str, np.ndarray] = {}
        listed = [self._describe(call, f"call_{number}", arrays) for number, call in enumerate(calls)]
        index = {"format_version": FORMAT_VERSION, "control_mode": control_mode, "calls": listed}
        self._jobs.clear()
        first, archive = listed[0]["trials"][0], io.BytesIO()
        np.savez(archive, **arrays)  # type: ignore[arg-type]
        stem = f"{FOLDER}/{file_stem(first['episode_index'], first['policy_seed'])}"
        return {f"{stem}.npz": archive.getvalue(), f"{stem}.json": (to_json(index, indent=2) + "\n").encode()}

    def _describe(self, call: _Call, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        jobs = [self._jobs[number] for number in np.atleast_1d(call.sent[TRIAL_ID]).tolist()]
        described: dict[str, Any] = {
            "batched": np.ndim(call.sent[TRIAL_ID]) > 0,
            "trials": [
                {"trial_id": job.id, "episode_index": job.episode.index, "policy_seed": job.policy_seed} for job in jobs
            ],
            "error": call.error,
        }
        for side, message in (("sent", call.sent), ("received", {} if call.error else call.received)):
            described[side] = {}
            for key, value in _leaves(message if isinstance(message, Mapping) else {"reply": message}):
                while key in described[side]:  # As with {"a/b": ...} beside {"a": {"b": ...}}.
                    key += "_"
                described[side][key] = _entry(value, f"{prefix}/{side}/{key}", arrays)
        return described


class _TappedClient(Relay):
    def __init__(self, client: Client, tap: FirstCallRecorder) -> None:
        super().__init__(client)
        self._tap = tap

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        if self._tap.calls is None:
            return self._client.infer(observation)
        call = _Call(nested.snapshot(observation))  # A policy in this process may write into its input.
        self._tap.calls.append(call)
        try:
            reply = self._client.infer(observation)
        except Exception as error:
            call.error = describe(error)
            raise
        try:
            call.received = nested.snapshot(reply)
        except Exception as error:  # Such as a tensor on a GPU, under a key that the run never reads.
            call.error = f"The reply could not be copied: {describe(error)}"
        return reply


def _leaves(message: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in message.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def _entry(value: Any, name: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """What only a pickle could hold as an array stands in the index alone."""
    try:
        array = np.asarray(value)
    except ValueError:
        return {"value": value}
    if array.dtype.kind not in "biufSU":
        return {"value": value}
    arrays[name] = array
    entry = {"array": name, "shape": array.shape, "dtype": str(array.dtype)}
    if array.dtype.kind in "SU":
        return entry | {"text": array}
    finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
    if finite.size:
        entry |= {"min": finite.min(), "max": finite.max(), "mean": finite.mean(dtype=float)}
    return entry | {"not_finite": array.size - finite.size}
