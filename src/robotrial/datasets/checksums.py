"""Hashing the files of a dataset, and noticing when one changes while a run reads it."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from robotrial.helpers.errors import InputError

_THREADS = 8

Stamp = tuple[int, ...] | None
"""What the file system changes with every write to a file. `None` if the file is missing."""


class Checksums:
    """Holds each file to the content that it had when it was first hashed or read.

    Stamps only spare hashing a file again. They are part of no checksum.
    """

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._hashes: dict[Path, str | None] = {}

    def sha256(self, paths: Sequence[Path]) -> list[str | None]:
        """The hash of each file, or `None` for one that cannot be read. Its episodes end as errors."""
        shares = [paths[first::_THREADS] for first in range(_THREADS)]
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(self._hash_all, shares))
        return [self._hashes[path] for path in paths]

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Raises `InputError` unless the file has its first content from before the reading until after it."""
        self._check(path)
        yield
        self._check(path)

    def _hash_all(self, paths: Sequence[Path]) -> None:
        for path in paths:
            with self.reading(path):
                if path not in self._hashes:
                    self._hashes[path] = _sha256(path)

    def _check(self, path: Path) -> None:
        stamp = _stamp(path)
        if self._stamps.setdefault(path, stamp) == stamp:
            return
        if path not in self._hashes or _sha256(path) != self._hashes[path]:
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
