"""Arrays in memory that earlier ones have left. Getting new memory from the system takes longer than most axes do."""

import weakref
from collections import deque

import numpy as np

_LEAST_BYTES = 2**16
_MOST_KEPT = 8

_free: deque[memoryview] = deque(maxlen=_MOST_KEPT)


def empty_like(values: np.ndarray) -> np.ndarray:
    """A new array of this shape and type. Its memory is used again once nothing refers to it or to a view of it."""
    if values.nbytes < _LEAST_BYTES:
        return np.empty(values.shape, values.dtype)

    memory = _take(values.nbytes)
    flat = np.frombuffer(memory, values.dtype, count=values.size)  # Every view keeps this array alive, as its base.
    weakref.finalize(flat, _free.append, memory)
    return flat.reshape(values.shape)


def _take(size: int) -> memoryview:
    while _free:
        memory = _free.pop()
        if len(memory) >= size:
            return memory
    return memoryview(bytearray(size))
