"""Reading folders that another command may be writing to, without ever taking their lock."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from robotrial.helpers.errors import RobotrialError
from robotrial.helpers.hashing import digest
from robotrial.results import claim, store

_T = TypeVar("_T")

_TRIES = 4
_FRESH_CLAIM_S = 20
"""A writer touches its claim every few seconds. An older one was left by a command that was killed."""
_SOURCES_OF_PAGES = ("*.sqlite", "*.sqlite-wal", "*.json")


def is_run(folder: Path) -> bool:
    """Whether a folder has the store of a run, which need not have begun."""
    try:
        return (folder / store.FILE_NAME).is_file()
    except OSError:
        return False


def read_header(folder: Path) -> store.Header:
    """The header of the run in a folder. Raises `InputError` if it has none."""

    def read() -> store.Header:
        with store.open_store(folder) as run_store:
            return run_store.header()

    return read_undisturbed(read, [folder])


def has_header(folder: Path) -> bool:
    """Whether a folder holds a run that has begun, and that can be read."""
    with suppress(RobotrialError):
        return is_run(folder) and read_header(folder) is not None
    return False


def is_written_to(folder: Path) -> bool:
    """Whether a command holds the folder's claim. Trying its lock could make that very command fail."""
    try:
        touched_at = (folder / claim.FILE_NAME).stat().st_mtime
    except OSError:
        return False
    return time.time() - touched_at < _FRESH_CLAIM_S


def version_of(folders: Iterable[Path]) -> str:
    """A text that changes whenever a store or a document in one of these folders does."""
    stamps = []
    for folder in folders:
        for pattern in _SOURCES_OF_PAGES:
            for path in sorted(folder.glob(pattern)):
                with suppress(OSError):  # A writer removes its log when it ends.
                    status = path.stat()
                    stamps.append([str(path), status.st_size, status.st_mtime_ns])
    return digest(stamps)[:16]


def read_undisturbed(read: Callable[[], _T], folders: Sequence[Path]) -> _T:
    """What `read` returns. If it fails while a writer changes one of these folders, it is called again."""
    for _ in range(_TRIES - 1):
        version = version_of(folders)
        try:
            return read()
        except RobotrialError:
            if version_of(folders) == version:
                raise
    return read()
