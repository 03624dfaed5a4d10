"""Opening the SQLite file of a run, also where it is damaged, read-only or on a shared file system.

The writer uses a write-ahead log, whose index lies in memory that only the processes of one host can share. So a reader
joins a writer on its own host, and is refused while another host writes. Without a writer it takes no lock and writes
nothing, and checks afterwards that the file has not changed.
"""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.results import claim, schema
from robotrial.results.claim import locked as locked

FILE_NAME = "run.sqlite"
_LOG = f"{FILE_NAME}-wal"
_LOG_INDEX = f"{FILE_NAME}-shm"
_RESULT_FILES = ("summary.json", "eval_episodes.json")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PATIENCE_S = 60


class Database(sqlite3.Connection):
    """A connection whose transactions begin only while its file is where it was opened.

    SQLite itself would go on writing to a file that has been moved or deleted.
    """

    _claim: claim.Claim | None = None

    def bind(self, held: claim.Claim) -> None:
        """Tie a writer's connection to its claim on the folder, and to the file that is there now."""
        self._claim = held
        self._file = (held.folder / FILE_NAME).stat()

    def check_in_place(self) -> None:
        """Raise an error if a writer's file has been moved, deleted or replaced."""
        if self._claim is None:
            return
        self._claim.check()
        path = self._claim.folder / FILE_NAME
        if not (path.exists() and os.path.samestat(path.stat(), self._file)):
            raise claim.lost(path)

    def checkpoint(self) -> None:
        """Move the log's commits into the file, as far as readers allow, and wait for the disk."""
        self.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def __enter__(self) -> "Database":
        self.check_in_place()
        return super().__enter__()


@contextmanager
def open_database(folder: Path, write: bool, create: bool) -> Iterator[Database]:
    """Connect to a run folder's store. Only one process may `write`, and others on its host can read meanwhile."""
    if not (has_store(folder) or create):
        raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}. Name a run's --output-dir.")
    connection = _writing if write else _reading
    with connection(folder) as database:
        yield database


def has_store(folder: Path) -> bool:
    """Whether the folder has a store. Raises an error if it is that of a run, and has lost its store."""
    try:
        has_results = all((folder / name).exists() for name in _RESULT_FILES)
        has_log = (folder / _LOG).exists()
        is_there = (folder / FILE_NAME).is_file()
    except OSError as error:
        raise _unreadable(folder, error.strerror) from error
    if (has_results or has_log) and not is_there:
        raise _damaged(folder, "is missing beside the run's other files")
    return is_there


@contextmanager
def _writing(folder: Path) -> Iterator[Database]:
    path = folder / FILE_NAME
    if path.exists():
        _check_pages(folder)
    with locked(folder) as held, ExitStack() as stack:
        try:
            database = stack.enter_context(closing(sqlite3.connect(path, timeout=_PATIENCE_S, factory=Database)))
            # A commit survives a killed process without waiting for the disk. A power cut can undo the latest ones.
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            database.execute("PRAGMA wal_autocheckpoint = 0")  # The writer knows better when it has time for the disk.
            schema.upgrade(database, _version(database, path), write=True)
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot open {path} ({error}). Check its permissions and the free space of its disk, or copy it again."
            ) from error
        database.bind(held)
        try:
            yield database
            database.check_in_place()
            database.checkpoint()  # Closing does that only if no reader is there.
        except sqlite3.Error as error:
            database.check_in_place()
            if _is_damage(error):
                raise _damaged(folder, f"cannot be used ({error})") from error
            raise RobotrialError(
                f"Cannot use {path} ({error}). Check its permissions and the free space of its disk, "
                "then resume the run."
            ) from error
        except OSError as error:
            database.check_in_place()
            if error.errno not in _NO_ROOM:
                raise
            raise RobotrialError(
                f"Cannot write to {folder} ({error.strerror}). Check the free space of its disk, then resume the run."
            ) from error


@contextmanager
def _reading(folder: Path) -> Iterator[Database]:
    path = (folder / FILE_NAME).absolute()
    try:
        left_by_other_host = claim.check_other_hosts(folder)
        names = {entry.name for entry in folder.iterdir()}
        before = path.stat()
    except OSError as error:
        raise _unreadable(folder, error.strerror) from error
    has_log = _LOG in names
    has_output = any(not name.startswith((".", FILE_NAME)) for name in names)
    if not before.st_size and (has_log or has_output):  # Before SQLite sees it, which would delete the log.
        raise _damaged(folder, "is empty")

    is_shared = has_log and _LOG_INDEX in names and not left_by_other_host
    with ExitStack() as stack:
        if not is_shared:
            stack.enter_context(_unchanged(path, before))
        try:
            database = stack.enter_context(closing(_connect_to_read(path, has_log, is_shared)))
            schema.upgrade(database, _version(database, path), write=False)
            (page_size,) = database.execute("PRAGMA page_size").fetchone()
            if before.st_size % page_size and not has_log:  # SQLite would fill the last page with zeros.
                raise _damaged(folder, "is cut short")
            if has_output and not database.execute("SELECT id FROM run").fetchall():
                raise _damaged(folder, "holds no run")
            yield database
        except sqlite3.Error as error:
            if _is_damage(error):
                raise _damaged(folder, f"cannot be read ({error})") from error
            raise _unreadable(folder, str(error)) from error


def _connect_to_read(path: Path, has_log: bool, is_shared: bool) -> Database:
    def connect(parameters: str) -> Database:
        return sqlite3.connect(f"{path.as_uri()}?{parameters}", timeout=_PATIENCE_S, factory=Database, uri=True)

    if is_shared:
        return connect("mode=ro")
    if not has_log:
        return connect("mode=ro&immutable=1")
    database = connect("mode=ro&vfs=unix-none")
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # The index of the log is then built in private memory.
    return database


@contextmanager
def _unchanged(path: Path, before: os.stat_result) -> Iterator[None]:
    """What was read without a lock, and any damage that was seen in it, counts only if no writer came meanwhile."""

    def check() -> None:
        if not path.exists():
            return
        after = path.stat()
        if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise InputError(f"Another command wrote to {path.parent} while this one read it. Repeat this one.")

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _check_pages(folder: Path) -> None:
    """Read the whole store, so that nothing is written to a folder in which a part of it is damaged."""
    with _reading(folder) as database:
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise _damaged(folder, f"cannot be read ({verdict.splitlines()[-1]})")


def _version(database: Database, path: Path) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > schema.VERSION:
        raise InputError(f"{path} has format version {version}, from a newer robotrial. Upgrade to read it.")
    return version


def _is_damage(error: sqlite3.Error) -> bool:
    """Whether an error means that the file is damaged."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:  # Text that is no longer UTF-8 is found by Python, whose error has no code.
        return isinstance(error, sqlite3.OperationalError)
    primary_code = code & 0xFF
    return primary_code in _DAMAGE


def _damaged(folder: Path, how: str) -> InputError:
    return InputError(
        f"The store is damaged: {folder / FILE_NAME} {how}. Put back a copy of it, or start again in another "
        "--output-dir. The folder's other files are left as they are."
    )


def _unreadable(folder: Path, cause: str | None) -> InputError:
    return InputError(f"Cannot open {folder / FILE_NAME} ({cause}). Check that you may read it and its folder.")
