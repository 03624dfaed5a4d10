"""Finding the files of each episode in a set's folder, through its manifest or by their names."""

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.worlds.robosuite.episodes.episode import FORMAT_VERSION, KINDS, META, STATE, XML

MANIFEST = "manifest.json"
_MANIFESTS = (MANIFEST, "manifest.jsonl", "manifest.csv")
_ENDINGS = {XML: r"[._]xml([._]gz)?", STATE: r"[._]npz", META: r"meta[^/]*(/[^/]*)?\.json|\.pkl|\.pickle|ep_meta"}
_INDEX_KEYS = ("episode_index", "episode_idx", "episode_id", "episode", "index")


@dataclass(frozen=True)
class Layout:
    episodes: dict[int, dict[str, Path]]
    """The files of each episode, by kind."""
    task: str | None
    arguments: dict[str, Any]
    step_limit: int | None = None
    """That of the run that collected the set."""


def manifest_file(task: str | None, arguments: dict[str, Any], step_limit: int | None = None) -> bytes:
    """It lists no episodes, so that it is right at every moment of a collection."""
    manifest = {"format_version": FORMAT_VERSION, "task": task, "robosuite_args": arguments}
    if step_limit is not None:
        manifest["collected_step_limit"] = step_limit
    return (json.dumps(manifest, indent=2) + "\n").encode()


def read_layout(root: Path) -> Layout:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder of a set of saved episodes.")
    if (root / "episodes" / MANIFEST).is_file():  # The folder of the run that collected it.
        root = root / "episodes"
    names = {path.name.lower(): path for path in root.iterdir()}
    path = next((names[name] for name in _MANIFESTS if name in names), None)
    folder = names.get("extras", root)
    try:
        manifest = _read_manifest(path) if path else {}
        rows = manifest.get("episodes")
        if rows == [] or isinstance(rows, dict):
            raise ValueError("its episodes must be a list of one or more")
        listed = _listed(root, folder, rows) if isinstance(rows, list) else {}
        task, arguments = manifest.get("task") or manifest.get("env_name"), manifest.get("robosuite_args") or {}
        if task is None and (folder / "dataset_meta.json").is_file():
            path = folder / "dataset_meta.json"
            task = json.loads(read_text(path, limit_mb=16)).get("env_args", {}).get("env_name")
        if not isinstance(task, str | None) or not isinstance(arguments, dict):
            raise ValueError("task must be a name, and robosuite_args an object")
        step_limit = manifest.get("collected_step_limit")
        if not all(isinstance(steps, int | None) for steps in (step_limit, arguments.get("horizon"))):
            raise ValueError("collected_step_limit and the horizon in robosuite_args must be whole numbers")
    except (ValueError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. Mend it, or remove it to go by the files' names.") from error
    episodes = listed or _found(folder)
    if not episodes:
        raise InputError(
            f"{root} holds no saved episodes. Each needs a model XML, a state and an ep_meta, "
            "as in episode_000000/model.xml.gz, states.npz and ep_meta.json."
        )
    return Layout(dict(sorted(episodes.items())), task, arguments, step_limit)


def _read_manifest(path: Path) -> dict[str, Any]:
    text, suffix = read_text(path, limit_mb=100), path.suffix.lower()
    if suffix == ".csv":
        return {"episodes": _read_table(text)}
    lines = filter(str.strip, text.split("\n"))
    manifest = list(map(json.loads, lines)) if suffix == ".jsonl" else json.loads(text)
    manifest = {"episodes": manifest} if isinstance(manifest, list) else _lowered(manifest)
    if float(manifest.get("format_version", 1)) > FORMAT_VERSION:
        raise InputError(f"{path} has format version {manifest['format_version']}. Upgrade robotrial to read it.")
    return manifest


def _read_table(text: str) -> list[dict[str, str]]:
    """The header is the first line that names a known column, as a title may stand above it."""
    lines = text.splitlines(keepends=True)
    for start, line in enumerate(lines[:100]):
        separator = max(",;\t|", key=line.count)
        header = [_key(cell.strip().strip('"')) for cell in line.split(separator)]
        if any(key in _INDEX_KEYS or key.startswith(KINDS) for key in header):
            rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
            return [dict(zip(header, row, strict=False)) for row in rows if "".join(row).strip()]
    raise ValueError(f"it has no column named episode_index, {', '.join(KINDS[:-1])} or {META}")


def _key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())).lower()


def _lowered(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError(f"{row!r:.50} stands where an object is wanted")
    return {_key(key): value for key, value in row.items()}


def _listed(root: Path, folder: Path, rows: list[Any]) -> dict[int, dict[str, Path]]:
    """The episodes of a manifest. Those for which it names no files are looked for by their numbers."""
    episodes: dict[int, dict[str, Path]] = {}
    found = None
    for position, row in enumerate(map(_lowered, rows)):
        paths = {kind: path for kind in KINDS if (path := _named_file(root, row, kind))}
        if (index := _row_number(root, row, paths, position)) in episodes:
            raise ValueError(f"episode {index} is listed twice")
        if not paths:
            found = _found(folder) if found is None else found
            paths = found.get(index, {})
        episodes[index] = paths
    return episodes


def _named_file(root: Path, row: dict[str, Any], kind: str) -> Path | None:
    """From the column named after the kind, or else from the one that holds such a file. An object has an XML too."""
    texts = {key: value.strip() for key, value in row.items() if isinstance(value, str) and value.strip()}
    fitting = [key for key, text in texts.items() if _kind(text) == kind and not re.search("mjcf|obj|mesh", key)]
    keys = [kind] if kind in texts else [key for key in fitting if key.startswith(kind)] or fitting
    paths = {_locate(root, texts[key]) for key in keys}
    if len(paths) > 1:
        raise ValueError(f"{' and '.join(keys)} each name a file that could be the {kind}; rename one to {kind}")
    return next(iter(paths), None)


def _row_number(root: Path, row: dict[str, Any], paths: dict[str, Path], position: int) -> int:
    """The policy's seeds depend on it, so the row's position is the last resort."""
    if (key := next((key for key in _INDEX_KEYS if key in row), None)) is not None:
        if not (match := re.fullmatch(r"(?:[a-z_]*)(\d{1,9})(?:\.0+)?", str(row[key]).strip().lower())):
            raise ValueError(f"{row[key]!r:.50} is no episode number")
        return int(match[1])
    if not paths:
        raise ValueError(f"row {position + 1} has no episode_index and names no files")
    number = _number(next(iter(paths.values())).as_posix().removeprefix(root.as_posix() + "/").lower())
    return position if number is None else number


def _locate(root: Path, text: str) -> Path:
    """A manifest often has the paths of the machine that wrote it. The longest tail that the set holds is meant."""
    parts = [part for part in PurePosixPath(text.replace("\\", "/")).parts if part.strip("/")]
    tails = (root.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((path for path in tails if path.is_file()), root / text)


def _kind(name: str) -> str | None:
    return next((kind for kind, end in _ENDINGS.items() if re.search(f"(?:{end})$", name.lower())), None)


def _number(name: str) -> int | None:
    numbers = re.findall(r"(?<![a-z])(?:episode|ep|demo)[_-]?(\d{1,9})(?!\d)", name)
    numbers = numbers or re.findall(r"(?<![a-z\d])\d{1,9}(?!\d)", name)
    return int(numbers[-1]) if numbers else None


def _found(folder: Path) -> dict[int, dict[str, Path]]:
    episodes: dict[int, dict[str, Path]] = {}
    for path in sorted(path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth)):
        name = path.relative_to(folder).as_posix().lower()
        if (index := _number(name)) is None or re.search(r"(^|/)\.", name):
            continue
        if path.is_dir():
            if re.fullmatch(r"episode_\d+", path.name.lower()):
                episodes.setdefault(index, {})  # It must be missed, even if all its files are gone.
        elif kind := _kind(name):
            other = episodes.setdefault(index, {}).setdefault(kind, path)
            if other.name.partition(".")[0] != path.name.partition(".")[0] or other.parent != path.parent:
                raise InputError(f"Episode {index} has two {kind} files, {other} and {path}. Remove one.")
    return episodes
