from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def edit_column():
    """Replaces a column of a dataset's files by a function of its cells."""

    def edit(root, name, change):
        for path in Path(root).glob("data/*/*.parquet"):
            table = pq.read_table(path)
            column = pa.array(change(table[name].to_pylist()), table[name].type)
            pq.write_table(table.set_column(table.column_names.index(name), name, column), path)

    return edit
