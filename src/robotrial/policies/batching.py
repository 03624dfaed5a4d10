"""Joining and splitting nested observations and replies along their batch axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np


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
        return list if isinstance(observation, list) else (observation.shape[1:], observation.dtype.kind)
    if isinstance(observation, np.ndarray):
        return observation.shape, observation.dtype.str, observation.tobytes()
    return repr(observation)


def join(observations: Sequence[Any], first_size: int) -> Any:
    first = observations[0]
    if isinstance(first, dict):
        return {key: join([observation[key] for observation in observations], first_size) for key in first}
    if not _has_rows(first, first_size):
        return first
    return [row for rows in observations for row in rows] if isinstance(first, list) else np.concatenate(observations)


def rows_of_reply(reply: dict[str, Any], rows: slice, size: int) -> dict[str, Any]:
    """The part of a reply to `size` environments that belongs to `rows`.

    Beside a chunk, which is (T, B, D), other arrays are read as (T, B, ...) if they can be, else as (B, ...).
    What has no batch axis goes to everyone.
    """
    reply = {key: np.asarray(value) if hasattr(value, "__array__") else value for key, value in reply.items()}
    chunked = np.ndim(reply.get("actions", max(reply.values(), key=_axes, default=0))) > 2

    def cut(value: Any) -> Any:
        if chunked and isinstance(value, np.ndarray) and value.shape[1:2] == (size,):
            return value[:, rows]
        return value[rows] if _has_rows(value, size) else value

    return {key: cut(np.asarray(value) if key == "actions" else value) for key, value in reply.items()}


def _axes(value: Any) -> int:
    return getattr(value, "ndim", 0)
