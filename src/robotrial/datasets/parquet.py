"""Reading the Parquet files of a dataset, with errors that name the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from robotrial.core.columns import Repeated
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


def read_batches(path: Path, wanted: Callable[[str], bool], row_count: int) -> Iterator[pa.Table]:
    """Like `read_columns`, in parts of at most `row_count` rows."""
    with _open(path) as file:
        columns = [name for name in file.schema_arrow.names if wanted(name)]
        for batch in file.iter_batches(row_count, columns=columns):
            yield pa.Table.from_batches([batch])


def numbers(column: pa.ChunkedArray, dtype: str, width: int) -> np.ndarray:
    """Convert a column of numbers, stored bare or in lists, to an array (rows, width) that may be read-only.

    An empty cell becomes NaN.

    Raises:
        ValueError: If a cell has another width, or a value that the type cannot hold.
    """
    cells = column.combine_chunks()
    is_filled = np.ones(len(cells), dtype=bool)
    if pa.types.is_nested(cells.type):
        widths = pc.list_value_length(cells).fill_null(0).to_numpy()
        is_filled = widths > 0
        if (widths[is_filled] != width).any():
            raise ValueError(f"a cell has not {width} values")
        cells = cells.flatten()

    has_gaps = cells.null_count or not is_filled.all()
    if has_gaps and np.dtype(dtype).kind != "f":
        raise ValueError("a cell is empty")

    values = cells.cast(pa.from_numpy_dtype(np.dtype(dtype))).to_numpy(zero_copy_only=False)
    values = values.reshape(np.count_nonzero(is_filled), width)
    if is_filled.all():
        return values
    with_gaps = np.full((len(is_filled), width), np.nan, dtype=dtype)
    with_gaps[is_filled] = values
    return with_gaps


def texts(column: pa.ChunkedArray) -> Repeated:
    """Convert a column of text, stored bare, as bytes or in lists of one. An empty cell becomes empty text."""
    cells = column.combine_chunks()
    if pa.types.is_nested(cells.type):
        is_filled = pc.greater(pc.list_value_length(cells), 0)
        cells = pc.list_element(pc.if_else(is_filled, cells, None), 0)

    runs = pc.run_end_encode(cells.cast(pa.string()).fill_null(""))
    return Repeated(runs.values.to_pylist(), np.diff(runs.run_ends.to_numpy(), prepend=0))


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
