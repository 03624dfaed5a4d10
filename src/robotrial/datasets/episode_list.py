"""The list under a dataset's `meta/episodes`, which has each episode's tasks and statistics beside its place."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.columns import Repeated
from robotrial.helpers.arrow import pa, pq
from robotrial.helpers.files import replacing

EPISODES_AT_ONCE = 1024
"""How many rows of the episode list are in memory together. Each such group adds to what every reader must parse."""


def video_figure_columns(key: str, overall: Mapping[str, Any], lengths: np.ndarray) -> dict[str, pa.Array]:
    """The columns of the episode list with a video's statistics. Each episode gets those of the whole dataset."""
    figures = {}
    for figure, values in overall.items():
        if figure != "count":
            figures[figure] = np.broadcast_to(values, (len(lengths), *np.shape(values)))
    return figure_columns(key, figures, lengths)


def write_episode_list(path: Path, parts: Iterable[Mapping[str, Any]]) -> None:
    """Write a file of the episode list from the columns of one part after another. It takes the place of `path`."""
    tables = map(pa.table, parts)
    first = next(tables)
    options = {"use_dictionary": False, "write_statistics": False}  # They only slow the hundreds of columns down.
    with replacing(path, binary=True) as file, pq.ParquetWriter(file, first.schema, **options) as writer:
        pending = [first]
        for table in tables:
            if sum(map(len, pending)) >= EPISODES_AT_ONCE:
                writer.write_table(pa.concat_tables(pending))
                pending = []
            pending.append(table)
        writer.write_table(pa.concat_tables(pending))


def figure_columns(name: str, figures: Mapping[str, np.ndarray], lengths: np.ndarray) -> dict[str, pa.Array]:
    """The columns with one feature's statistics. Each figure has an entry for each of the episodes of these lengths."""
    with_count = {**figures, "count": lengths[:, None]}
    return {f"stats/{name}/{figure}": _nested_lists(values) for figure, values in with_count.items()}


def tasks_by_episode(tasks: Repeated, lengths: np.ndarray) -> list[list[str]]:
    """The tasks that each episode's rows have, in the order of their first rows."""
    task_ends = tasks.counts.cumsum()
    episode_ends = lengths.cumsum()
    firsts = np.searchsorted(task_ends, episode_ends - lengths, side="right")
    lasts = np.searchsorted(task_ends, episode_ends, side="left")
    return [list(dict.fromkeys(tasks.values[first : last + 1])) for first, last in zip(firsts, lasts, strict=True)]


def _nested_lists(values: np.ndarray) -> pa.Array:
    """An Arrow array with a cell for each entry of the first axis. The other axes become lists, as in lerobot's."""
    cells = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        cells = pa.ListArray.from_arrays(np.arange(0, len(cells) + 1, size, dtype=np.int32), cells)
    return cells
