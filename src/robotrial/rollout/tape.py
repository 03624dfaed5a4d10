"""Keeping one row of numbers per step for each slot's present trial."""

from collections.abc import Mapping

import numpy as np

_FIRST_LENGTH = 256
"""For how many steps a new tape has room."""


class Tape:
    """A buffer with one row of numbers for each slot and step.

    It grows with the longest trial and the widest row. NaN marks the columns that a row does not have.
    """

    def __init__(self, num_envs: int) -> None:
        self._rows = np.empty((num_envs, _FIRST_LENGTH, 0))

    def write(self, slots: np.ndarray, steps: np.ndarray, rows: np.ndarray) -> None:
        """Keep `rows[i]` for the step `steps[i]` of `slots[i]`. Each slot's steps must be written in order."""
        width = rows.shape[1]
        self._make_room(steps.max(), width)
        self._rows[slots, steps, :width] = rows
        if width < self._rows.shape[2]:
            self._rows[slots, steps, width:] = np.nan

    def read(self, slot: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Copy a slot's first `length` rows.

        Returns:
            The rows without the columns that are NaN in all of them, and the indices of the columns that are kept.
        """
        rows = self._rows[slot, :length]
        first_row_is_full = length > 0 and not np.isnan(rows[0]).any()
        if first_row_is_full:
            return rows.copy(), np.arange(rows.shape[1])

        is_unused = np.isnan(rows).all(axis=0)
        used_columns = np.flatnonzero(~is_unused)
        return np.ascontiguousarray(rows[:, used_columns]), used_columns

    def copy_of(self, slot: int, length: int) -> np.ndarray:
        """A slot's first `length` rows with all their columns, for `restore`."""
        return self._rows[slot, :length].copy()

    def restore(self, slot: int, rows: np.ndarray) -> None:
        """Make rows that `copy_of` has given the first of a slot."""
        length, width = rows.shape
        self._rows[slot, :length, :width] = rows
        self._rows[slot, :length, width:] = np.nan

    def _make_room(self, step: int, width: int) -> None:
        """Grow the buffer, if need be, to hold a row of this width at this step."""
        num_envs, old_length, old_width = self._rows.shape
        if step < old_length and width <= old_width:
            return

        length = old_length
        if step >= old_length:
            length *= 2
        grown = np.empty((num_envs, length, max(old_width, width)))
        grown[:, :old_length, :old_width] = self._rows
        grown[:, :old_length, old_width:] = np.nan
        self._rows = grown


class NamedTape:
    """A tape whose columns have names, which may come and go from step to step.

    Attributes:
        tape: The numbers. A name keeps its column.
    """

    def __init__(self, num_envs: int) -> None:
        self.tape = Tape(num_envs)
        self._absent_column = np.full(num_envs, np.nan)
        self._names: dict[str, None] = {}
        """Every name so far, in the order of the columns."""

    def write(self, slots: np.ndarray, steps: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
        """Keep the values of these slots at their steps. Each array has one value for every slot of the world."""
        self._names |= dict.fromkeys(values)
        if not self._names:
            return
        columns = np.array([values.get(name, self._absent_column) for name in self._names], dtype=float)
        self.tape.write(slots, steps, columns.T[slots])

    def read(self, slot: int, length: int) -> dict[str, np.ndarray]:
        """The first `length` values of each name that a slot's trial has had."""
        rows, used_columns = self.tape.read(slot, length)
        names = list(self._names)
        return {names[index]: values for index, values in zip(used_columns.tolist(), rows.T, strict=True)}
