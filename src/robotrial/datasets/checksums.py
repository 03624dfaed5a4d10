"""Hashing the files of a dataset, and noticing when one changes while a run reads it."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from robotrial.helpers.errors import InputError

_THREADS = 8

Stamp = tuple[int, ...] | None
"""A file's inode, size and times, which every write changes. It is `None` if the file is missing."""


class Checksums:
    """Hashes files, and checks that each keeps the content that it had when it was first hashed or read.

    A file's `Stamp` only spares hashing it again. It is part of no checksum.
    """

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._hashes: dict[Path, str | None] = {}

    def sha256(self, paths: Sequence[Path]) -> list[str | None]:
        """The hash of each file. It is `None` for a file that cannot be read, whose episodes end as errors.

        Raises:
            InputError: If a file has changed since it was first hashed or read.
        """
        paths_by_thread = [paths[thread::_THREADS] for thread in range(_THREADS)]
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(self._hash_all, paths_by_thread))  # Taking the results raises the threads' errors.
        return [self._hashes[path] for path in paths]

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Guard the reading of a file. Raises `InputError` if it differs from its first content, before or after."""
        self._check_unchanged(path)
        yield
        self._check_unchanged(path)

    def _hash_all(self, paths: Sequence[Path]) -> None:
        for path in paths:
            with self.reading(path):
                if path not in self._hashes:
                    self._hashes[path] = _sha256(path)

    def _check_unchanged(self, path: Path) -> None:
        stamp = _stamp(path)
        known_stamp = self._stamps.setdefault(path, stamp)
        if stamp == known_stamp:
            return

        # The file was written to. Only its hash can show that the content is still the same.
        has_same_content = path in self._hashes and _sha256(path) == self._hashes[path]
        if not has_same_content:
            raise InputError(
                f"{path} has changed while it was in use. Put the earlier file back and resume with --retry-errors, "
                "or start a new run."
            )
        self._stamps[path] = stamp


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _sha256(path: Path) -> str | None:
    try:
        with path.open("rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
