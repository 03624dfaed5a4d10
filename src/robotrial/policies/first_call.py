"""Keeping a worker's first exchange with the policy, as an .npz file and a JSON index."""

import io
import math
from collections.abc import Mapping, Sequence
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

# NumPy's letters for the arrays that an .npz file holds without a pickle.
_NUMBER_KINDS = "biuf"
_TEXT_KINDS = "SU"


@dataclass
class _Call:
    """One request to the policy, with its reply or its error."""

    sent: dict[str, Any]
    received: Any = None
    error: str | None = None


class FirstCallRecorder:
    """Records the calls to a policy in a worker's first round: one, or one for each trial if it is unbatched.

    Args:
        max_calls: Further calls are not recorded.

    Attributes:
        calls: The calls so far, or `None` once their files have been taken.
    """

    def __init__(self, max_calls: float = math.inf) -> None:
        self.max_calls = max_calls
        self.calls: list[_Call] | None = []
        self._jobs: dict[int, Job] = {}

    def wrap(self, client: Client) -> Client:
        """A client that passes each call on to `client`, and records it here."""
        return _RecordingClient(client, self)

    def expect(self, jobs: Sequence[Job]) -> None:
        """Learn of the trials that the calls may be about, so that the index can name their episodes."""
        if self.calls is not None:
            self._jobs |= {job.id: job for job in jobs}

    def take_files(self, control_mode: str | None) -> dict[str, bytes]:
        """End the recording, and return its two files, by their paths in the run folder.

        The files are named after the first trial. Before the first call, and once they are taken, there are none.
        """
        if not self.calls:
            return {}
        calls = self.calls
        self.calls = None

        arrays: dict[str, np.ndarray] = {}
        entries = [self._index_call(call, f"call_{number}", arrays) for number, call in enumerate(calls)]
        index = {"format_version": FORMAT_VERSION, "control_mode": control_mode, "calls": entries}
        self._jobs.clear()

        archive = io.BytesIO()
        np.savez(archive, **arrays)  # type: ignore[arg-type]
        index_text = to_json(index, indent=2) + "\n"

        first_trial = entries[0]["trials"][0]
        stem = file_stem(first_trial["episode_index"], first_trial["policy_seed"])
        return {f"{FOLDER}/{stem}.npz": archive.getvalue(), f"{FOLDER}/{stem}.json": index_text.encode()}

    def _index_call(self, call: _Call, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        """A call's entry in the index. Its arrays are added to `arrays`, under names that begin with `prefix`."""
        trial_ids = call.sent[TRIAL_ID]
        trials = []
        for trial_id in np.atleast_1d(trial_ids).tolist():
            job = self._jobs[trial_id]
            trials.append({"trial_id": job.id, "episode_index": job.episode.index, "policy_seed": job.policy_seed})

        received = {} if call.error else call.received
        return {
            "batched": np.ndim(trial_ids) > 0,
            "trials": trials,
            "error": call.error,
            "sent": _index_message(call.sent, f"{prefix}/sent", arrays),
            "received": _index_message(received, f"{prefix}/received", arrays),
        }


class _RecordingClient(Relay):
    """A client that copies its calls to a recorder, until the recording ends."""

    def __init__(self, client: Client, recorder: FirstCallRecorder) -> None:
        super().__init__(client)
        self._recorder = recorder

    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        if self._recorder.calls is None or len(self._recorder.calls) >= self._recorder.max_calls:
            return self._client.infer(observation)

        call = _Call(nested.snapshot(observation))  # A policy in this process may write into its input.
        self._recorder.calls.append(call)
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


def _index_message(message: Any, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The index's entry for each value of a request or reply, by its path. Arrays are added to `arrays`."""
    if not isinstance(message, Mapping):
        message = {"reply": message}

    entries: dict[str, Any] = {}
    for path, value in nested.leaves(message):
        while path in entries:  # As with {"a/b": ...} beside {"a": {"b": ...}}.
            path += "_"
        array = _as_plain_array(value)
        if array is None:
            entries[path] = {"value": value}
        else:
            name = f"{prefix}/{path}"
            arrays[name] = array
            entries[path] = _index_array(array, name)
    return entries


def _as_plain_array(value: Any) -> np.ndarray | None:
    """A value as an array of numbers or text, or `None` if only a pickle could hold it as an array."""
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    if array.dtype.kind not in _NUMBER_KINDS + _TEXT_KINDS:
        return None
    return array


def _index_array(array: np.ndarray, name: str) -> dict[str, Any]:
    """An array's entry in the index: its name in the .npz file, its shape and type, and its text or its range."""
    entry: dict[str, Any] = {"array": name, "shape": array.shape, "dtype": str(array.dtype)}
    if array.dtype.kind in _TEXT_KINDS:
        entry["text"] = array
        return entry

    finite = array
    if array.dtype.kind == "f":
        finite = array[np.isfinite(array)]
    if finite.size > 0:
        entry["min"] = finite.min()
        entry["max"] = finite.max()
        entry["mean"] = finite.mean(dtype=float)
    entry["not_finite"] = array.size - finite.size
    return entry
