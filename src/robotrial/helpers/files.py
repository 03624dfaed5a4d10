"""Reading the text files that users name, checking their output folders, and writing files whole or not at all."""

import os
import tomllib
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.lfs import refuse_pointer

_AS_BYTES: dict[str, Any] = {"mode": "wb"}
_AS_TEXT: dict[str, Any] = {"mode": "w", "encoding": "utf-8", "newline": ""}


def read_text(path: Path, limit_mb: int) -> str:
    """The content of a user's UTF-8 file. Raises `InputError` if it is unreadable or larger than `limit_mb`."""
    refuse_pointer(path)
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"{path} is over the limit of {limit_mb} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: Path, example: str) -> dict[str, Any]:
    """The table in a user's TOML file of at most 1 MB. `example` is a line of such a file, for the error."""
    text = read_text(path, limit_mb=1)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML ({error}). Write lines such as: {example}") from error


def is_occupied(folder: Path) -> bool:
    """Whether this path holds anything other than an empty folder."""
    if folder.is_dir():
        return any(folder.iterdir())
    return folder.exists()


def is_writable(folder: Path) -> bool:
    """Whether files can be made in this folder, or it can itself be made."""
    upwards = (folder, *folder.absolute().parents)
    existing = next(place for place in upwards if os.access(place, os.F_OK))
    return existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)


def check_empty(folder: Path) -> None:
    """Raise `InputError` unless the folder that `--output-dir` names is empty, or does not exist yet."""
    if is_occupied(folder):
        raise InputError(f"{folder} is not an empty folder. Choose another --output-dir.")


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn an `OSError` inside this block into an explanation that `--output-dir` cannot be written to."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --output-dir.") from error


@contextmanager
def replacing(path: Path, binary: bool = False) -> Iterator[IO[Any]]:
    """Open a file for writing that takes the place of `path` only once it is complete.

    Each writer has a draft of its own, so of several at once the last to end wins.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    how = _AS_BYTES if binary else _AS_TEXT
    try:
        with partial.open(**how) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write each of these files whole, by its path within the folder."""
    for name, content in contents.items():
        with replacing(folder / name, binary=True) as file:
            file.write(content)
