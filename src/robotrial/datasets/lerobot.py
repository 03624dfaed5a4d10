"""The rows and the videos of any episode of a LeRobot dataset, v3.0 or v2.1, without reading the rest."""

import json
import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.datasets.checksums import Checksums
from robotrial.datasets.clips import Clip
from robotrial.helpers import lfs
from robotrial.helpers.arrow import pa, pc, pq
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import read_text

logger = logging.getLogger(__name__)

_SINGLE_FILE = "data.parquet"
_MARKERS = ("is_first", "episode_index")
_VERSIONS = ("v2.0", "v2.1", "v3.0")
_V3_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_V2_DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_V3_VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_V2_VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_SPAN = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError)


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    """Relative to the dataset's root."""
    length: int


class LeRobotDataset:
    """One dataset folder. A first row has the columns that `wanted` accepts."""

    def __init__(self, root: Path, wanted: Callable[[str], bool]) -> None:
        self.root = root
        self.info = self.read_json("meta/info.json")
        self._wanted = wanted
        self._checksums = Checksums()
        self._seen_videos: set[str] = set()
        self._has_video_pointers = False
        self._first_rows = lru_cache(maxsize=16)(self._read_first_rows)
        self._columns = lru_cache(maxsize=4)(self._read_columns)
        self._version = str(self.info.get("codebase_version") or "").strip().lower()
        if self._version not in ("", *_VERSIONS):
            raise InputError(
                f"{root} is a LeRobot {self.info['codebase_version']} dataset. Convert it to v3.0 or v2.1."
            )
        fps = self.info.get("fps")
        if isinstance(fps, bool) or not isinstance(fps, int | float) or not 0 < fps < 1e6:
            raise InputError(f'{root / "meta/info.json"} needs a frame rate as a number, as in "fps": 25.')
        self.fps = float(fps)

    @staticmethod
    def exists(root: Path) -> bool:
        return (root / "meta/info.json").is_file() or (root / _SINGLE_FILE).is_file()

    def read_json(self, name: str) -> dict[str, Any]:
        return _json_object(read_text(self.root / name, limit_mb=64), str(self.root / name))

    @cached_property
    def episodes(self) -> dict[int, Location]:
        try:
            found = self._list_episodes()
        except _MALFORMED as error:
            raise InputError(
                f"The list of episodes under {self.root / 'meta'} cannot be read ({describe(error)}). "
                "Copy or export the dataset again."
            ) from error
        if not found:
            raise InputError(f"{self.root} holds no episodes. Check that its data/ folder was copied.")
        if self.info.get("total_episodes", len(found)) != len(found):
            total = self.info["total_episodes"]
            logger.warning("%s lists %d episodes, but its meta/info.json counts %r.", self.root, len(found), total)
        return dict(sorted(found.items()))

    def first_row(self, index: int) -> dict[str, Any]:
        table, rows = self._first_rows(self._starting_file(index))
        return table.slice(rows[index], 1).to_pylist()[0]

    def column_names(self, index: int) -> list[str]:
        """The columns of the file that is listed for an episode."""
        with _open(self.root / self.episodes[index].file) as file:
            return list(file.schema_arrow.names)

    def rows(self, index: int, columns: Sequence[str]) -> pa.Table:
        """All rows of an episode in their order, with those of the columns that the dataset has."""
        location, parts = self.episodes[index], list[pa.Table]()
        for file in self._files_from(location.file):
            table, rows = self._columns(file, tuple(columns))
            parts.append(table.take(rows[index]) if index in rows else table.slice(0, 0))
            is_past_it = index not in rows and file != location.file
            if is_past_it or sum(map(len, parts)) >= location.length:
                break
        table = pa.concat_tables(parts, promote_options="permissive")
        return table.select([name for name in columns if name in table.column_names])

    def first_file(self, columns: Sequence[str]) -> pa.Table:
        """Those of the columns that the dataset has, for all rows that share a file with its first episode."""
        return self._read_data(next(iter(self.episodes.values())).file, columns.__contains__)

    def data_sha256(self, indices: Iterable[int]) -> list[str | None]:
        """The hash of every data file that these episodes can be read from, and of the first file.

        From then on, reading one that has changed raises `InputError`.
        """
        files = {self.episodes[index].file for index in indices}
        files |= {following for file in files for following in self._files_from(file)}
        files.add(next(iter(self.episodes.values())).file)
        return self._checksums.sha256([self.root / file for file in sorted(files)])

    def videos(self, index: int) -> dict[str, Clip]:
        """By camera, those whose files exist. No score needs them, so a fault here is only a warning."""
        try:
            clips = {camera: self._clip(index, key) for camera, key in self._cameras.items()}
        except (InputError, *_MALFORMED) as error:
            logger.warning("The videos of %s are left out, as their list is damaged (%s).", self.root, describe(error))
            self._cameras = {}
            return {}
        found = {camera: clip for camera, clip in clips.items() if clip and Path(clip.path).is_file()}
        for path in sorted({clip.path for clip in found.values()} - self._seen_videos):
            self._seen_videos.add(path)
            if not self._has_video_pointers and lfs.is_pointer(Path(path)):
                self._has_video_pointers = True
                logger.warning("A video cannot be shown or compared with. %s", lfs.pointer_message(Path(path)))
        return found

    @cached_property
    def _cameras(self) -> dict[str, str]:
        """The key of each. Depth and ToyBlocks' 224-pixel copies are no cameras."""
        keys = [key for key, feature in (self.info.get("features") or {}).items() if feature.get("dtype") == "video"]
        return {
            key.removeprefix("observation.").removeprefix("images.").removeprefix("camera:"): key
            for key in keys
            if "depth" not in key and not (key.endswith("_224") and key.removesuffix("_224") in keys)
        }

    def _clip(self, index: int, key: str) -> Clip | None:
        if self._is_v2:
            start, end = 0.0, self.episodes[index].length / self.fps
            place = {"episode_chunk": index // self._chunk_size, "episode_index": index}
        else:
            table, rows = self._spans
            if index not in rows:
                return None
            chunk, file, start, end = (table[f"videos/{key}/{name}"][rows[index]].as_py() for name in _SPAN)
            if None in (chunk, file, start, end):
                return None
            place = {"chunk_index": int(chunk), "file_index": int(file)}
        template = self.info.get("video_path") or (_V2_VIDEO_PATH if self._is_v2 else _V3_VIDEO_PATH)
        path = Path(template.format(video_key=key, **place))
        if path.is_absolute() or ".." in path.parts:  # Videos are copied into reports and sent to W&B.
            raise ValueError(f"{path} is outside the dataset")
        return Clip(str(self.root.absolute() / path), float(start), float(end))

    @cached_property
    def _spans(self) -> tuple[pa.Table, dict[int, int]]:
        """Where v3.0 has each episode's videos, and each episode's row in that table."""
        names = {"episode_index", *(f"videos/{key}/{name}" for key in self._cameras.values() for name in _SPAN)}
        tables = [_read(path, names.__contains__) for path in sorted(self.root.glob("meta/episodes/*/*.parquet"))]
        table = pa.concat_tables(tables, promote_options="permissive")
        indices = _scalars(table, "episode_index", self.root / "meta/episodes").tolist()
        return table, dict(zip(indices, range(len(indices)), strict=True))

    @cached_property
    def _is_v2(self) -> bool:
        return (self.root / "meta/episodes.jsonl").is_file() and self._version != "v3.0"

    @cached_property
    def _chunk_size(self) -> int:
        return _whole_number({"chunks_size": 1000} | self.info, "chunks_size", 1, self.root / "meta/info.json")

    def _list_episodes(self) -> dict[int, Location]:
        single = self.root / _SINGLE_FILE
        if single.is_file():
            return self._scan([single])
        if self._is_v2:
            return self._list_v2()
        return self._list_v3() or self._scan(sorted(self.root.glob("data/*/*.parquet")))

    def _list_v2(self) -> dict[int, Location]:
        path = self.root / "meta/episodes.jsonl"
        template = self.info.get("data_path") or _V2_DATA_PATH
        found: dict[int, Location] = {}
        for number, line in enumerate(read_text(path, limit_mb=1024).split("\n"), 1):
            if line.strip():
                place = f"Line {number} of {path}"
                row = _json_object(line, place)
                index = _whole_number(row, "episode_index", 0, place)
                file = template.format(episode_chunk=index // self._chunk_size, episode_index=index)
                _add(found, index, Location(file, _whole_number(row, "length", 1, place)), place)
        return found

    def _list_v3(self) -> dict[int, Location]:
        template = self.info.get("data_path") or _V3_DATA_PATH
        names = ("episode_index", "length", "data/chunk_index", "data/file_index")
        found: dict[int, Location] = {}
        for path in sorted(self.root.glob("meta/episodes/*/*.parquet")):
            table = _read(path, names.__contains__)
            columns = [_scalars(table, name, path).tolist() for name in names]
            for index, length, chunk, file in zip(*columns, strict=True):
                _add(found, index, Location(template.format(chunk_index=chunk, file_index=file), length), path)
        return found

    def _scan(self, paths: list[Path]) -> dict[int, Location]:
        """For a dataset without a list of episodes."""
        found: dict[int, Location] = {}
        for path in paths:
            column = _episode_indices(_read(path, _MARKERS.__contains__), path)
            for index, length in zip(*np.unique(column, return_counts=True), strict=True):
                begun = found.get(int(index), Location(str(path.relative_to(self.root)), 0))
                found[int(index)] = Location(begun.file, begun.length + int(length))
        return found

    def _files_from(self, file: str) -> Iterator[str]:
        """An episode may run on into the files after its own, up to the next one in which episodes begin."""
        yield file
        for place in range(bisect_right(self._data_files, file), len(self._data_files)):
            yield self._data_files[place]
            if self._data_files[place] in self._listed_files:
                return

    @cached_property
    def _data_files(self) -> list[str]:
        return sorted(str(path.relative_to(self.root)) for path in self.root.glob("data/*/*.parquet"))

    @cached_property
    def _listed_files(self) -> set[str]:
        return {location.file for location in self.episodes.values()}

    def _starting_file(self, index: int) -> str:
        """The file with an episode's first row. Lists are found that name the file before the right one."""
        listed = self.episodes[index].file
        for file in islice(self._files_from(listed), 2):
            if index in self._first_rows(file)[1]:
                return file
            if index in self._columns(file, ())[1]:
                raise InputError(f"{self.root / file} has no row for it with is_first true. Export it again.")
        raise InputError(
            f"The list of episodes under {self.root / 'meta'} puts it in {listed}, but neither that file nor the next "
            "has a row of it. The list does not match the data: correct it, or copy both from one version."
        )

    def _read_data(self, file: str, wanted: Callable[[str], bool]) -> pa.Table:
        with self._checksums.reading(self.root / file):
            return _read(self.root / file, wanted)

    def _read_columns(self, file: str, columns: tuple[str, ...]) -> tuple[pa.Table, dict[int, np.ndarray]]:
        """With the rows of each episode."""
        path = self.root / file
        table = self._read_data(file, {*_MARKERS, "frame_index", *columns}.__contains__)
        episodes = _episode_indices(table, path)
        frames = [_scalars(table, "frame_index", path)] if "frame_index" in table.column_names else []
        order = np.lexsort([*frames, episodes])
        indices, starts = np.unique(episodes[order], return_index=True)
        # Taking rows from a column in pieces would join the pieces every time.
        return table.combine_chunks(), dict(zip(indices.tolist(), np.split(order, starts)[1:], strict=True))

    def _read_first_rows(self, file: str) -> tuple[pa.Table, dict[int, int]]:
        path = self.root / file
        table = self._read_data(file, lambda name: name in _MARKERS or self._wanted(name))
        table = table.filter(_scalars(table, "is_first", path, "bool"))
        indices, rows = np.unique(_episode_indices(table, path), return_index=True)
        return table, dict(zip(indices.tolist(), rows.tolist(), strict=True))


def _json_object(text: str, place: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not valid JSON ({error}). Mend it or copy it again.") from error
    if not isinstance(value, dict):
        raise InputError(f"{place} must hold a JSON object. Mend it or copy it again.")
    return value


def _read(path: Path, wanted: Callable[[str], bool]) -> pa.Table:
    with _open(path) as file:
        return file.read(columns=[name for name in file.schema_arrow.names if wanted(name)])


@contextmanager
def _open(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        lfs.refuse_pointer(path)
        raise InputError(f"Cannot read {path} ({error}). Copy or download the file again.") from error


def _scalars(table: pa.Table, name: str, path: Path, kind: str = "int64") -> np.ndarray:
    """A column of one value per row, stored bare or as lists of one."""
    if name not in table.column_names:
        raise InputError(f"{path} lacks the column {name!r}. Export the dataset with it.")
    try:
        column = pc.list_element(table[name], 0) if pa.types.is_nested(table[name].type) else table[name]
        column = column.cast(kind)
    except pa.ArrowException as error:
        raise InputError(f"{name!r} in {path} cannot be read ({error}). Export it as {kind}.") from error
    if column.null_count:
        raise InputError(f"{name!r} in {path} has empty cells. Give it a value in every row.")
    return column.to_numpy()


def _episode_indices(table: pa.Table, path: Path) -> np.ndarray:
    """Of each row. A lone data.parquet may mark its episodes with `is_first` alone."""
    if path.name == _SINGLE_FILE and "episode_index" not in table.column_names:
        return np.maximum(np.cumsum(_scalars(table, "is_first", path, "bool")) - 1, 0)
    return _scalars(table, "episode_index", path)


def _whole_number(row: dict[str, Any], key: str, lowest: int, place: object) -> int:
    value = row.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 != 0 or value < lowest:
        raise InputError(f'{place} has {value!r:.50} for "{key}". Give it a whole number from {lowest} up.')
    return int(value)


def _add(found: dict[int, Location], index: int, location: Location, place: object) -> None:
    if found.setdefault(index, location) != location:
        raise InputError(f"{place} lists episode {index} a second time. Give each episode its own index.")
