"""Finding an environment's instruction to the policy."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_NAMES = ("prompt", "instruction", "language_instruction", "task_description", "get_language_instruction")
"""The keys, attributes and methods under which environments give their instruction, in the order of preference."""
_LEROBOT_NAMES = ("task_description", "task")
"""The attributes that LeRobot reads, also from a wrapper. They come last."""


def find_prompt(env: Any, observation: Any, info: Any) -> str:
    """The present instruction, from the observation, the info or the environment itself. Empty if there is none."""
    for candidate in _candidates(env, observation, info):
        holds_one_value = isinstance(candidate, np.ndarray) and candidate.size == 1
        if holds_one_value:
            candidate = candidate.item()
        if isinstance(candidate, str):
            return str(candidate)
    return ""


def _candidates(env: Any, observation: Any, info: Any) -> Iterator[Any]:
    """All that may be the instruction, in the order of preference. Some of it is no text, such as an embedding."""
    mappings = [source for source in (observation, info) if isinstance(source, Mapping)]
    for name in _NAMES:
        for mapping in mappings:
            yield mapping.get(name)
        attribute = getattr(env.unwrapped, name, None)
        if name.startswith("get_") and callable(attribute):
            attribute = attribute()
        yield attribute

    for name in _LEROBOT_NAMES:
        yield wrapper_attribute(env, name)


def wrapper_attribute(env: Any, name: str) -> Any:
    """An attribute of the outermost wrapper that has it, or of the environment. `None` if none has it."""
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None
