"""Making a probe's request from a real one, and telling from a reply's shape whether its axes can be trusted."""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.core.policy import RESET, SEED, STEP, TRIAL_ID
from robotrial.helpers import nested

_FIRST_PROBE_ID = 2**30
"""No run has so many trials, and twice as much still fits into 32 bits."""


def new_ids(count: int) -> np.ndarray:
    """Ids for the trials of a probe. They are random, so that noise which is seeded with them shows no pattern."""
    return np.array([_FIRST_PROBE_ID + secrets.randbelow(_FIRST_PROBE_ID) for _ in range(count)], dtype=np.int64)


def as_new_trials(request: dict[str, Any], rows: Sequence[int]) -> dict[str, Any]:
    """A copy of some rows of a batched request, each as the first call of a trial that is none of the run's."""
    probe = nested.take_rows(request, rows, len(request[SEED]))
    probe[TRIAL_ID] = new_ids(len(rows))
    probe[RESET] = np.ones(len(rows), dtype=bool)
    probe[STEP] = np.zeros(len(rows), dtype=np.int64)
    return probe


def is_probe(request: dict[str, Any]) -> bool:
    """Whether a request belongs to a check, and so to no trial of a run."""
    trial_ids = request.get(TRIAL_ID)
    if not isinstance(trial_ids, np.ndarray | np.integer) or trial_ids.dtype != np.int64:
        return False
    return bool((trial_ids >= _FIRST_PROBE_ID).any())


def is_square(shape: tuple[int, ...]) -> bool:
    """Whether actions of this shape would fit their batch just as well with the first two axes swapped."""
    return len(shape) > 1 and shape[0] == shape[1] > 1


def shows_axes(shape: tuple[int, ...]) -> bool:
    """Whether actions of this shape fit their batch in one way only."""
    return len(shape) > 1 and shape[0] != shape[1]
