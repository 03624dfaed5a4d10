"""Reading the Parquet files of a dataset, with errors that name the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from robotrial.datasets import layout
from robotrial.helpers import lfs
from robotrial.helpers.arrow import pa, pc, pq
from robotrial.helpers.errors import InputError

EPISODE_MARKERS = ("is_first", "episode_index")
"""The columns that tell which episode a row belongs to."""


def column_names(path: Path) -> list[str]:
    """The names of a file's columns. No rows are read."""
    with _open(path) as file:
        return list(file.schema_arrow.names)


def read_columns(path: Path, wanted: Callable[[str], bool]) -> pa.Table:
    """Read those columns of a file whose names `wanted` accepts."""
    with _open(path) as file:
        columns = [name for name in file.schema_arrow.names if wanted(name)]
        return file.read(columns=columns)


def scalars(table: pa.Table, name: str, path: Path, dtype: str = "int64") -> np.ndarray:
    """Convert a column of one value per row, stored bare or as lists of one, to an array.

    Args:
        table: The table that holds the column.
        name: The column's name.
        path: Where the table was read from, for errors.
        dtype: The Arrow type to cast the values to.

    Raises:
        InputError: If the column is missing, has empty cells, or cannot be cast.
    """
    if name not in table.column_names:
        raise InputError(f"{path} lacks the column {name!r}. Export the dataset with it.")

    column = table[name]
    try:
        if pa.types.is_nested(column.type):
            column = pc.list_element(column, 0)
        column = column.cast(dtype)
    except pa.ArrowException as error:
        raise InputError(f"{name!r} in {path} cannot be read ({error}). Export it as {dtype}.") from error

    if column.null_count:
        raise InputError(f"{name!r} in {path} has empty cells. Give it a value in every row.")
    return column.to_numpy()


def episode_indices(table: pa.Table, path: Path) -> np.ndarray:
    """The episode that each row of a data file belongs to. A lone data.parquet may mark them with `is_first` alone."""
    if path.name == layout.SINGLE_DATA_FILE and "episode_index" not in table.column_names:
        episodes_begun = np.cumsum(scalars(table, "is_first", path, "bool"))
        return np.maximum(episodes_begun - 1, 0)
    return scalars(table, "episode_index", path)


@contextmanager
def _open(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        lfs.refuse_pointer(path)
        raise InputError(f"Cannot read {path} ({error}). Copy or download the file again.") from error
