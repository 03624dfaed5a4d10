"""A replay set's manifest, which names its task and may list the files of its episodes.

robotrial writes one form. It reads JSON, JSON Lines and tables, with the spellings that other tools use.
"""

import csv
import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.worlds.robosuite.episodes.file_kinds import FORMAT_VERSION, KINDS, META
from robotrial.worlds.robosuite.episodes.file_names import episode_number, find_episodes, kind_of

MANIFEST = "manifest.json"
"""The name of the manifest that robotrial writes."""
MANIFEST_NAMES = (MANIFEST, "manifest.jsonl", "manifest.csv")
"""The names of the manifests that it reads, in the order of preference."""

_INDEX_KEYS = ("episode_index", "episode_idx", "episode_id", "episode", "index")
_INDEX_VALUE = re.compile(r"(?:[a-z_]*)(\d{1,9})(?:\.0+)?")
"""An index as 7, 7.0 or episode_000007."""
_OBJECT_COLUMN = re.compile("mjcf|obj|mesh")
"""A column about an object, whose XML is not the episode's."""
_SEPARATORS = ",;\t|"
_MAX_LINES_TO_HEADER = 100


def manifest_file(
    task: str | None, arguments: dict[str, Any], step_limit: int | None = None, stepping: str = "stock"
) -> bytes:
    """The content of a manifest.json. It lists no episodes, so that it is right at every moment of a collection."""
    manifest = {"format_version": FORMAT_VERSION, "task": task, "robosuite_args": arguments}
    if step_limit is not None:
        manifest["collected_step_limit"] = step_limit
    if stepping != "stock":
        manifest["collected_stepping"] = stepping
    text = json.dumps(manifest, indent=2) + "\n"
    return text.encode()


def read_manifest(path: Path) -> dict[str, Any]:
    """A manifest as a dict with keys in snake case. The rows of a table or a list are under `episodes`."""
    text = read_text(path, limit_mb=100)
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return {"episodes": _read_table(text)}
    if suffix == ".jsonl":
        return {"episodes": [json.loads(line) for line in text.split("\n") if line.strip()]}

    content = json.loads(text)
    if isinstance(content, list):
        return {"episodes": content}
    manifest = _with_snake_case_keys(content)
    if float(manifest.get("format_version", 1)) > FORMAT_VERSION:
        raise InputError(f"{path} has format version {manifest['format_version']}. Upgrade robotrial to read it.")
    return manifest


def listed_episodes(manifest: dict[str, Any], root: Path, episodes_folder: Path) -> dict[int, dict[str, Path]]:
    """The episodes that a manifest lists, if it lists any: their files, by index and kind.

    Args:
        manifest: A result of `read_manifest`.
        root: The folder from which the manifest's paths start.
        episodes_folder: Where to look for the files of an episode whose row names none.

    Raises:
        ValueError: If the list is malformed.
    """
    rows = manifest.get("episodes")
    if rows == [] or isinstance(rows, dict):
        raise ValueError("its episodes must be a list of one or more")
    if not isinstance(rows, list):
        return {}

    episodes: dict[int, dict[str, Path]] = {}
    found_by_name = None
    for position, row in enumerate(map(_with_snake_case_keys, rows)):
        paths = _named_files(root, row)
        index = _row_index(root, row, paths, position)
        if index in episodes:
            raise ValueError(f"episode {index} is listed twice")

        if not paths:
            if found_by_name is None:
                found_by_name = find_episodes(episodes_folder)
            paths = found_by_name.get(index, {})
        episodes[index] = paths
    return episodes


def _read_table(text: str) -> list[dict[str, str]]:
    """The rows of a table. Its header is the first line that names a known column, as a title may stand above it."""
    lines = text.splitlines(keepends=True)
    for number, line in enumerate(lines[:_MAX_LINES_TO_HEADER]):
        separator = max(_SEPARATORS, key=line.count)
        header = [_snake_case(cell.strip().strip('"')) for cell in line.split(separator)]
        if not any(key in _INDEX_KEYS or key.startswith(KINDS) for key in header):
            continue

        rows = csv.reader(lines[number + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
        filled_rows = [row for row in rows if "".join(row).strip()]
        return [dict(zip(header, row, strict=False)) for row in filled_rows]
    raise ValueError(f"it has no column named episode_index, {', '.join(KINDS[:-1])} or {META}")


def _snake_case(name: str) -> str:
    """A key such as episodeIndex, Episode Index or episode-index, as episode_index."""
    split_at_capitals = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())
    return re.sub(r"[\s-]+", "_", split_at_capitals).lower()


def _with_snake_case_keys(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError(f"{row!r:.50} stands where an object is wanted")
    return {_snake_case(key): value for key, value in row.items()}


def _named_files(root: Path, row: dict[str, Any]) -> dict[str, Path]:
    """The files that a row names, by kind."""
    texts = {key: value.strip() for key, value in row.items() if isinstance(value, str) and value.strip()}

    files = {}
    for kind in KINDS:
        columns = _columns_of_kind(texts, kind)
        paths = {_locate(root, texts[column]) for column in columns}
        if len(paths) > 1:
            raise ValueError(f"{' and '.join(columns)} each name a file that could be the {kind}; rename one to {kind}")
        if paths:
            files[kind] = paths.pop()
    return files


def _columns_of_kind(texts: dict[str, str], kind: str) -> list[str]:
    """The columns that may name a row's file of this kind.

    The column that is named after the kind comes first. Without it, they are those that hold such a file, and among
    these the ones whose names start with the kind.
    """
    if kind in texts:
        return [kind]

    columns = [column for column, text in texts.items() if kind_of(text) == kind and not _OBJECT_COLUMN.search(column)]
    preferred = [column for column in columns if column.startswith(kind)]
    if preferred:
        return preferred
    return columns


def _row_index(root: Path, row: dict[str, Any], paths: dict[str, Path], position: int) -> int:
    """The index of a row's episode: from its index column, else from the name of its first file, else its position.

    The policy's seeds depend on the index, which is why the position is the last resort.
    """
    for key in _INDEX_KEYS:
        if key in row:
            match = _INDEX_VALUE.fullmatch(str(row[key]).strip().lower())
            if not match:
                raise ValueError(f"{row[key]!r:.50} is no episode number")
            return int(match[1])

    if not paths:
        raise ValueError(f"row {position + 1} has no episode_index and names no files")
    first_path = next(iter(paths.values()))
    name = first_path.as_posix().removeprefix(root.as_posix() + "/")
    number = episode_number(name)
    if number is None:
        return position
    return number


def _locate(root: Path, text: str) -> Path:
    """The file that a manifest's path means: the longest tail of it that exists under `root`.

    A manifest often has the paths of the machine that wrote it.
    """
    posix_path = PurePosixPath(text.replace("\\", "/"))
    parts = [part for part in posix_path.parts if part.strip("/")]
    for start in range(len(parts)):
        candidate = root.joinpath(*parts[start:])
        if candidate.is_file():
            return candidate
    return root / text
