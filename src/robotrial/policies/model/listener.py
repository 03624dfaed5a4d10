"""The interface by which checks follow what passes between an actor and its model."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from robotrial.core.actor import Turn


class ModelListener:
    """Is told of the three stages of each exchange with a model. By itself it does nothing.

    It must copy what it keeps, as a transform or a model may write into its input.
    """

    def observed(self, turn: Turn, observation: dict[str, Any], further: dict[str, Any] | None) -> None:
        """An observation is about to be transformed. The `further` keys are added after that."""

    def sent(self, request: dict[str, Any]) -> None:
        """A batched request is about to be sent, whole or row by row."""

    def received(self, actions: Iterable[np.ndarray], shape: tuple[int, ...] = ()) -> None:
        """The model has returned these (T, D) actions for the rows. A batched model's came in this `shape`."""
