"""The random directions in which axes change things, and the search for one that leaves a scene valid."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError

MAX_TRIES = 64
"""How many directions are tried before a scene is left out."""

_Result = TypeVar("_Result")


def unit_vector(rng: np.random.Generator, size: int = 3) -> np.ndarray:
    """A vector of length 1 with `size` components. All directions are equally likely."""
    vector = rng.normal(size=size)
    return vector / np.linalg.norm(vector)


def sign(rng: np.random.Generator) -> int:
    """1 or -1."""
    return int(rng.choice((1, -1)))


def first_valid(attempt: Callable[[], _Result], tries: int = MAX_TRIES) -> _Result:
    """Call `attempt`, which takes the next direction from its stream, until it does not raise `InvalidSceneError`.

    Raises:
        InvalidSceneError: If no attempt succeeds. It has the reason of the first.
    """
    reasons = []
    for _ in range(tries):
        try:
            return attempt()
        except InvalidSceneError as error:
            reasons.append(str(error))
    raise InvalidSceneError(f"{reasons[0]} No other direction is valid either.")


def either_sign(attempt: Callable[[float], _Result], change: Change) -> _Result:
    """Call `attempt` with the level under a drawn sign, and under the other if that raises `InvalidSceneError`."""
    drawn = sign(change.rng()) * change.level
    amounts = iter((drawn, -drawn))
    return first_valid(lambda: attempt(next(amounts)), tries=2)
