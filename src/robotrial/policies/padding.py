"""Giving a model batches of one size. A network's last bits depend on its batch's size, but not on the other rows."""

import logging
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from robotrial.core.policy import RESET, SEED, SLOT, STEP, TRIAL_ID, BasePolicy, announce
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.policies.options import MAX_PADDED_SIZE

logger = logging.getLogger(__name__)

PAD_BATCHES = "pad_batches"
"""The key of a policy's metadata that holds the size of its batches."""


def padded(policy: BasePolicy, size: int | None) -> BasePolicy:
    """The policy, with a model whose `infer` always gets `size` rows.

    A larger batch is cut into parts, and a smaller one is filled with copies of its last row. These fillers look like
    trials that have just begun, and have negative ids. The result announces itself as `policy` does, and its metadata
    has `pad_batches` if, and only if, it pads.

    Args:
        policy: One that is not batched gets one observation at a time in any case, and so is not padded.
        size: 0 turns padding off. `None` stands for the `pad_batches` of the policy's metadata, if it has one.

    Raises:
        InputError: If the size is not a whole number from 0 to `MAX_PADDED_SIZE`.
    """
    announced = announce(policy)
    stated_size = announced.get(PAD_BATCHES)
    is_batched = announced["supports_batched_obs"]
    if size is None:
        check_size(stated_size, f"The policy's {PAD_BATCHES}")
        size = stated_size
    else:
        check_size(size)
        if size > 0 and not is_batched:
            logger.warning("--pad-batches has no effect: this policy always gets one observation at a time.")

    if isinstance(policy, _Padded):
        policy = policy.model
    if size and is_batched:
        return _Padded(policy, int(size))
    if PAD_BATCHES in policy.metadata:
        return _Padded(policy, 0)
    return policy


def check_size(size: Any, name: str = "--pad-batches") -> None:
    """Raise `InputError` for a size that `padded` does not take. The error calls it `name`."""
    if size is None:
        return
    is_whole = isinstance(size, Integral) and not isinstance(size, bool)
    if not is_whole or not 0 <= size <= MAX_PADDED_SIZE:
        raise InputError(f"{name} is {size!r}. Give a number of rows from 1 to {MAX_PADDED_SIZE}, or 0 for no padding.")


class _Padded(BasePolicy):
    """A policy that calls `model` with batches of `size` rows, or with the batches as they come if `size` is 0."""

    def __init__(self, model: BasePolicy, size: int) -> None:
        self.model = model
        self.batched = model.batched
        self.reproducible = model.reproducible
        self.stateful = model.stateful
        self._size = size
        self._has_warned = False

    @property
    def metadata(self) -> dict[str, Any]:
        metadata = {"policy_class": type(self.model).__name__, **self.model.metadata}
        metadata.pop(PAD_BATCHES, None)
        if self._size > 0:
            metadata[PAD_BATCHES] = self._size
        return metadata

    @property
    def exclusive(self) -> bool:
        return self.model.exclusive

    def reset(self) -> None:
        self.model.reset()

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        if self._size == 0:
            return self.model.infer(obs)
        if SEED not in obs:
            self._warn_of_missing_seeds()
            return self.model.infer(obs)
        if np.ndim(obs[SEED]) > 0:
            return self._infer_batch(obs)

        reply, axes = self._infer_part(_as_batch_of_one(obs), range(1), 1)
        return _without_batch_axis(reply, axes)

    def _warn_of_missing_seeds(self) -> None:
        if not self._has_warned:
            logger.warning(
                f"Requests without {SEED} are not padded, as only it tells a batch from a single observation. "
                "Send one seed for each environment to have them padded."
            )
        self._has_warned = True

    def _infer_batch(self, obs: dict[str, Any]) -> dict[str, Any]:
        num_rows = len(obs[SEED])
        if num_rows == 0:
            raise ValueError(f"The request has no environment: its {SEED} is empty.")

        replies = []
        for start in range(0, num_rows, self._size):
            rows = range(start, min(start + self._size, num_rows))
            reply, axes = self._infer_part(obs, rows, num_rows)
            replies.append(reply)

        try:
            return _join(replies, axes)
        except ValueError as error:
            raise ValueError(
                f"The replies to the parts of one batch cannot be joined ({error}). "
                "Under --pad-batches, infer must always return the same keys, and chunks of the same length."
            ) from error

    def _infer_part(self, obs: dict[str, Any], rows: range, num_rows: int) -> tuple[dict[str, Any], Any]:
        """Call the model once, for these rows of a batch. Returns the reply to them alone, and its batch axes."""
        sources = np.minimum(rows.start + np.arange(self._size), rows[-1])
        part = nested.take_rows(obs, sources.tolist(), num_rows)
        _mark_fillers(part, len(rows))

        reply = self.model.infer(part)
        if not isinstance(reply, dict):
            raise TypeError(f"infer returned a {type(reply).__name__}. Return a dict, as in {{'actions': array}}.")
        reply = nested.snapshot(reply)  # The model may write its next reply into the same buffers.

        try:
            own_reply = nested.rows_of_reply(reply, slice(len(rows)), self._size)
        except ValueError as error:
            raise ValueError(f"{error} Under --pad-batches, every batch has {self._size} rows.") from error
        if self.reproducible and "actions" in reply:
            _check_axis_order(np.asarray(reply["actions"]), len(rows))

        reply_to_no_rows = nested.rows_of_reply(reply, slice(0), self._size)
        return own_reply, _batch_axes(own_reply, reply_to_no_rows)


def _mark_fillers(part: dict[str, Any], num_real: int) -> None:
    """Make each row after the real ones the start of a trial of its own, whose id no real trial has."""
    num_fillers = len(part[SEED]) - num_real
    filler_ids = -1 - np.arange(num_fillers)
    marks = {
        TRIAL_ID: filler_ids,
        SLOT: filler_ids,
        RESET: np.ones(num_fillers, dtype=bool),
        STEP: np.zeros(num_fillers, dtype=np.int64),
    }
    for key, filler_values in marks.items():
        if key in part:
            real_values = np.asarray(part[key], dtype=filler_values.dtype)[:num_real]
            part[key] = np.concatenate([real_values, filler_values])


def _check_axis_order(actions: np.ndarray, num_real: int) -> None:
    """Raise `ValueError` for a (B, T, D) chunk whose shape cannot betray it, as T equals B.

    A reproducible model answers all fillers alike, so the axis along which those answers are equal is the batch's.
    """
    is_square_chunk = actions.ndim == 3 and actions.shape[0] == actions.shape[1]
    if not is_square_chunk or len(actions) - num_real < 2:
        return

    is_axis_0_alike = np.all(actions[num_real:] == actions[-1:])
    is_axis_1_alike = np.allclose(actions[:, num_real:], actions[:, -1:], atol=1e-3, equal_nan=True)
    if is_axis_0_alike and not is_axis_1_alike:
        raise ValueError(
            f"infer returned actions of shape {actions.shape} in which equal observations have equal actions along "
            "axis 0, not along axis 1. Return (T, B, D), not (B, T, D)."
        )


def _batch_axes(reply: Any, reply_to_no_rows: Any) -> Any:
    """The batch axis of each value of a reply: the one that cutting has emptied, or `None` if it has none."""
    if isinstance(reply, dict):
        return {key: _batch_axes(value, reply_to_no_rows[key]) for key, value in reply.items()}
    if isinstance(reply, list) and len(reply) != len(reply_to_no_rows):
        return 0
    if isinstance(reply, np.ndarray):
        for axis, length in enumerate(reply.shape):
            if length != reply_to_no_rows.shape[axis]:
                return axis
    return None


def _join(replies: list[Any], axes: Any) -> Any:
    """The replies to the parts of a batch as one. What has no batch axis is taken from the first."""
    if isinstance(axes, dict):
        if any(reply.keys() != axes.keys() for reply in replies):
            raise ValueError("their keys differ")
        return {key: _join([reply[key] for reply in replies], axis) for key, axis in axes.items()}
    if axes is None or len(replies) == 1:
        return replies[0]
    if isinstance(replies[0], list):
        return list(chain.from_iterable(replies))
    return np.concatenate(replies, axis=axes)


def _as_batch_of_one(value: Any) -> Any:
    """A single observation with a batch axis. Numbers become arrays, and all else lists, as in a world's batches."""
    if isinstance(value, dict):
        return {key: _as_batch_of_one(inner) for key, inner in value.items()}
    if value is None:
        return None
    if isinstance(value, str | bytes | list | tuple):
        return [value]
    return np.asarray(value)[np.newaxis]


def _without_batch_axis(reply: Any, axes: Any) -> Any:
    """The reply to a batch of one, as the reply to a single observation."""
    if isinstance(axes, dict):
        return {key: _without_batch_axis(reply[key], axis) for key, axis in axes.items()}
    if axes is None:
        return reply
    if isinstance(reply, list):
        return reply[0]
    return reply.take(0, axis=axes)
