"""What a LeRobot dataset says about itself under `meta/`: its version, its frame rate and where its episodes are."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.datasets import layout, parquet
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError)
"""What is raised by metadata that lacks the expected structure."""

_VERSIONS = ("v2.0", "v2.1", "v3.0")
_HIGHEST_FPS = 1e6
_V3_LIST_COLUMNS = ("episode_index", "length", "data/chunk_index", "data/file_index")


@dataclass(frozen=True, slots=True)
class Location:
    """Where an episode's rows are."""

    file: str
    """The data file in which they begin, relative to the dataset's root."""
    length: int
    """The number of rows."""


class Metadata:
    """The content of a dataset's `meta/` folder, in version 2.0, 2.1 or 3.0.

    Attributes:
        root: The dataset's folder.
        info: The content of `meta/info.json`.
        fps: The number of rows per second.

    Raises:
        InputError: If `meta/info.json` cannot be read, names another version, or has no frame rate.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.info = read_json_object(root / layout.INFO)

        self._version = str(self.info.get("codebase_version") or "").strip().lower()
        if self._version and self._version not in _VERSIONS:
            raise InputError(
                f"{root} is a LeRobot {self.info['codebase_version']} dataset. Convert it to v3.0 or v2.1."
            )

        fps: Any = self.info.get("fps")
        if not _is_number(fps) or not 0 < fps < _HIGHEST_FPS:
            raise InputError(f'{root / layout.INFO} needs a frame rate as a number, as in "fps": 25.')
        self.fps = float(fps)

    @cached_property
    def is_v2(self) -> bool:
        """Whether each episode has files of its own, as in version 2. In version 3 episodes share them."""
        return (self.root / layout.V2_EPISODE_LIST).is_file() and self._version != "v3.0"

    def v2_place(self, index: int) -> dict[str, int]:
        """The values that the path templates of version 2 take for an episode."""
        return {"episode_chunk": index // self._episodes_per_chunk, "episode_index": index}

    def list_episodes(self) -> dict[int, Location]:
        """Find every episode, by its index. Damaged metadata raises `InputError`, or one of `MALFORMED`."""
        single_file = self.root / layout.SINGLE_DATA_FILE
        if single_file.is_file():
            return self._scan([single_file])
        if self.is_v2:
            return self._read_v2_list()

        locations = self._read_v3_list()
        if not locations:
            return self._scan(layout.data_files(self.root))
        return locations

    @cached_property
    def _episodes_per_chunk(self) -> int:
        with_default = {"chunks_size": layout.CHUNK_SIZE} | self.info
        return _whole_number(with_default, "chunks_size", lowest=1, source=self.root / layout.INFO)

    def _read_v2_list(self) -> dict[int, Location]:
        path = self.root / layout.V2_EPISODE_LIST
        template = self.info.get("data_path") or layout.V2_DATA_PATH
        lines = read_text(path, limit_mb=1024).split("\n")

        locations: dict[int, Location] = {}
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            source = f"Line {number} of {path}"
            entry = _parse_json_object(line, source)
            index = _whole_number(entry, "episode_index", lowest=0, source=source)
            file = template.format(**self.v2_place(index))
            length = _whole_number(entry, "length", lowest=1, source=source)
            _add_once(locations, index, Location(file, length), source)
        return locations

    def _read_v3_list(self) -> dict[int, Location]:
        template = self.info.get("data_path") or layout.DATA_PATH

        locations: dict[int, Location] = {}
        for path in layout.episode_list_files(self.root):
            table = parquet.read_columns(path, lambda name: name in _V3_LIST_COLUMNS)
            columns = [parquet.scalars(table, name, path).tolist() for name in _V3_LIST_COLUMNS]
            for index, length, chunk_index, file_index in zip(*columns, strict=True):
                file = template.format(chunk_index=chunk_index, file_index=file_index)
                _add_once(locations, index, Location(file, length), path)
        return locations

    def _scan(self, paths: list[Path]) -> dict[int, Location]:
        """Find the episodes in the data files themselves, for a dataset that does not list them."""
        locations: dict[int, Location] = {}
        for path in paths:
            file = str(path.relative_to(self.root))
            markers = parquet.read_columns(path, lambda name: name in parquet.EPISODE_MARKERS)
            indices, row_counts = np.unique(parquet.episode_indices(markers, path), return_counts=True)

            for index, row_count in zip(indices.tolist(), row_counts.tolist(), strict=True):
                so_far = locations.get(index, Location(file, length=0))  # It may have begun in an earlier file.
                locations[index] = Location(so_far.file, so_far.length + row_count)
        return locations


def read_json_object(path: Path) -> dict[str, Any]:
    """Read a JSON file of a dataset. Raises `InputError` unless it holds an object."""
    return _parse_json_object(read_text(path, limit_mb=64), path)


def _parse_json_object(text: str, source: Path | str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}). Mend it or copy it again.") from error
    if not isinstance(value, dict):
        raise InputError(f"{source} must hold a JSON object. Mend it or copy it again.")
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _whole_number(entry: dict[str, Any], key: str, lowest: int, source: Path | str) -> int:
    value: Any = entry.get(key)
    if not _is_number(value) or value % 1 != 0 or value < lowest:
        raise InputError(f'{source} has {value!r:.50} for "{key}". Give it a whole number from {lowest} up.')
    return int(value)


def _add_once(locations: dict[int, Location], index: int, location: Location, source: Path | str) -> None:
    """Add an episode. It may be listed again, but only with the same location."""
    if locations.setdefault(index, location) != location:
        raise InputError(f"{source} lists episode {index} a second time. Give each episode its own index.")
