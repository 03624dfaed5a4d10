"""Passing a model's actions through a transform without losing those that are NaN or infinite."""

from copy import deepcopy

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.policies.transforms.base import BaseObsTransform

_STAND_IN = 1.0
"""What a transform gets in place of a value that is not finite. Unlike zeros, ones can be normalised."""
_PROBES = (-1e3, 1e-3, 1e3)
"""The values that are tried in a column, to see whether the transform reads it."""


def postprocess(transform: BaseObsTransform, chunk: np.ndarray, width: int) -> np.ndarray:
    """Turn a model's actions into the world's. An action that was or has become invalid is NaN throughout.

    The transform never sees an invalid value. A threshold or a clip would hide it, and an exception would stop the
    other trials too.

    Args:
        transform: The transform whose `action_postprocess` is applied.
        chunk: The model's (T, B, D) actions.
        width: How many of the result's columns are played. A value that reaches none of them makes nothing invalid.

    Returns:
        The transformed actions. T and D may have changed.
    """
    is_invalid = ~np.isfinite(chunk)
    finite_chunk = np.where(is_invalid, _STAND_IN, chunk)
    if chunk.shape[-1] > width:
        invalid_columns = np.flatnonzero(is_invalid.any(axis=(0, 1)))
        for column in invalid_columns.tolist():
            is_invalid[..., column] &= _is_played(transform, finite_chunk, column, width)

    actions = np.array(transform.action_postprocess(finite_chunk), dtype=float)
    batch_size = chunk.shape[1]
    if actions.ndim != 3 or actions.shape[1] != batch_size or len(actions) == 0:
        raise InputError(
            f"The --obs-transform turned actions of shape {chunk.shape} into {actions.shape}. "
            f"Make its action_postprocess return (T, {batch_size}, D)."
        )

    model_steps, rows = np.nonzero(is_invalid.any(axis=-1))
    world_steps = model_steps * len(actions) // len(chunk)  # A transform may change the number of steps.
    actions[world_steps, rows] = np.nan

    is_finite = np.isfinite(actions[..., :width]).all(axis=-1)
    actions[~is_finite] = np.nan
    return actions


def _is_played(transform: BaseObsTransform, chunk: np.ndarray, column: int, width: int) -> bool:
    """Whether a column of a model's actions affects what is played. Models often pad theirs."""
    results = []
    for value in _PROBES:
        probe = chunk.copy()
        probe[..., column] = value
        try:
            # A copy is asked, as a transform may remember its calls.
            actions = deepcopy(transform).action_postprocess(probe)
            results.append(np.asarray(actions)[..., :width])
        except Exception:
            return True
    return not all(np.array_equal(results[0], other) for other in results[1:])
