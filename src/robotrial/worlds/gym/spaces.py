"""Converting between the values of Gymnasium's spaces and the loop's arrays."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_MAX_RECORDED_SIZE = 4096
"""Of a larger array in an observation, only the mean is recorded."""
_MAX_ENUMERATED_ACTIONS = 64
"""A space with at most so many actions is probed with each of them."""
_RANDOM_PROBES = 8


class NoSuchActionError(ValueError):
    """A row of numbers cannot be written as an action of the space."""


class ActionCodec:
    """Turns a row of numbers from the policy into an action of a Gymnasium space.

    The parts of a `Dict` or `Tuple` space lie side by side in the row, in the order of the space.

    Attributes:
        action_space: The rows' bounds, as the loop and the policy `random` see them.
        still: The row of the space that is nearest to zero.
    """

    def __init__(self, space: spaces.Space) -> None:
        leaves = list(_leaves(space, "action", _ARRAY_SPACES))
        if not leaves:
            raise InputError("The environment's action space is empty. Give it a Box or a Discrete space.")
        parts = [part for _, part in leaves]

        self._space = space
        self._low, self._high = np.concatenate([_bounds(part) for part in parts], axis=1)
        self._lowest_possible, self._highest_possible = np.concatenate([_limits(part) for part in parts], axis=1)
        self._is_whole = np.concatenate([_whole_columns(part) for part in parts])
        self.still = np.clip(0.0, self._low, self._high)

        # `random` draws between the bounds: so they are finite, and each whole number gets an equal share.
        margin = np.where(self._is_whole, 0.5, 0.0)
        low = np.where(np.isfinite(self._low), self._low, self.still - 1) - margin
        high = np.where(np.isfinite(self._high), self._high, self.still + 1) + margin
        description = ", ".join(f"{name}: {part}" for name, part in leaves)
        is_bounded = np.isfinite(self._low) & np.isfinite(self._high)
        self.action_space = ActionSpace(low, high, description, is_bounded=is_bounded, is_switch=self._is_whole)

    def decode(self, row: np.ndarray) -> Any:
        """The environment's action for a row. Columns of whole numbers are rounded, and nothing is clipped.

        Raises:
            NoSuchActionError: If a value is outside a discrete space, or is more than the dtype of a `Box` can hold.
        """
        row = np.where(self._is_whole, np.floor(row + 0.5), row)
        lowest = self._lowest_possible
        highest = self._highest_possible

        wrong_columns = np.flatnonzero((row < lowest) | (row > highest))
        if len(wrong_columns):
            column = wrong_columns[0]
            raise NoSuchActionError(
                f"Column {column} of the action is {row[column]:g}, outside {lowest[column]:g} to {highest[column]:g}."
            )
        return _build_action(self._space, iter(row))

    def clipped(self, row: np.ndarray) -> np.ndarray:
        """The row within the space's bounds that is nearest to `row`."""
        return np.clip(row, self._low, self._high)

    @cached_property
    def probes_are_all(self) -> bool:
        """Whether the space is small enough for `probes` to hold each of its actions."""
        choices_per_column = (self._high - self._low + 1).tolist()
        return bool(self._is_whole.all()) and math.prod(choices_per_column) <= _MAX_ENUMERATED_ACTIONS

    @cached_property
    def probes(self) -> np.ndarray:
        """(probes, columns): rows with which to test whether the action matters.

        They are all actions of a small space. Of any other, they are `still`, some corners and some random rows.
        """
        if self.probes_are_all:
            choices = [np.arange(low, high + 1) for low, high in zip(self._low, self._high, strict=True)]
            return np.array(list(itertools.product(*choices)))

        low = self.action_space.low
        high = self.action_space.high
        shares = np.random.default_rng(0).random((_RANDOM_PROBES, len(low)))
        shares[::2] = shares[::2].round()  # Every other row is a corner.
        random_rows = low * (1 - shares) + high * shares
        return self.clipped(np.array([self.still, low, high, *random_rows]))


def check_observations(space: spaces.Space) -> None:
    """Raise `InputError` if an observation space has a part without a fixed shape."""
    list(_leaves(space, "observation", (*_ARRAY_SPACES, spaces.Text)))


def is_picture(shape: tuple[int, ...], dtype: Any) -> bool:
    """Whether an array of this shape and type is a picture: uint8, with its channels last."""
    return dtype == np.uint8 and len(shape) == 3 and shape[-1] in (1, 3, 4)


def has_picture(space: spaces.Space) -> bool:
    """Whether some part of an observation space is a picture."""
    parts = [part for _, part in _leaves(space, "observation", (*_ARRAY_SPACES, spaces.Text))]
    return any(isinstance(part, spaces.Box) and is_picture(part.shape, part.dtype) for part in parts)


def to_array(value: Any) -> np.ndarray:
    """A NumPy copy of an array or a tensor. An environment may write its next observation into the same buffer."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    return np.asarray(value).copy()


def plain(observation: Any) -> Any:
    """An observation as nested dicts of arrays and texts. The parts of a tuple get the keys "0", "1" and so on."""
    if isinstance(observation, Mapping | tuple):
        return {str(key): plain(part) for key, part in _items(observation)}
    if isinstance(observation, str):
        return observation
    return to_array(observation)


def stack(rows: Sequence[Any]) -> Any:
    """Join `plain` observations into one batch. Arrays gain a first axis, and texts become lists."""
    first = rows[0]
    if isinstance(first, dict):
        batch = {}
        for key in first:
            batch[key] = stack([row[key] for row in rows])
        return batch
    if isinstance(first, str):
        return list(rows)
    return np.stack(rows)


def as_state(observation: Any) -> np.ndarray:
    """All numbers of a `plain` observation in one row. An image, or another large array, is there as its mean."""
    if isinstance(observation, dict):
        parts = [as_state(part) for part in observation.values()]
        return np.concatenate([[], *parts])  # A dict may be empty.
    if isinstance(observation, str):
        return np.zeros(0)

    is_image = observation.dtype == np.uint8 and observation.ndim > 2
    if is_image or observation.size > _MAX_RECORDED_SIZE:
        numbers = np.array([observation.mean()], dtype=float)
    else:
        numbers = np.array(observation.ravel(), dtype=float)
    return np.where(np.isnan(numbers), 0.0, numbers)  # In a record, NaN marks the end of the row.


def _items(container: Any) -> Iterable[tuple[Any, Any]]:
    """The keys and values of a mapping, or the positions and values of a tuple."""
    if isinstance(container, Mapping):
        return container.items()
    return enumerate(container)


def _leaves(space: Any, name: str, allowed: tuple[type, ...]) -> Iterator[tuple[str, Any]]:
    """The innermost parts of a space, each with its dotted name. Raises `InputError` for one that is not `allowed`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in _items(space.spaces):
            yield from _leaves(part, f"{name}.{key}", allowed)
    elif isinstance(space, allowed):
        yield name, space
    else:
        allowed_names = ", ".join(kind.__name__ for kind in allowed)
        raise InputError(
            f"The space of the environment's {name} is a {type(space).__name__}, which has no fixed shape. Wrap the "
            f"environment so that it has only {allowed_names}, Dict and Tuple spaces."
        )


def _bounds(space: Any) -> np.ndarray:
    """(2, columns): the lowest and the highest value of an array space."""
    low: Any
    high: Any
    if isinstance(space, spaces.Box):
        low = space.low
        high = space.high
    elif isinstance(space, spaces.MultiBinary):
        low = np.zeros(space.shape)
        high = np.ones(space.shape)
    elif isinstance(space, spaces.Discrete):
        low = space.start
        high = space.start + space.n - 1
    else:
        low = space.start
        high = space.start + space.nvec - 1
    return np.array([np.ravel(low), np.ravel(high)], dtype=float)


def _limits(space: Any) -> np.ndarray:
    """(2, columns): the lowest and the highest value that can be handed to the environment at all.

    For a `Box` of numbers these are the limits of its dtype, and not its bounds.
    """
    if not isinstance(space, spaces.Box) or space.dtype == bool:
        return _bounds(space)
    dtype_info: Any = np.finfo(space.dtype) if space.dtype.kind == "f" else np.iinfo(space.dtype)
    column = np.array([[dtype_info.min], [dtype_info.max]], dtype=float)
    return column.repeat(space.low.size, axis=1)


def _whole_columns(space: Any) -> np.ndarray:
    """(columns,): whether each column of an array space holds a whole number."""
    return np.full(math.prod(space.shape), space.dtype.kind != "f")


def _build_action(space: Any, values: Iterator[float]) -> Any:
    """An action of `space`, which takes as many of the next `values` as it has columns."""
    if isinstance(space, spaces.Dict):
        return {key: _build_action(part, values) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_build_action(part, values) for part in space.spaces)
    if isinstance(space, spaces.Discrete):
        return int(next(values))

    flat = np.fromiter(values, float, count=math.prod(space.shape))
    return flat.astype(space.dtype).reshape(space.shape)
