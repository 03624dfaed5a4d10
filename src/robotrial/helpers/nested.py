"""Joining and splitting nested observations and replies along their batch axis."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

KeyPath = tuple[Any, ...]
"""The keys that lead to a value of a nested mapping."""

_TEXTS = ("hl_model_text", "hl_raw_text")
"""A high level's answers: (B,) or (T, B), as arrays or lists, with or without actions beside them."""


def row_of(observation: Any, row: int, size: int) -> Any:
    """The observation of one environment from a batch of `size`, without the batch axis."""
    if isinstance(observation, dict):
        return {key: row_of(value, row, size) for key, value in observation.items()}
    if _has_rows(observation, size):
        return observation[row]
    return observation


def take_rows(observation: Any, rows: Sequence[int], size: int) -> Any:
    """A copy of these rows of a batch of `size` observations, as a batch. What has no batch axis stays as it is."""
    if isinstance(observation, dict):
        return {key: take_rows(value, rows, size) for key, value in observation.items()}
    if isinstance(observation, list | tuple) and len(observation) == size:
        return [observation[row] for row in rows]
    if getattr(observation, "shape", ())[:1] == (size,):  # An array or a tensor.
        return observation[list(rows)]
    return observation


def shallow_copy(observation: Any) -> Any:
    """An observation with dicts of its own, which share their arrays with the original."""
    if isinstance(observation, dict):
        return {key: shallow_copy(value) for key, value in observation.items()}
    return observation


def with_values(tree: Mapping[Any, Any], values: Mapping[KeyPath, Any], outer_keys: KeyPath = ()) -> dict[Any, Any]:
    """A nested mapping in dicts of its own, with these innermost values in place of its own."""
    replaced = {}
    for key, value in tree.items():
        path = (*outer_keys, key)
        replaced[key] = with_values(value, values, path) if isinstance(value, Mapping) else values.get(path, value)
    return replaced


def paths(tree: Mapping[Any, Any], outer_keys: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each innermost value of a nested mapping, after the keys that lead to it."""
    for key, value in tree.items():
        path = (*outer_keys, key)
        if isinstance(value, Mapping):
            yield from paths(value, path)
        else:
            yield path, value


def leaves(tree: Mapping[Any, Any], separator: str = "/") -> Iterator[tuple[str, Any]]:
    """Each innermost value of a nested mapping, after its keys joined by the separator."""
    for path, value in paths(tree):
        yield separator.join(map(str, path)), value


def layout(observation: Any, size: int) -> Any:
    """A description of a batch of `size` observations. Two batches can be joined if theirs are equal."""
    if isinstance(observation, dict):
        return {key: layout(value, size) for key, value in observation.items()}
    if not _has_rows(observation, size):  # The joined batch has only one such value, so it must be the same.
        if isinstance(observation, np.ndarray):
            return observation.shape, observation.dtype.str, observation.tobytes()
        return repr(observation)
    if isinstance(observation, list):
        return list

    row_shape = observation.shape[1:]
    if _is_text(observation):  # Texts of any length can be joined.
        return row_shape, observation.dtype.kind
    return row_shape, observation.dtype.str


class Joiner:
    """Joins a growing list of batches into one. Each call copies only the numbers that the earlier ones did not."""

    def __init__(self, room: int = 0) -> None:
        """`room` is the number of rows to expect. If more arrive, all are copied again."""
        self._room = room
        self._buffers: dict[tuple[str, ...], tuple[np.ndarray, int]] = {}

    def join(self, observations: Sequence[Any], first_size: int, keys: tuple[str, ...] = ()) -> Any:
        """The batches as one. Its arrays are read-only, like those of a request that is served alone.

        Args:
            observations: Batches of one `layout`. The list begins with those of the previous call.
            first_size: The number of rows in the first batch.
            keys: Where these values lie in the nested observation.
        """
        first = observations[0]
        if isinstance(first, dict):
            return {key: self._join_key(observations, first_size, keys, key) for key in first}
        if not _has_rows(first, first_size):
            return first
        if isinstance(first, list):
            return list(chain.from_iterable(observations))

        joined = np.concatenate(observations) if _is_text(first) else self._join_numbers(observations, keys)
        joined.flags.writeable = False
        return joined

    def _join_key(self, observations: Sequence[Any], first_size: int, keys: tuple[str, ...], key: str) -> Any:
        values = [observation[key] for observation in observations]
        return self.join(values, first_size, (*keys, key))

    def _join_numbers(self, arrays: Sequence[np.ndarray], keys: tuple[str, ...]) -> np.ndarray:
        size = sum(map(len, arrays))
        buffer, num_copied = self._buffers.get(keys, (arrays[0][:0], 0))
        if len(buffer) < size:
            buffer = np.empty((max(size, self._room), *buffer.shape[1:]), buffer.dtype)
            num_copied = 0

        new_arrays = arrays[num_copied:]
        if new_arrays:
            start = sum(map(len, arrays[:num_copied]))
            np.concatenate(new_arrays, out=buffer[start:size])
        self._buffers[keys] = (buffer, len(arrays))
        return buffer[:size]


def snapshot(reply: Any) -> Any:
    """A copy of a reply, with NumPy arrays in place of tensors. A model may reuse its buffers for the next one."""
    if isinstance(reply, dict):
        return {key: snapshot(value) for key, value in reply.items()}
    if isinstance(reply, list | tuple):
        return [snapshot(value) for value in reply]
    if hasattr(reply, "__array__") and not isinstance(reply, np.generic):
        return np.asarray(reply).copy()
    return reply


def rows_of_reply(reply: dict[str, Any], rows: slice, size: int) -> dict[str, Any]:
    """The part of a reply to `size` environments that belongs to `rows`.

    Beside a chunk, which is (T, B, D), other arrays are read as (T, B, ...) if they can be, else as (B, ...).
    What has no batch axis goes to everyone.

    Raises:
        ValueError: If the actions, or a high level's texts, have no batch axis of this size.
    """
    if "actions" in reply:
        reply = reply | {"actions": _checked_actions(reply["actions"], size)}
    texts = {key: _checked_texts(key, reply[key], size) for key in _TEXTS if key in reply}

    deepest = max(reply.values(), key=_num_axes, default=0)
    is_chunk = _num_axes(reply.get("actions", deepest)) > 2
    own_texts = {key: value[..., rows] for key, value in texts.items()}
    return _cut(reply, rows, size, is_chunk) | own_texts


def _checked_actions(value: Any, size: int) -> np.ndarray:
    actions = np.asarray(value)
    if actions.shape[-2:-1] != (size,):
        raise ValueError(f"infer returned actions of shape {actions.shape}. Return (T, {size}, D) or ({size}, D).")
    return actions


def _checked_texts(key: str, value: Any, size: int) -> np.ndarray:
    texts = np.asarray(value, dtype=str)
    if texts.shape[-1:] != (size,):
        raise ValueError(f"infer returned {key} of shape {texts.shape}. Return {size} texts.")
    return texts


def _cut(value: Any, rows: slice, size: int, is_chunk: bool) -> Any:
    if isinstance(value, dict):
        return {key: _cut(inner, rows, size, is_chunk) for key, inner in value.items()}
    if is_chunk and isinstance(value, np.ndarray) and value.shape[1:2] == (size,):
        return value[:, rows]
    if _has_rows(value, size):
        return value[rows]
    return value


def _has_rows(value: Any, size: int) -> bool:
    """Whether a value is a list or an array whose first axis can be the batch axis."""
    if isinstance(value, np.ndarray):
        return value.shape[:1] == (size,)
    return isinstance(value, list) and len(value) == size


def _is_text(array: np.ndarray) -> bool:
    return array.dtype.kind in "SU"


def _num_axes(value: Any) -> int:
    return getattr(value, "ndim", 0)
