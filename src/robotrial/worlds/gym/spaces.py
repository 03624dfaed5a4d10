"""Between Gymnasium's spaces and the loop's arrays."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_MAX_RECORDED = 4096
_MAX_ENUMERATED = 64
_DRAWN_PROBES = 8


class NoSuchActionError(ValueError):
    """A row of numbers that cannot be written as an action of the space."""


class ActionCodec:
    """The parts of an action lie side by side in one row, in the order of the space."""

    def __init__(self, space: spaces.Space) -> None:
        self._space, parts = space, list(_leaves(space, "action", _ARRAYS))
        if not parts:
            raise InputError("The environment's action space is empty. Give it a Box or a Discrete space.")
        low, high, whole = (np.concatenate(rows) for rows in zip(*(_bounds(part) for _, part in parts), strict=True))
        self._low, self._high, self._whole = low, high, whole
        self._possible = np.concatenate([_possible_range(part) for _, part in parts], axis=1)
        self.still = np.clip(0.0, low, high)
        # `random` draws between the bounds: so they are finite, and each whole number gets an equal share.
        low = np.where(np.isfinite(low), low, self.still - 1) - whole / 2
        high = np.where(np.isfinite(high), high, self.still + 1) + whole / 2
        self.action_space = ActionSpace(low, high, ", ".join(f"{name}: {part}" for name, part in parts))

    def decode(self, row: np.ndarray) -> Any:
        """The environment's action. The values of a `Box` are passed on unclipped, if its dtype can hold them."""
        row = np.where(self._whole, np.floor(row + 0.5), row)
        lowest, highest = self._possible
        wrong = np.flatnonzero((row < lowest) | (row > highest))
        if len(wrong):
            column = wrong[0]
            raise NoSuchActionError(
                f"Column {column} of the action is {row[column]:g}, outside {lowest[column]:g} to {highest[column]:g}."
            )
        return _fill(self._space, iter(row))

    def clipped(self, row: np.ndarray) -> np.ndarray:
        """The nearest row within the space's bounds."""
        return np.clip(row, self._low, self._high)

    @cached_property
    def probes_are_all(self) -> bool:
        """Whether the space is small enough for `probes` to hold each of its actions."""
        choices = (self._high - self._low + 1).tolist()
        return bool(self._whole.all()) and math.prod(choices) <= _MAX_ENUMERATED

    @cached_property
    def probes(self) -> np.ndarray:
        """Rows that show whether the action matters: all of a small space, else holding still, corners and draws."""
        if self.probes_are_all:
            choices = [np.arange(low, high + 1) for low, high in zip(self._low, self._high, strict=True)]
            return np.array(list(itertools.product(*choices)))
        low = self.action_space.low
        high = self.action_space.high
        shares = np.random.default_rng(0).random((_DRAWN_PROBES, len(low)))
        shares[::2] = shares[::2].round()
        drawn = low * (1 - shares) + high * shares
        return self.clipped(np.array([self.still, low, high, *drawn]))


def check_observations(space: spaces.Space) -> None:
    list(_leaves(space, "observation", (*_ARRAYS, spaces.Text)))


def to_array(value: Any) -> np.ndarray:
    """A copy, also of a tensor. An environment may write its next observation into the same buffer."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value).copy()


def plain(observation: Any) -> Any:
    """Nested dicts of arrays and texts. The parts of a tuple get the keys "0", "1" and so on."""
    if isinstance(observation, Mapping | tuple):
        return {str(key): plain(part) for key, part in _items(observation)}
    return observation if isinstance(observation, str) else to_array(observation)


def stack(rows: Sequence[Any]) -> Any:
    if isinstance(rows[0], dict):
        return {key: stack([row[key] for row in rows]) for key in rows[0]}
    return list(rows) if isinstance(rows[0], str) else np.stack(rows)


def as_state(observation: Any) -> np.ndarray:
    """All its numbers in one row. An image, or another large array, is there as its mean."""
    if isinstance(observation, dict):
        return np.concatenate([[], *map(as_state, observation.values())])
    if isinstance(observation, str):
        return np.zeros(0)
    is_large = observation.size > _MAX_RECORDED or (observation.dtype == np.uint8 and observation.ndim > 2)
    numbers = np.array([observation.mean()] if is_large else observation.ravel(), dtype=float)
    return np.where(np.isnan(numbers), 0.0, numbers)  # In a record, NaN marks the end of the row.


def _items(container: Any) -> Any:
    return container.items() if isinstance(container, Mapping) else enumerate(container)


def _leaves(space: Any, name: str, allowed: tuple[type, ...]) -> Iterator[tuple[str, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in _items(space.spaces):
            yield from _leaves(part, f"{name}.{key}", allowed)
    elif isinstance(space, allowed):
        yield name, space
    else:
        raise InputError(
            f"The space of the environment's {name} is a {type(space).__name__}, which has no fixed shape. Wrap the "
            f"environment so that it has only {', '.join(kind.__name__ for kind in allowed)}, Dict and Tuple spaces."
        )


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column: its lowest and highest value, and whether it is a whole number."""
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        low, high = space.start, space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
    return np.ravel(low).astype(float), np.ravel(high).astype(float), np.full(np.size(low), space.dtype.kind != "f")


def _possible_range(space: Any) -> np.ndarray:
    """(2, columns): the lowest and highest value that can be handed to the environment at all."""
    if not isinstance(space, spaces.Box) or space.dtype == bool:
        return np.array(_bounds(space)[:2])
    limits: Any = np.finfo(space.dtype) if space.dtype.kind == "f" else np.iinfo(space.dtype)
    return np.array([[limits.min], [limits.max]], dtype=float).repeat(space.low.size, axis=1)


def _fill(space: Any, values: Iterator[float]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _fill(part, values) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_fill(part, values) for part in space.spaces)
    if isinstance(space, spaces.Discrete):
        return int(next(values))
    return np.fromiter(values, float, int(np.prod(space.shape))).astype(space.dtype).reshape(space.shape)
