"""Keeping an environment's use of the global random generators apart from all other use."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class GlobalGenerators:
    """A private state for `random` and `np.random`, which all environments of a process would otherwise share.

    Example:
        generators = GlobalGenerators(seed=3)
        with generators.in_use():
            env.step(action)
    """

    def __init__(self, seed: int) -> None:
        self._python_state = random.Random(seed).getstate()
        self._numpy_state: Any = np.random.RandomState(seed).get_state()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let the global generators draw from this state for a while. The next use goes on where this one ends."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        """Exchange the state that is held here with that of the global generators."""
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        random.setstate(self._python_state)
        np.random.set_state(self._numpy_state)
        self._python_state = python_state
        self._numpy_state = numpy_state
