"""Joining and splitting nested observations and replies along their batch axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_TEXTS = ("hl_model_text", "hl_raw_text")
"""A high level's answers: (B,) or (T, B), as arrays or lists, with or without actions beside them."""


def _has_rows(value: Any, size: int) -> bool:
    return (isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)) and len(value) == size


def row_of(observation: Any, row: int, size: int) -> Any:
    """One environment of a batch of `size`, without the batch axis."""
    if isinstance(observation, dict):
        return {key: row_of(value, row, size) for key, value in observation.items()}
    return observation[row] if _has_rows(observation, size) else observation


def layout(observation: Any, size: int) -> Any:
    """Equal for observations that can be joined."""
    if isinstance(observation, dict):
        return {key: layout(value, size) for key, value in observation.items()}
    if _has_rows(observation, size):
        if isinstance(observation, list):
            return list
        dtype = observation.dtype
        return observation.shape[1:], dtype.kind if dtype.kind in "SU" else dtype.str
    if isinstance(observation, np.ndarray):
        return observation.shape, observation.dtype.str, observation.tobytes()
    return repr(observation)


class Joiner:
    """Joins a list of observations that grows. Each call copies only the numbers that the earlier ones did not."""

    def __init__(self, room: int = 0) -> None:
        """`room` is the number of rows to expect. With more, all are copied again."""
        self._room = room
        self._buffers: dict[tuple[str, ...], tuple[np.ndarray, int]] = {}

    def join(self, observations: Sequence[Any], first_size: int, keys: tuple[str, ...] = ()) -> Any:
        """The arrays are read-only, like those of a request that is served alone."""
        first = observations[0]
        if isinstance(first, dict):
            return {key: self.join([part[key] for part in observations], first_size, (*keys, key)) for key in first}
        if not _has_rows(first, first_size):
            return first
        if isinstance(first, list):
            return [row for rows in observations for row in rows]
        joined = np.concatenate(observations) if first.dtype.kind in "SU" else self._numbers(observations, keys)
        joined.flags.writeable = False
        return joined

    def _numbers(self, arrays: Sequence[np.ndarray], keys: tuple[str, ...]) -> np.ndarray:
        size = sum(map(len, arrays))
        buffer, copied = self._buffers.get(keys, (arrays[0][:0], 0))
        if len(buffer) < size:
            buffer, copied = np.empty((max(size, self._room), *buffer.shape[1:]), buffer.dtype), 0
        if arrays[copied:]:
            np.concatenate(arrays[copied:], out=buffer[sum(map(len, arrays[:copied])) : size])
        self._buffers[keys] = buffer, len(arrays)
        return buffer[:size]


def snapshot(reply: Any) -> Any:
    """A copy with NumPy arrays in place of tensors. A model may write its next reply into the same buffers."""
    if isinstance(reply, dict):
        return {key: snapshot(value) for key, value in reply.items()}
    if isinstance(reply, list | tuple):
        return [snapshot(value) for value in reply]
    return np.asarray(reply).copy() if hasattr(reply, "__array__") and not isinstance(reply, np.generic) else reply


def rows_of_reply(reply: dict[str, Any], rows: slice, size: int) -> dict[str, Any]:
    """The part of a reply to `size` environments that belongs to `rows`.

    Beside a chunk, which is (T, B, D), other arrays are read as (T, B, ...) if they can be, else as (B, ...).
    What has no batch axis goes to everyone, except for the actions: they raise `ValueError`.
    """
    if "actions" in reply:
        reply = reply | {"actions": np.asarray(reply["actions"])}
        if (shape := reply["actions"].shape)[-2:-1] != (size,):
            raise ValueError(f"infer returned actions of shape {shape}. Return (T, {size}, D) or ({size}, D).")
    texts = {key: np.asarray(reply[key], dtype=str) for key in _TEXTS if key in reply}
    if wrong := [key for key, value in texts.items() if value.shape[-1:] != (size,)]:
        raise ValueError(f"infer returned {wrong[0]} of shape {texts[wrong[0]].shape}. Return {size} texts.")
    chunked = _axes(reply.get("actions", max(reply.values(), key=_axes, default=0))) > 2

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cut(item) for key, item in value.items()}
        if chunked and isinstance(value, np.ndarray) and value.shape[1:2] == (size,):
            return value[:, rows]
        return value[rows] if _has_rows(value, size) else value

    return cut(reply) | {key: value[..., rows] for key, value in texts.items()}


def _axes(value: Any) -> int:
    return getattr(value, "ndim", 0)
