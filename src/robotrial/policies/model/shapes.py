"""Reading the axes of a model's actions, and explaining a shape that does not fit."""

import numpy as np

from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError

SWAP_AXES = "The actions look like (B, T, D), as lerobot's are. Put time first, with actions.swapaxes(0, 1)."
USE_LOADER = "lerobot's select_action has one queue for all trials: use --policy lerobot:PATH in its place."


class AxesError(InputError):
    """A model's actions have their batch axis in the wrong place."""


def as_chunk(received: np.ndarray, size: int | None) -> np.ndarray | None:
    """A reply's actions as (T, B, D), or `None` if they do not fit. `size` is B, or `None` without a batch axis."""
    batch_shape = () if size is None else (size,)
    is_one_step = received.shape[:-1] == batch_shape
    is_chunk = received.shape[1:-1] == batch_shape
    has_columns = received.size > 0 and received.ndim > len(batch_shape)
    if not has_columns or not (is_one_step or is_chunk):
        return None
    return received.reshape(-1, size or 1, received.shape[-1])


def is_batch_major(shape: tuple[int, ...], size: int | None) -> bool:
    """Whether actions of this shape fit a batch of `size` only as (B, T, D)."""
    return len(shape) == 3 and shape[0] == size != shape[1]


def shape_error(shape: tuple[int, ...], size: int | None, width: int, space: ActionSpace) -> InputError:
    """The error for actions of this shape, where `width` columns are wanted for a batch of `size`."""
    step_shape = (width,) if size is None else (size, width)
    chunk_shape = ", ".join(map(str, ("T", *step_shape)))
    columns = space.description or "the actions"
    message = (
        f"The policy returned actions of shape {shape}. Return ({chunk_shape}) "
        f"for a chunk of T steps, or {step_shape} for one step. The columns are {columns}."
    )
    if is_batch_major(shape, size):
        return AxesError(f"{message} {SWAP_AXES}")
    if size is not None and len(shape) == 2 and shape[1] == width:
        return InputError(f"{message} They may have been queued for an earlier batch. {USE_LOADER}")
    return InputError(message)
