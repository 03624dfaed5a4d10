"""The rows and the videos of any episode of a LeRobot dataset, v3.0 or v2.1, without reading the rest."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.datasets import layout, parquet
from robotrial.datasets.checksums import Checksums
from robotrial.datasets.clips import Clip
from robotrial.datasets.metadata import MALFORMED, Location, Metadata, read_json_object
from robotrial.datasets.video_index import VideoIndex
from robotrial.helpers.arrow import pa
from robotrial.helpers.errors import InputError, describe

logger = logging.getLogger(__name__)


class LeRobotDataset:
    """Reads one dataset folder. It keeps the files that it read last, so episodes are best read in their order.

    Every method raises `InputError` for a file that is damaged, or that has changed since it was first read.

    Args:
        root: The dataset's folder.
        wanted: Tells by its name whether `first_row` returns a column.

    Attributes:
        root: The dataset's folder.
        info: The content of `meta/info.json`.
        fps: The number of rows per second.
    """

    def __init__(self, root: Path, wanted: Callable[[str], bool]) -> None:
        self._metadata = Metadata(root)
        self.root = root
        self.info = self._metadata.info
        self.fps = self._metadata.fps

        self._wanted = wanted
        self._checksums = Checksums()
        self._first_rows_of = lru_cache(maxsize=16)(self._read_first_rows)
        self._all_rows_of = lru_cache(maxsize=4)(self._read_all_rows)

    @staticmethod
    def exists(root: Path) -> bool:
        """Whether a folder looks like a dataset."""
        return (root / layout.INFO).is_file() or (root / layout.SINGLE_DATA_FILE).is_file()

    def read_json(self, name: str) -> dict[str, Any]:
        """Read a JSON object from a file, given by its path within the dataset."""
        return read_json_object(self.root / name)

    @cached_property
    def episodes(self) -> dict[int, Location]:
        """Where each episode is, in the order of the indices."""
        try:
            locations = self._metadata.list_episodes()
        except MALFORMED as error:
            raise InputError(
                f"The list of episodes under {self.root / 'meta'} cannot be read ({describe(error)}). "
                "Copy or export the dataset again."
            ) from error
        if not locations:
            raise InputError(f"{self.root} holds no episodes. Check that its data/ folder was copied.")

        count = len(locations)
        declared_count = self.info.get("total_episodes", count)
        if declared_count != count:
            logger.warning("%s lists %d episodes, but its meta/info.json counts %r.", self.root, count, declared_count)
        return dict(sorted(locations.items()))

    def first_row(self, index: int) -> dict[str, Any]:
        """The wanted cells of an episode's first row, by column."""
        table, row_by_episode = self._first_rows_of(self._starting_file(index))
        return table.slice(row_by_episode[index], 1).to_pylist()[0]

    def column_names(self, index: int) -> list[str]:
        """The columns of the file that is listed for an episode."""
        return parquet.column_names(self.root / self.episodes[index].file)

    def rows(self, index: int, columns: Sequence[str]) -> pa.Table:
        """All rows of an episode in their order, with those of the columns that the dataset has."""
        location = self.episodes[index]
        parts = []
        row_count = 0
        for file in self._files_from(location.file):
            table, rows_by_episode = self._all_rows_of(file, tuple(columns))
            if index in rows_by_episode:
                parts.append(table.take(rows_by_episode[index]))
            else:
                parts.append(table.slice(0, 0))  # It still brings the file's columns.
            row_count += len(parts[-1])

            is_past_episode = index not in rows_by_episode and file != location.file
            if is_past_episode or row_count >= location.length:
                break

        table = pa.concat_tables(parts, promote_options="permissive")
        return table.select([name for name in columns if name in table.column_names])

    def first_file(self, columns: Sequence[str]) -> pa.Table:
        """All rows that share a file with the first episode, with those of the columns that the dataset has."""
        return self._read_data(self._first_episode_file, lambda name: name in columns)

    def data_sha256(self, indices: Iterable[int]) -> list[str | None]:
        """The hash of every data file that these episodes can be read from, and of the first file.

        From then on, reading one that has changed raises `InputError`.
        """
        listed_files = {self.episodes[index].file for index in indices}
        files = {self._first_episode_file}
        for file in listed_files:
            files.update(self._files_from(file))
        return self._checksums.sha256([self.root / file for file in sorted(files)])

    def videos(self, index: int) -> dict[str, Clip]:
        """The videos of an episode whose files exist, by camera. A fault in them is only a warning."""
        return self._video_index.clips(index)

    @cached_property
    def _video_index(self) -> VideoIndex:
        return VideoIndex(self._metadata, self.episodes)

    @property
    def _first_episode_file(self) -> str:
        first_episode = next(iter(self.episodes.values()))
        return first_episode.file

    @cached_property
    def _data_files(self) -> list[str]:
        """All data files that exist, relative to the root and sorted as text."""
        return sorted(str(path.relative_to(self.root)) for path in layout.data_files(self.root))

    @cached_property
    def _listed_files(self) -> set[str]:
        """The data files in which an episode begins."""
        return {location.file for location in self.episodes.values()}

    def _files_from(self, file: str) -> Iterator[str]:
        """Yield the files that may hold rows of an episode that is listed in `file`.

        It may run on into the files after its own, up to the next one in which episodes begin.
        """
        yield file
        for position in range(bisect_right(self._data_files, file), len(self._data_files)):
            following = self._data_files[position]
            yield following
            if following in self._listed_files:
                return

    def _starting_file(self, index: int) -> str:
        """The file with an episode's first row. Some datasets list the file before the right one."""
        listed = self.episodes[index].file
        for file in islice(self._files_from(listed), 2):
            _, starting_here = self._first_rows_of(file)
            if index in starting_here:
                return file

            _, having_rows_here = self._all_rows_of(file, ())
            if index in having_rows_here:
                raise InputError(f"{self.root / file} has no row for it with is_first true. Export it again.")

        raise InputError(
            f"The list of episodes under {self.root / 'meta'} puts it in {listed}, but neither that file nor the next "
            "has a row of it. The list does not match the data: correct it, or copy both from one version."
        )

    def _read_data(self, file: str, wanted: Callable[[str], bool]) -> pa.Table:
        path = self.root / file
        with self._checksums.reading(path):
            return parquet.read_columns(path, wanted)

    def _read_all_rows(self, file: str, columns: tuple[str, ...]) -> tuple[pa.Table, dict[int, np.ndarray]]:
        """Read some columns of a data file. Also returns the numbers of each episode's rows, in their order in time."""
        path = self.root / file
        wanted_columns = {*parquet.EPISODE_MARKERS, "frame_index", *columns}
        table = self._read_data(file, lambda name: name in wanted_columns)

        episode_of_row = parquet.episode_indices(table, path)
        sort_keys = [episode_of_row]
        if "frame_index" in table.column_names:
            sort_keys.insert(0, parquet.scalars(table, "frame_index", path))  # `lexsort` sorts by its last key first.
        order = np.lexsort(sort_keys)

        indices, starts = np.unique(episode_of_row[order], return_index=True)
        rows_of_episodes = np.split(order, starts)[1:]
        rows_by_episode = dict(zip(indices.tolist(), rows_of_episodes, strict=True))

        # Taking rows from a column in pieces would join the pieces every time.
        return table.combine_chunks(), rows_by_episode

    def _read_first_rows(self, file: str) -> tuple[pa.Table, dict[int, int]]:
        """Read the rows of a data file that begin an episode. Also returns each episode's number among them."""
        path = self.root / file
        table = self._read_data(file, lambda name: name in parquet.EPISODE_MARKERS or self._wanted(name))
        first_rows = table.filter(parquet.scalars(table, "is_first", path, "bool"))

        indices, rows = np.unique(parquet.episode_indices(first_rows, path), return_index=True)
        return first_rows, dict(zip(indices.tolist(), rows.tolist(), strict=True))
