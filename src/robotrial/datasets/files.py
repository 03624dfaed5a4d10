"""Writing columns as the files of a LeRobot v3.0 dataset: its rows, its list of episodes, its tasks and statistics."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.columns import Column, Repeated, rows_of
from robotrial.datasets import layout
from robotrial.datasets.episode_list import figure_columns, tasks_by_episode, video_figure_columns, write_episode_list
from robotrial.datasets.episode_statistics import measure_episodes, state_figures
from robotrial.datasets.statistics import Statistics
from robotrial.helpers.arrow import pa, pq
from robotrial.helpers.limits import cores
from robotrial.helpers.threads import map_in_threads
from robotrial.version import __version__

_NUMPY_NAMES = {"float": "float32", "double": "float64", "halffloat": "float16"}
"""NumPy's names for the types that Arrow calls otherwise."""

_MOST_THREADS = 4
_LIST_PLACE = layout.place(0)
"""The list of episodes is one file. lerobot's merge joins several, but goes on pointing to each."""

_TASK_INDEX = {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
_TASKS_METADATA = {"pandas": json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": [_TASK_INDEX]})}
"""lerobot takes the text of a task from the index of a pandas frame."""


class FileContent(NamedTuple):
    """The whole episodes that one data file holds."""

    columns: Mapping[str, Column]
    """All columns but LeRobot's indices. Without a `timestamp`, the rows are evenly spaced."""
    lengths: np.ndarray
    """The number of rows of each episode."""
    tasks: Repeated
    """The text of each row's task."""
    listed: Mapping[str, Any]
    """Further columns for the list of episodes."""


class _DataFile(NamedTuple):
    """A data file that is ready to be written."""

    number: int
    table: pa.Table
    dictionary_columns: list[str]
    numeric_columns: list[Column]
    lengths: np.ndarray


@dataclass(frozen=True)
class Description:
    """What a dataset's metadata says besides what follows from its rows."""

    robot_type: str | None
    names: Mapping[str, Any]
    """What the components of some columns are called."""
    least_deviations: Mapping[str, float]
    """For some columns, the least standard deviation to state of a component."""
    info: Mapping[str, Any]
    """Further keys for `meta/info.json`."""
    provenance: Mapping[str, Any]
    """The keys of `meta/provenance.json` that say where the rows come from."""
    video_features: Mapping[str, Any] = field(default_factory=dict)
    """The entries in `meta/info.json` of the videos, which the caller puts in place."""
    video_statistics: Mapping[str, Any] = field(default_factory=dict)
    """Their entries in `meta/stats.json`."""


class DatasetFiles:
    """Writes a dataset one data file at a time. It numbers the episodes, rows and tasks, and gathers the statistics.

    Attributes:
        row_count: The number of rows that have been written.
    """

    def __init__(self, root: Path, fps: float) -> None:
        self.row_count = 0

        self._root = root
        self._fps = int(fps) if fps % 1 == 0 else fps
        self._episode_count = 0
        self._task_indices: dict[str, int] = {}
        self._statistics: dict[str, Statistics] = defaultdict(Statistics)
        self._episode_lists: list[pa.Table] = []
        self._schema = pa.schema([])

    def write(self, contents: Iterable[FileContent]) -> None:
        """Write a data file for each of the contents. Threads write some while the caller's makes the next."""
        for schema in map_in_threads(self._write_file, map(self._take_in, contents), num_threads()):
            self._schema = schema

    def finish(self, description: Description) -> None:
        """Write all that is under `meta/`. `meta/info.json` comes last, as it makes the folder a dataset."""
        tasks = {"task_index": list(self._task_indices.values()), "task": list(self._task_indices)}
        _write_table(self._root / layout.TASKS, pa.table(tasks, metadata=_TASKS_METADATA))

        stats = {name: statistics.to_json() for name, statistics in self._statistics.items()}
        true_deviations = {}
        for name, least in description.least_deviations.items():
            if name in stats:
                true_deviations[name] = stats[name]["std"]
                stats[name]["std"] = np.maximum(true_deviations[name], least).tolist()
        layout.write_json(self._root / layout.STATS, stats | dict(description.video_statistics))

        listed = self._with_figures(stats, true_deviations, description.video_statistics)
        write_episode_list(self._root / layout.EPISODES_PATH.format(**_LIST_PLACE), listed)

        versions = {"format_version": layout.FORMAT_VERSION, "robotrial_version": __version__}
        provenance = {**versions, layout.MEASURED_STD: true_deviations, **description.provenance}
        layout.write_json(self._root / layout.PROVENANCE, provenance)
        layout.write_json(self._root / layout.INFO, self._info(description))

    def _take_in(self, content: FileContent) -> _DataFile:
        """Give a content's rows their numbers, and count them into the statistics and the list of episodes."""
        number = len(self._episode_lists)
        columns = {**content.columns, **self._index_columns(content)}
        table = pa.table({name: _to_arrow(column) for name, column in columns.items()})

        # The closing rows count too, because a trainer normalises them like any other.
        numeric = {name: column for name, column in columns.items() if not pa.types.is_string(table[name].type)}
        for name, column in numeric.items():
            self._statistics[name].add(column)

        self._episode_lists.append(self._episode_list(layout.place(number), content))
        self.row_count += len(table)
        self._episode_count += len(content.lengths)
        return _DataFile(number, table, _dictionary_columns(columns), list(numeric.values()), content.lengths)

    def _write_file(self, file: _DataFile) -> pa.Schema:
        path = self._root / layout.DATA_PATH.format(**layout.place(file.number))
        _write_table(path, file.table, use_dictionary=file.dictionary_columns, write_statistics=["episode_index"])

        # Each episode's figures depend on those of the whole dataset. They wait on the disk, as they are many.
        measurements = [measure_episodes(column, file.lengths) for column in file.numeric_columns]
        np.savez(self._measurements_path(file.number), *measurements)
        return file.table.schema

    def _index_columns(self, content: FileContent) -> dict[str, Column]:
        """The columns that LeRobot requires."""
        columns, lengths, tasks, _ = content
        frames = frame_indices(lengths)
        task_indices = [self._task_indices.setdefault(task, len(self._task_indices)) for task in tasks.values]
        return {
            "timestamp": columns.get("timestamp", (frames / self._fps).astype(np.float32)),
            "frame_index": frames,
            "episode_index": Repeated(self._episode_count + np.arange(len(lengths)), lengths),
            "index": self.row_count + np.arange(len(frames)),
            "task_index": Repeated(np.array(task_indices), tasks.counts),
        }

    def _episode_list(self, place: dict[str, int], content: FileContent) -> pa.Table:
        """One row for each episode of a data file, with its tasks and where it is."""
        _, lengths, tasks, listed = content
        ends = self.row_count + lengths.cumsum()
        columns: dict[str, Any] = {
            "episode_index": self._episode_count + np.arange(len(lengths)),
            "tasks": tasks_by_episode(tasks, lengths),
            "length": lengths,
            "dataset_from_index": ends - lengths,
            "dataset_to_index": ends,
        }
        for folder, its_place in {"data": place, "meta/episodes": _LIST_PLACE}.items():
            for key, number in its_place.items():
                columns[f"{folder}/{key}"] = [number] * len(lengths)
        return pa.table({**columns, **listed})

    def _measurements_path(self, number: int) -> Path:
        return self._root / f"measurements-{number}.npz"

    def _with_figures(
        self, stats: Mapping[str, Any], true_deviations: Mapping[str, list[float]], video_stats: Mapping[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """Yield the columns of the episode list, with each episode's statistics, for one data file at a time."""
        for number, episodes in enumerate(self._episode_lists):
            lengths = episodes["length"].to_numpy()
            columns = dict(zip(episodes.column_names, episodes.columns, strict=True))

            path = self._measurements_path(number)
            with np.load(path) as measurements:
                for (name, overall), measured in zip(stats.items(), measurements.values(), strict=True):
                    figures = state_figures(measured, overall, true_deviations.get(name))
                    columns |= figure_columns(name, figures, lengths)
            path.unlink()

            for key, overall in video_stats.items():
                columns |= video_figure_columns(key, overall, lengths)
            yield columns

    def _info(self, description: Description) -> dict[str, Any]:
        features = {}
        for column in self._schema:
            features[column.name] = _describe_feature(column.type, description.names.get(column.name))

        return {
            "codebase_version": "v3.0",
            "robot_type": description.robot_type,
            "total_episodes": self._episode_count,
            "total_frames": self.row_count,
            "total_tasks": len(self._task_indices),
            "chunks_size": layout.CHUNK_SIZE,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{self._episode_count}"},
            "data_path": layout.DATA_PATH,
            "video_path": layout.VIDEO_PATH,
            "features": features | dict(description.video_features),
            **description.info,
        }


def num_threads() -> int:
    """How many data files are built at once, and how many are written. Each has its rows in memory."""
    return min(math.ceil(cores() / 2), _MOST_THREADS)


def frame_indices(lengths: np.ndarray) -> np.ndarray:
    """The number of each row within its episode, for episodes of these lengths."""
    first_rows = lengths.cumsum() - lengths
    return np.arange(lengths.sum()) - np.repeat(first_rows, lengths)


def _write_table(path: Path, table: pa.Table, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)


def _dictionary_columns(columns: Mapping[str, Column]) -> list[str]:
    """The columns that Parquet should encode with a dictionary, by the paths of their values.

    A dictionary shrinks a repeated column to nothing, and only costs time for the others.
    """
    repeated = [name for name, column in columns.items() if isinstance(column, Repeated)]
    within_lists = [f"{name}.list.element" for name in repeated]
    return repeated + within_lists


def _to_arrow(column: Column) -> pa.Array:
    """An Arrow array with one cell per row. A row of several values becomes a list."""
    if isinstance(column, Repeated) and isinstance(column.values, list):
        texts = pa.array(column.values, pa.string())
        text_of_row = np.repeat(np.arange(len(column.counts)), column.counts)
        return texts.take(text_of_row)

    rows = rows_of(column)
    values = pa.array(rows.ravel())
    if len(values) == len(rows):
        return values
    return pa.FixedSizeListArray.from_arrays(values, rows.shape[1])


def _describe_feature(cell_type: pa.DataType, names: Any) -> dict[str, Any]:
    """A column's entry under `features` in `meta/info.json`."""
    if pa.types.is_fixed_size_list(cell_type):
        width = cell_type.list_size
        type_name = str(cell_type.value_type)
    else:
        width = 1
        type_name = str(cell_type)
    return {"dtype": _NUMPY_NAMES.get(type_name, type_name), "shape": [width], "names": names}
