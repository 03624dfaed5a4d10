"""Finding the files of each episode in a set's folder, through its manifest or by their names."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from robotrial.episodes.replay.episode import FORMAT_VERSION, META, STATE, XML
from robotrial.errors import InputError
from robotrial.files import read_text

MANIFEST = "manifest.json"
_MANIFESTS = (MANIFEST, "manifest.jsonl", "manifest.csv")
_ENDINGS = {XML: r"xml([._]gz)?", STATE: r"npz", META: r"meta[^/]*\.json|meta[^/]*/[^/]*\.json|pkl|pickle|ep_meta"}
_INDEX_KEYS = ("episode_index", "episode_idx", "episode_id", "episode", "index")


@dataclass(frozen=True)
class Layout:
    episodes: dict[int, dict[str, Path]]
    """The files of each episode, by kind."""
    task: str | None
    arguments: dict[str, Any]


def manifest_file(task: str | None, arguments: dict[str, Any]) -> bytes:
    """It lists no episodes, so that it is right at every moment of a collection."""
    manifest = {"format_version": FORMAT_VERSION, "task": task, "robosuite_args": arguments}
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
        listed = _listed(root, rows) if isinstance(rows, list) else {}
        task, arguments = manifest.get("task") or manifest.get("env_name"), manifest.get("robosuite_args") or {}
        if task is None and (path := folder / "dataset_meta.json").is_file():
            task = json.loads(read_text(path, limit_mb=16)).get("env_args", {}).get("env_name")
        if not isinstance(task, str | None) or not isinstance(arguments, dict):
            raise ValueError("task must be a name, and robosuite_args an object")
    except (ValueError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. Mend it, or remove it to go by the files' names.") from error
    episodes = listed or _found(folder)
    if not episodes:
        raise InputError(
            f"{root} holds no saved episodes. Each needs a model XML, a state and an ep_meta, "
            "as in episode_000000/model.xml.gz, states.npz and ep_meta.json."
        )
    return Layout(dict(sorted(episodes.items())), task, arguments)


def _read_manifest(path: Path) -> dict[str, Any]:
    text, suffix = read_text(path, limit_mb=100), path.suffix.lower()
    lines = [line for line in text.split("\n") if line.strip(" \t,;")]
    manifest: Any
    if suffix == ".csv":
        separator = max(",;\t", key=(lines or [""])[0].count)
        manifest = list(csv.DictReader(io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True))
    else:
        manifest = list(map(json.loads, lines)) if suffix == ".jsonl" else json.loads(text)
    manifest = {"episodes": manifest} if isinstance(manifest, list) else _lowered(manifest)
    if float(manifest.get("format_version", 1)) > FORMAT_VERSION:
        raise InputError(f"{path} has format version {manifest['format_version']}. Upgrade robotrial to read it.")
    return manifest


def _lowered(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError(f"{row!r:.50} stands where an object is wanted")
    return {re.sub(r"[ -]", "_", str(key).strip().lower()): value for key, value in row.items()}


def _listed(root: Path, rows: list[Any]) -> dict[int, dict[str, Path]]:
    """The episodes of a manifest. Those for which it names no files are looked for by their numbers."""
    episodes: dict[int, dict[str, Path]] = {}
    found = None
    for position, row in enumerate(map(_lowered, rows)):
        texts = [value.strip() for value in row.values() if isinstance(value, str)]
        paths = {kind: _locate(root, text) for text in reversed(texts) if (kind := _kind(text))}
        given = next((row[key] for key in _INDEX_KEYS if key in row), position)
        if not (match := re.fullmatch(r"(?:[a-z_]*)(\d{1,9})(?:\.0+)?", str(given).strip().lower())):
            raise ValueError(f"{given!r:.50} is no episode number")
        if (index := int(match[1])) in episodes:
            raise ValueError(f"episode {index} is listed twice")
        if not paths:
            found = _found(root) if found is None else found
            paths = found.get(index, {})
        episodes[index] = paths
    return episodes


def _locate(root: Path, text: str) -> Path:
    """A manifest often has the paths of the machine that wrote it. The longest tail that the set holds is meant."""
    parts = [part for part in PurePosixPath(text.replace("\\", "/")).parts if part.strip("/")]
    tails = (root.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((path for path in tails if path.is_file()), root / text)


def _kind(name: str) -> str | None:
    return next((kind for kind, end in _ENDINGS.items() if re.search(f"(?:{end})$", name.lower())), None)


def _found(folder: Path) -> dict[int, dict[str, Path]]:
    episodes: dict[int, dict[str, Path]] = {}
    for path in sorted(path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth)):
        name = path.relative_to(folder).as_posix().lower()
        numbers = re.findall(r"(?<![a-z])(?:episode|ep|demo)[_-]?(\d{1,9})(?!\d)", name)
        numbers = numbers or re.findall(r"(?<![a-z\d])\d{1,9}(?!\d)", name)
        if not numbers or re.search(r"(^|/)\.", name):
            continue
        index, kind = int(numbers[-1]), _kind(name)
        if path.is_dir():
            if re.fullmatch(r"episode_\d+", path.name.lower()):
                episodes.setdefault(index, {})  # It must be missed, even if all its files are gone.
        elif kind and (other := episodes.setdefault(index, {}).setdefault(kind, path)) != path:
            if other.name.partition(".")[0] != path.name.partition(".")[0] or other.parent != path.parent:
                raise InputError(f"Episode {index} has two {kind} files, {other} and {path}. Remove one.")
    return episodes
