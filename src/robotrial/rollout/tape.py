"""Keeping one row of numbers per step for each slot's present trial."""

from collections.abc import Mapping

import numpy as np


class Tape:
    """It grows with the longest trial and the widest row. NaN marks what a row does not have."""

    def __init__(self, num_envs: int) -> None:
        self._rows = np.empty((num_envs, 64, 0))

    def write(self, slots: np.ndarray, steps: np.ndarray, rows: np.ndarray) -> None:
        num_envs, length, width = self._rows.shape
        if steps.max() >= length or rows.shape[1] > width:
            longer = 2 * length if steps.max() >= length else length
            grown = np.empty((num_envs, longer, max(width, rows.shape[1])))
            grown[:, :length, :width], grown[:, :length, width:] = self._rows, np.nan
            self._rows = grown
        self._rows[slots, steps, : rows.shape[1]] = rows
        if rows.shape[1] < width:
            self._rows[slots, steps, rows.shape[1] :] = np.nan

    def read(self, slot: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """A slot's first rows without the columns that are all NaN, and the numbers of the other columns."""
        rows = self._rows[slot, :length]
        if not np.isnan(rows[:1]).any() and length:
            return rows.copy(), np.arange(rows.shape[1])
        used = np.flatnonzero(~np.isnan(rows).all(axis=0))
        return np.ascontiguousarray(rows[:, used]), used


class NamedTape:
    """A tape whose columns have names, which may come and go."""

    def __init__(self, num_envs: int) -> None:
        self._tape, self._absent = Tape(num_envs), np.full(num_envs, np.nan)
        self._names: dict[str, None] = {}

    def write(self, slots: np.ndarray, steps: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
        """Each array has one value for every slot of the world."""
        self._names |= dict.fromkeys(values)
        if self._names:
            columns = np.array([values.get(name, self._absent) for name in self._names], dtype=float)
            self._tape.write(slots, steps, columns.T[slots])

    def read(self, slot: int, length: int) -> dict[str, np.ndarray]:
        (rows, used), names = self._tape.read(slot, length), list(self._names)
        return {names[index]: column for index, column in zip(used.tolist(), rows.T, strict=True)}
