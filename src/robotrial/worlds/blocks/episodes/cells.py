"""Reading the cells of a dataset as text and numbers, with errors that name the column."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.blocks.episodes.column_names import OWN_SCENE
from robotrial.worlds.blocks.episodes.episode import UNIT_QUATERNION_TOLERANCE
from robotrial.worlds.blocks.workcell import POSE_SIZE, Vector

if TYPE_CHECKING:
    from robotrial.helpers.arrow import pa

JSON_FAULTS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What is raised by JSON that does not parse, or that lacks the structure which its reader expects."""


class Cells:
    """The cells of one row, by column. A cell may hold its value bare or in a list.

    Every method that reads numbers raises `InputError` for a cell that holds something else.

    Attributes:
        columns: The names of the row's columns.
    """

    def __init__(self, cells: Mapping[str, Any]) -> None:
        self._cells = cells
        self.columns = cells.keys()

    def text(self, column: str) -> str:
        """The text of a cell. It is empty if the column is missing."""
        return text_of(self._cells.get(column))

    def json_object(self, column: str) -> dict[str, Any]:
        """The JSON object in a cell, or an empty one. The caller explains the `JSON_FAULTS`."""
        return json.loads(self.text(column) or "{}") or {}

    def all_numbers(self, column: str) -> np.ndarray:
        """All values of a cell as a flat array. A missing column gives one NaN."""
        try:
            return np.asarray(self._cells.get(column), dtype=float).ravel()
        except (TypeError, ValueError) as error:
            raise _not_numbers(column, error) from error

    def numbers(self, column: str, count: int) -> Vector | None:
        """The first `count` values of a cell, or `None` if it is missing, empty or all NaN."""
        values = self.all_numbers(column)
        if np.isnan(values).all():
            return None
        if len(values) < count or not np.isfinite(values[:count]).all():
            raise InputError(f"{column} is {values.tolist()}. It needs {count} finite numbers.")
        return tuple(values[:count].tolist())

    def nonzero_numbers(self, column: str, count: int) -> Vector | None:
        """Like `numbers`, for a column in which all zeros also stand for unknown."""
        values = self.numbers(column, count)
        if values is None or not any(values):
            return None
        return values

    def number(self, column: str, limits: tuple[float, float], default: float) -> float:
        """The first value of a cell, or `default` if it has none. The value must lie within `limits`."""
        values = self.numbers(column, 1)
        value = default if values is None else values[0]

        low, high = limits
        if not low <= round(value, 6) <= high:  # As a float32, 0.2 is over 0.2.
            raise InputError(f"{column} is {value:g}. It must lie between {low} and {high}.")
        return value

    def pose(self, column: str) -> Vector | None:
        """The position and the unit quaternion in a cell, or `None` if it has no values."""
        pose = self.numbers(column, POSE_SIZE)
        if pose is not None and abs(np.linalg.norm(pose[3:]) - 1) > UNIT_QUATERNION_TOLERANCE:
            raise InputError(f"{column} is {list(pose)}. Record x, y, z and a unit quaternion w, x, y, z.")
        return pose


def text_of(cell: Any) -> str:
    """The text of a cell that holds a string, bytes, a list of either, or nothing."""
    if isinstance(cell, list):
        cell = next(iter(cell), None)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    return str(cell or "").strip()


def column_array(rows: "pa.Table", column: str, width: int) -> np.ndarray:
    """The numbers of a column with shape (rows, width). NaN stands for a missing column, cell or value."""
    if column not in rows.column_names:
        return np.full((len(rows), width), np.nan)

    padding = [None] * width
    padded_cells = []
    for cell in rows[column].to_pylist():
        values = cell if isinstance(cell, list) else [cell]
        padded_cells.append((values + padding)[:width])

    try:
        return np.array(padded_cells, dtype=float).reshape(-1, width)
    except (TypeError, ValueError) as error:
        raise _not_numbers(column, error) from error


def first_values(rows: "pa.Table", column: str) -> np.ndarray:
    """The first number of each cell of a column, with shape (rows,). NaN stands for what is missing."""
    return column_array(rows, column, width=1)[:, 0]


@contextmanager
def reading_own_scene() -> Iterator[None]:
    """Turn a fault in the JSON of the column `OWN_SCENE` into an `InputError`."""
    try:
        yield
    except JSON_FAULTS as error:
        raise InputError(f"{OWN_SCENE} cannot be read ({describe(error)}). Copy the dataset again.") from error


def missing_column(column: str) -> InputError:
    """The error for a column that no episode can be built without."""
    return InputError(f"The column {column} is missing or empty. Export the dataset with it.")


def _not_numbers(column: str, error: Exception) -> InputError:
    return InputError(f"{column} must hold numbers ({error}). Export it as float32.")
