"""Opening and locking the SQLite file of a run."""

import errno
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from robotrial.errors import InputError, RobotrialError
from robotrial.results import schema

FILE_NAME = "run.sqlite"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def open_database(folder: Path, write: bool, create: bool) -> Iterator[sqlite3.Connection]:
    """Only one process at a time may `write`. Others can read while it does."""
    path = folder / FILE_NAME
    if not create and not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}. Name a run's --output-dir.")
    with ExitStack() as stack:
        if write:
            stack.enter_context(locked(folder))
        try:
            database = sqlite3.connect(path, timeout=60)
            stack.callback(database.close)
            _prepare(database, path, write)
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot open {path} ({error}). Check its permissions and the free space of its disk, or copy it again."
            ) from error
        try:
            yield database
        except sqlite3.Error as error:
            raise RobotrialError(
                f"Cannot use {path} ({error}). Check the free space of its disk, then resume the run."
            ) from error
        except OSError as error:
            if not write or error.errno not in _NO_ROOM:
                raise
            raise RobotrialError(
                f"Cannot write to {folder} ({error.strerror}). Check the free space of its disk, then resume the run."
            ) from error


def _prepare(database: sqlite3.Connection, path: Path, write: bool) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > schema.VERSION:
        raise InputError(f"{path} has format version {version}, from a newer robotrial. Upgrade to read it.")
    if write:
        # A commit survives a killed process without waiting for the disk. A power cut can undo the last few.
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    schema.upgrade(database, version, write)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases it however the process ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"Another command is writing to {folder}. Wait for it, or stop it.") from error
        yield
    finally:
        os.close(descriptor)
