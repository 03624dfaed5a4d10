"""Telling from a file's name which episode it belongs to, and what kind of file it is."""

import re
from pathlib import Path

from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.episodes.file_kinds import META, STATE, XML

_ENDINGS = {
    XML: re.compile(r"[._]xml([._]gz)?$"),
    STATE: re.compile(r"[._]npz$"),
    META: re.compile(r"(meta[^/]*(/[^/]*)?\.json|\.pkl|\.pickle|ep_meta)$"),
}
_LABELLED_NUMBER = re.compile(r"(?<![a-z])(?:episode|ep|demo)[_-]?(\d{1,9})(?!\d)")
_BARE_NUMBER = re.compile(r"(?<![a-z\d])\d{1,9}(?!\d)")
_HIDDEN = re.compile(r"(^|/)\.")
_EPISODE_FOLDER = re.compile(r"episode_\d+")
_SEARCHED_DEPTHS = ("*", "*/*", "*/*/*")


def kind_of(name: str) -> str | None:
    """The kind of file that a path's ending shows, or `None` for a file that is no part of an episode."""
    for kind, ending in _ENDINGS.items():
        if ending.search(name.lower()):
            return kind
    return None


def episode_number(name: str) -> int | None:
    """The episode's index in a path: the last number after a label as in episode_7, or else the last that stands alone.

    Returns `None` if the path has neither.
    """
    for pattern in (_LABELLED_NUMBER, _BARE_NUMBER):
        numbers = pattern.findall(name.lower())
        if numbers:
            return int(numbers[-1])
    return None


def find_episodes(folder: Path) -> dict[int, dict[str, Path]]:
    """Search a folder, three levels deep. Returns each episode's files, by its index and their kinds.

    Raises:
        InputError: If an episode has two files of one kind.
    """
    paths: list[Path] = []
    for pattern in _SEARCHED_DEPTHS:
        paths += folder.glob(pattern)

    episodes: dict[int, dict[str, Path]] = {}
    for path in sorted(paths):
        name = path.relative_to(folder).as_posix()
        index = episode_number(name)
        if index is None or _HIDDEN.search(name):
            continue

        if path.is_dir():
            if _EPISODE_FOLDER.fullmatch(path.name.lower()):
                episodes.setdefault(index, {})  # It must be missed, even if all its files are gone.
            continue

        kind = kind_of(name)
        if kind is None:
            continue
        files = episodes.setdefault(index, {})
        if kind not in files:
            files[kind] = path
        elif not _differ_only_in_suffixes(files[kind], path):
            raise InputError(f"Episode {index} has two {kind} files, {files[kind]} and {path}. Remove one.")
    return episodes


def _differ_only_in_suffixes(first: Path, second: Path) -> bool:
    """Whether two paths are one file in two formats, as model.xml and model.xml.gz are."""
    first_stem = first.name.partition(".")[0]
    second_stem = second.name.partition(".")[0]
    return first_stem == second_stem and first.parent == second.parent
