"""A LeRobot v3.0 dataset as a source of a merge: its episodes in their order, a part at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated, rows_of
from robotrial.datasets import layout, parquet
from robotrial.datasets.files import frame_indices
from robotrial.datasets.metadata import MALFORMED, Metadata
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError, describe

_ROWS_PER_PART = 2**14
_RENUMBERED = ("frame_index", "episode_index", "index", "task_index")
_NUMBER_TYPES = ("bool", "int", "uint", "float")
"""How the names of the types of numbers begin."""
_MEND = "Copy the dataset again."


@dataclass
class Part:
    """Some whole episodes of a source, which become one data file."""

    source: "MergeSource"
    episodes: pa.Table
    """Their rows in the source's list of episodes."""
    lengths: np.ndarray
    columns: dict[str, Column]
    """Each column of numbers as (rows, width), and each of text as `Repeated`. LeRobot's indices are left out."""
    tasks: Repeated
    """The text of each row's task."""

    @property
    def row_count(self) -> int:
        """The number of rows of all episodes."""
        return int(self.lengths.sum())

    @property
    def first_rows(self) -> np.ndarray:
        """The row with which each episode begins."""
        return self.lengths.cumsum() - self.lengths

    @property
    def last_rows(self) -> np.ndarray:
        """The row with which each episode ends."""
        return self.lengths.cumsum() - 1

    def numbers(self, name: str) -> np.ndarray:
        """A column of numbers, as (rows, width)."""
        return rows_of(self.columns[name])

    def first_texts(self, name: str) -> list[str]:
        """The text that a column has in each episode's first row."""
        column = self.columns[name]
        assert isinstance(column, Repeated)
        runs = np.searchsorted(column.counts.cumsum(), self.first_rows, side="right")
        return [column.values[run] for run in runs]


class MergeSource:
    """Reads the episodes that a merge takes from one dataset.

    Attributes:
        root: The dataset's folder.
        info: The content of `meta/info.json`.
        fps: The number of rows per second.
        provenance: That of a dataset that robotrial wrote. It is empty for any other.
        features: The entries in `meta/info.json` of the columns.
        videos: Those of the videos.
        episodes: The rows of the list of episodes that are taken. At first these are all.

    Raises:
        InputError: If the dataset is of another version, is damaged, or has a column of an unusual type.
    """

    def __init__(self, root: Path) -> None:
        metadata = Metadata(root)
        if metadata.is_v2 or not layout.episode_list_files(root):
            raise InputError(
                f"{root} has no list of episodes under meta/episodes, so it is no LeRobot v3.0 dataset. If it is an "
                "export, name the dataset that it was made from. lerobot's convert_dataset_v21_to_v30 converts others."
            )

        self.root = root
        self.info = metadata.info
        self.fps = metadata.fps
        self.provenance = layout.own_provenance(root)
        with self.reading():
            features = self.info["features"]
            self.videos = {key: feature for key, feature in features.items() if feature["dtype"] == "video"}
            self.features = {name: feature for name, feature in features.items() if name not in self.videos}
            self._check_features()
            self.episodes = self._read_episode_list()
            self._tasks = self._read_tasks()

    @property
    def lengths(self) -> np.ndarray:
        """The number of rows of each episode that is taken."""
        return parquet.scalars(self.episodes, "length", self.root / "meta/episodes")

    def parts(self, columns: Collection[str] | None = None, one_by_one: bool = False) -> Iterator[Part]:
        """Yield the episodes that are taken, in parts of a size that fits into memory.

        Args:
            columns: Read only those of these columns that the dataset has. Unset: all.
            one_by_one: Give each episode as a part of its own.
        """
        rows_per_part = 1 if one_by_one else _ROWS_PER_PART
        names = [name for name in self.features if name not in _RENUMBERED and (columns is None or name in columns)]
        batches = self._batches({*names, "episode_index", "frame_index", "task_index"})
        lengths = self.lengths
        ends = lengths.cumsum()

        pending: list[pa.Table] = []
        first = 0
        while first < len(lengths):
            start_row = ends[first] - lengths[first]
            last = min(int(np.searchsorted(ends, start_row + rows_per_part)), len(lengths) - 1)
            row_count = ends[last] - start_row
            while sum(map(len, pending)) < row_count:
                pending.append(next(batches))

            with self.reading():
                rows = pa.concat_tables(pending, promote_options="permissive")
                part = self._part(rows.slice(0, row_count), names, self.episodes[first : last + 1])
            yield part
            pending = [rows.slice(row_count)]
            first = last + 1

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn what malformed metadata or cells raise inside this block into an `InputError` that names the dataset."""
        try:
            yield
        except (*MALFORMED, pa.ArrowException) as error:
            raise InputError(f"{self.root} is damaged ({describe(error)}). {_MEND}") from error

    def _check_features(self) -> None:
        for name, feature in self.features.items():
            is_plain = feature["dtype"] == "string" or feature["dtype"].startswith(_NUMBER_TYPES)
            if not is_plain or len(feature["shape"]) != 1:
                raise InputError(
                    f"{name} of {self.root} is neither text, a list of numbers nor a video, so it cannot be merged. "
                    "Remove it, or convert it to a video, with lerobot-edit-dataset."
                )

    def _read_episode_list(self) -> pa.Table:
        wanted = {"episode_index", "length"}
        for key in self.videos:
            wanted.update(layout.span_columns(key))

        tables = [parquet.read_columns(path, wanted.__contains__) for path in layout.episode_list_files(self.root)]
        episodes = pa.concat_tables(tables, promote_options="permissive").sort_by("episode_index")
        if len(episodes) != self.info["total_episodes"]:
            raise ValueError(f"it lists {len(episodes)} episodes, and counts {self.info['total_episodes']}")
        if not len(episodes) or min(episodes["length"].to_pylist()) < 1:
            raise ValueError("it has no episode, or one without rows")
        return episodes

    def _read_tasks(self) -> dict[int, str]:
        """The text of each task by its index. Older files of lerobot's have it in a column without a name."""
        table = parquet.read_columns(self.root / layout.TASKS, lambda name: True)
        text_column = "task" if "task" in table.column_names else "__index_level_0__"
        return dict(zip(table["task_index"].to_pylist(), table[text_column].to_pylist(), strict=True))

    def _batches(self, columns: Collection[str]) -> Iterator[pa.Table]:
        """All rows in the order of the files, which is how lerobot reads them. It is an error to ask for more."""
        for path in layout.data_files(self.root):
            missing = set(columns) - set(parquet.column_names(path))
            if missing:
                raise InputError(f"{path} lacks the column {min(missing)}, which {layout.INFO} lists. {_MEND}")
            yield from parquet.read_batches(path, columns.__contains__, _ROWS_PER_PART)
        raise InputError(f"{self.root / 'data'} has fewer rows than its list of episodes says. {_MEND}")

    def _part(self, rows: pa.Table, names: list[str], episodes: pa.Table) -> Part:
        lengths = parquet.scalars(episodes, "length", self.root / "meta/episodes")
        listed_indices = np.repeat(episodes["episode_index"].to_numpy(), lengths)
        if not np.array_equal(parquet.scalars(rows, "episode_index", self.root / "data"), listed_indices):
            raise ValueError("its rows do not match its list of episodes")
        if not np.array_equal(parquet.scalars(rows, "frame_index", self.root / "data"), frame_indices(lengths)):
            raise ValueError("the frame_index of an episode does not count from 0 in steps of 1")

        task_indices = parquet.scalars(rows, "task_index", self.root / "data")
        task_starts = np.flatnonzero(np.diff(task_indices, prepend=-1))
        task_texts = [self._tasks[index] for index in task_indices[task_starts].tolist()]
        tasks = Repeated(task_texts, np.diff(task_starts, append=len(rows)))

        columns = {name: self._column(rows[name], name, self.features[name]) for name in names}
        return Part(self, episodes, lengths, columns, tasks)

    def _column(self, cells: pa.ChunkedArray, name: str, feature: dict[str, Any]) -> Column:
        try:
            if feature["dtype"] == "string":
                return parquet.texts(cells)
            return parquet.numbers(cells, feature["dtype"], feature["shape"][0])
        except (ValueError, pa.ArrowException) as error:
            raise ValueError(f"{name} is not as {layout.INFO} describes it: {error}") from error
