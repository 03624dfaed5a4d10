"""The observations of a trial's last steps, for a model that looks at several."""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from robotrial.helpers import nested


class History:
    """Keeps the latest transformed observations of each slot's trial.

    Args:
        length: How many consecutive steps the model sees. The first step stands in for those before it.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        self._by_slot: dict[int, deque[dict[str, Any]]] = {}

    def restart(self, slots: np.ndarray) -> None:
        """Forget these slots' observations, as each begins a new trial."""
        for slot in slots.tolist():
            self._by_slot.pop(slot, None)

    def add(self, slots: np.ndarray, request: dict[str, Any]) -> None:
        """Keep a batched request as the latest step of these slots."""
        for row, slot in enumerate(slots.tolist()):
            own = deepcopy(nested.row_of(request, row, len(slots)))  # A view would keep the whole batch alive.
            if slot not in self._by_slot:
                self._by_slot[slot] = deque([own] * self._length, maxlen=self._length)
            self._by_slot[slot].append(own)

    def stacked(self, slots: np.ndarray, latest: dict[str, Any]) -> dict[str, Any]:
        """The `latest` request, with (B, steps, ...) in place of each (B, ...) array of numbers, oldest first."""
        return _stack(latest, [self._by_slot[slot] for slot in slots.tolist()])


def _stack(latest: Any, steps_by_row: Sequence[Sequence[Any]]) -> Any:
    if isinstance(latest, dict):
        return {key: _stack(value, _under(key, steps_by_row)) for key, value in latest.items()}

    has_rows = isinstance(latest, np.ndarray) and latest.shape[:1] == (len(steps_by_row),)
    if not has_rows or latest.dtype.kind not in "biuf":  # Booleans, integers and floats.
        return latest
    return np.stack([np.stack(list(steps)) for steps in steps_by_row])


def _under(key: str, steps_by_row: Sequence[Sequence[Any]]) -> list[list[Any]]:
    values_by_row = []
    for steps in steps_by_row:
        values_by_row.append([step[key] for step in steps])
    return values_by_row
