"""Finding out whether a transform passes a part of the observation on to its model."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from robotrial.helpers import nested
from robotrial.helpers.nested import KeyPath
from robotrial.policies.lerobot.mapping import PROMPT
from robotrial.policies.transforms.base import BaseObsTransform


def is_passed_on(
    new_transform: Callable[[], BaseObsTransform], observation: Mapping[str, Any], paths: Sequence[KeyPath]
) -> bool:
    """Whether a request depends on any of the values under these keys. It is taken to, if that cannot be told.

    Args:
        new_transform: It gives an instance that has never been called. One may remember its calls.
        observation: A batch of one row.
        paths: The keys that lead to the values.
    """
    values = dict(nested.paths(observation))
    altered = nested.with_values(observation, {path: _altered(values[path]) for path in paths})
    try:
        return _request(new_transform(), observation) != _request(new_transform(), altered)
    except Exception:
        return True


def _altered(values: Any) -> Any:
    if not isinstance(values, np.ndarray) or values.dtype.kind in "UO":
        return ["" if text else "move" for text in values]
    return values + values.dtype.type(100)


def _request(transform: BaseObsTransform, observation: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    """What the model would read of the request for an observation, in a form that can be compared."""
    request = dict(transform.transform(deepcopy(dict(observation))))
    if transform.metadata.get("reads_prompt") is False:  # A lerobot checkpoint is sent the prompt in any case.
        request.pop(PROMPT, None)
    return [(name, pickle.dumps(value)) for name, value in nested.leaves(request)]
