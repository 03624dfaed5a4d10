"""Reading the first row of any episode of a LeRobot dataset, v3.0 or v2.1, without reading the rest."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from robotrial.errors import InputError, describe
from robotrial.files import read_text

_VERSIONS = ("v2.0", "v2.1", "v3.0")
_V3_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_V2_DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    """Relative to the dataset's root."""
    length: int


class LeRobotDataset:
    """One dataset folder. Only the columns that `wanted` accepts are ever read."""

    def __init__(self, root: Path, wanted: Callable[[str], bool]) -> None:
        self.root = root
        self.info = self.read_json("meta/info.json")
        self._wanted = wanted
        self._first_rows = lru_cache(maxsize=16)(self._read_first_rows)
        if self.info.get("codebase_version", "v3.0") not in _VERSIONS:
            raise InputError(
                f"{root} is a LeRobot {self.info['codebase_version']} dataset. Convert it to v3.0 or v2.1."
            )
        fps = self.info.get("fps")
        if not isinstance(fps, int | float) or not fps > 0:
            raise InputError(f'{root / "meta/info.json"} needs a frame rate. Add it, as in "fps": 25.')
        self.fps = float(fps)

    @staticmethod
    def exists(root: Path) -> bool:
        return (root / "meta/info.json").is_file() or (root / "data.parquet").is_file()

    def read_json(self, name: str) -> dict[str, Any]:
        return _json_object(read_text(self.root / name, limit_mb=64), str(self.root / name))

    @cached_property
    def episodes(self) -> dict[int, Location]:
        try:
            found = self._list_episodes()
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"The list of episodes under {self.root / 'meta'} cannot be read ({describe(error)}). "
                "Copy or export the dataset again."
            ) from error
        if not found:
            raise InputError(f"{self.root} holds no episodes. Check that its data/ folder was copied.")
        return dict(sorted(found.items()))

    def first_row(self, index: int) -> dict[str, Any]:
        file = self.episodes[index].file
        table, rows = self._first_rows(file)
        if index not in rows:
            raise InputError(f"{self.root / file} has no row for it with is_first true. Export it again.")
        return table.slice(rows[index], 1).to_pylist()[0]

    def _list_episodes(self) -> dict[int, Location]:
        single = self.root / "data.parquet"
        if single.is_file():
            return self._scan([single])
        if (self.root / "meta/episodes.jsonl").is_file() and self.info.get("codebase_version") != "v3.0":
            return self._list_v2()
        return self._list_v3() or self._scan(sorted(self.root.glob("data/*/*.parquet")))

    def _list_v2(self) -> dict[int, Location]:
        path = self.root / "meta/episodes.jsonl"
        template, chunk_size = self.info.get("data_path", _V2_DATA_PATH), self.info.get("chunks_size", 1000)
        found = {}
        for number, line in enumerate(read_text(path, limit_mb=1024).split("\n"), 1):
            if line.strip():
                row = _json_object(line, f"Line {number} of {path}")
                index = int(row["episode_index"])
                file = template.format(episode_chunk=index // chunk_size, episode_index=index)
                found[index] = Location(file, int(row["length"]))
        return found

    def _list_v3(self) -> dict[int, Location]:
        template = self.info.get("data_path") or _V3_DATA_PATH
        names = ("episode_index", "length", "data/chunk_index", "data/file_index")
        found = {}
        for path in sorted(self.root.glob("meta/episodes/*/*.parquet")):
            table = _read(path, names.__contains__)
            columns = [_scalars(table, name, path).tolist() for name in names]
            for index, length, chunk, file in zip(*columns, strict=True):
                found[index] = Location(template.format(chunk_index=chunk, file_index=file), length)
        return found

    def _scan(self, paths: list[Path]) -> dict[int, Location]:
        """For a dataset without a list of episodes."""
        found = {}
        for path in paths:
            column = _scalars(_read(path, "episode_index".__eq__), "episode_index", path)
            for index, length in zip(*np.unique(column, return_counts=True), strict=True):
                found[int(index)] = Location(str(path.relative_to(self.root)), int(length))
        return found

    def _read_first_rows(self, file: str) -> tuple[pa.Table, dict[int, int]]:
        path = self.root / file
        table = _read(path, lambda name: name in ("is_first", "episode_index") or self._wanted(name))
        table = table.filter(_scalars(table, "is_first", path).astype(bool))
        return table, {index: row for row, index in enumerate(_scalars(table, "episode_index", path).tolist())}


def _json_object(text: str, place: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not valid JSON ({error}). Mend it or copy it again.") from error
    if not isinstance(value, dict):
        raise InputError(f"{place} must hold a JSON object. Mend it or copy it again.")
    return value


def _read(path: Path, wanted: Callable[[str], bool]) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read(columns=[name for name in file.schema_arrow.names if wanted(name)])
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} ({error}). Copy or download the file again.") from error


def _scalars(table: pa.Table, name: str, path: Path) -> np.ndarray:
    """A column of one number per row, stored bare or as lists of one."""
    if name not in table.column_names:
        raise InputError(f"{path} lacks the column {name!r}. Export the dataset with it.")
    column = table[name]
    return (pc.list_flatten(column) if pa.types.is_nested(column.type) else column).to_numpy()
