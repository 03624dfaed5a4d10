"""Passing a model's actions through a transform without losing those that are NaN or infinite."""

from copy import deepcopy

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.policies.transforms.base import BaseObsTransform

_STAND_IN = 1.0
"""What a transform gets in place of a value that is not finite. Unlike zeros, ones can be normalised."""
_PROBES = (-1e3, 1e-3, 1e3)


def postprocess(transform: BaseObsTransform, chunk: np.ndarray, width: int) -> np.ndarray:
    """The transform's version of these (T, B, D) actions. One that was or has become invalid is NaN throughout.

    The transform never sees an invalid value. A threshold or a clip would hide it, and an exception would stop the
    other trials too.

    Args:
        width: How many of the result's columns are played. A value that reaches none of them makes nothing invalid.
    """
    is_invalid = ~np.isfinite(chunk)
    sound = np.where(is_invalid, _STAND_IN, chunk)
    if chunk.shape[-1] > width:
        for column in np.flatnonzero(is_invalid.any(axis=(0, 1))).tolist():
            is_invalid[..., column] &= _is_played(transform, sound, column, width)

    actions = np.array(transform.action_postprocess(sound), dtype=float)
    if actions.ndim != 3 or actions.shape[1] != chunk.shape[1] or not len(actions):
        raise InputError(
            f"The --obs-transform turned actions of shape {chunk.shape} into {actions.shape}. "
            f"Make its action_postprocess return (T, {chunk.shape[1]}, D)."
        )
    steps, rows = np.nonzero(is_invalid.any(axis=-1))
    actions[steps * len(actions) // len(chunk), rows] = np.nan  # A transform may change the number of steps.
    actions[~np.isfinite(actions[..., :width]).all(axis=-1)] = np.nan
    return actions


def _is_played(transform: BaseObsTransform, chunk: np.ndarray, column: int, width: int) -> bool:
    """Whether this column of a model's actions affects what is played. Models often pad theirs."""
    results = []
    for value in _PROBES:
        probe = chunk.copy()
        probe[..., column] = value
        try:  # A copy is asked, as a transform may remember its calls.
            results.append(np.asarray(deepcopy(transform).action_postprocess(probe))[..., :width])
        except Exception:
            return True
    return not all(np.array_equal(results[0], other) for other in results[1:])
