"""Reading a user's HDF5 file, which may be damaged, may claim any size, and may point to other files."""

import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.helpers import extras
from robotrial.helpers.errors import InputError
from robotrial.helpers.lfs import refuse_pointer
from robotrial.worlds.robosuite.episodes.file_kinds import BYTES_PER_MB

READ_LIMIT_MB = 64
"""The most that one read may unpack. The file itself may be of any size, as its images are never read."""
_PATIENCE_S = 20
"""How long HDF5 may take over the texts of one group."""
_SUFFIXES = (".hdf5", ".h5")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(path: Path) -> bool:
    """Whether a path is meant as an HDF5 file: by its name, or by its first bytes."""
    if path.suffix.lower() in _SUFFIXES:
        return not path.is_dir()
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(_SIGNATURE)) == _SIGNATURE
    except OSError:
        return False


@contextmanager
def opened(path: Path, advice: str) -> Iterator[Any]:
    """The file's root group. A failure while it is open becomes an `InputError`, which ends in `advice`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    refuse_pointer(path)
    extras.require("hdf5")
    h5py = import_module("h5py")

    try:
        with h5py.File(path, "r", locking=False) as file:  # Many network drives cannot lock.
            status = path.stat()
            if not _is_safe_to_read(path.absolute(), status.st_size, status.st_mtime_ns):
                raise ValueError("it is so damaged that HDF5 hangs or crashes on it")
            yield file
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as almost any error in h5py, JSON and XML.
        raise InputError(f"Cannot read {path}: {error}. {advice}") from error


def group(parent: Any, name: str) -> Any:
    """The group of this name in `parent`. Raises `ValueError` unless the file itself holds it."""
    return _member(parent, name, import_module("h5py").Group)


def dataset(parent: Any, name: str) -> Any:
    """The dataset of this name in `parent`. Raises `ValueError` unless the file itself holds all its values."""
    found = _member(parent, name, import_module("h5py").Dataset)
    if found.is_virtual or found.external:
        raise ValueError(f"{found.name} has its values in another file, and only this one is read")
    if not found.shape or not found.size or not found.id.get_storage_size():
        raise ValueError(f"{found.name} holds no rows")
    return found


def first_rows(found: Any, count: int) -> np.ndarray:
    """The first `count` rows of a dataset. Raises `ValueError` if that would unpack more than the limit."""
    block_shape = found.chunks or (1,) * found.ndim  # A chunk is unpacked whole.
    wanted_shape = (count, *found.shape[1:])
    sides = [block * math.ceil(wanted / block) for wanted, block in zip(wanted_shape, block_shape, strict=True)]
    if math.prod(sides) * found.dtype.itemsize > READ_LIMIT_MB * BYTES_PER_MB:
        raise ValueError(f"reading {found.name} would unpack over the limit of {READ_LIMIT_MB} MB")
    return found[:count]


def text(member: Any, name: str) -> str | None:
    """The attribute of this name, or `None` if there is none. Raises `ValueError` if it is not one text."""
    if name not in member.attrs:
        return None
    attribute = member.attrs.get_id(name)
    is_text = import_module("h5py").check_string_dtype(attribute.dtype) is not None
    if attribute.shape != () or not is_text:
        raise ValueError(f"the attribute {name} of {member.name} is not a text")

    content = member.attrs[name]
    if len(content) > READ_LIMIT_MB * BYTES_PER_MB:
        raise ValueError(f"the attribute {name} of {member.name} is over the limit of {READ_LIMIT_MB} MB")
    if isinstance(content, bytes):
        content = content.decode()
    return content.removeprefix("\ufeff")


@cache
def _is_safe_to_read(path: Path, *_version: int) -> bool:
    """Whether another process survives reading the file's texts. It is asked once for each version of a file."""
    command = [sys.executable, "-m", f"{__name__}_probe", str(path), str(_PATIENCE_S)]
    was_killed = subprocess.run(command, capture_output=True, check=False).returncode < 0
    return not was_killed


def _member(parent: Any, name: str, kind: type) -> Any:
    path = f"{parent.name.rstrip('/')}/{name}"
    link = parent.get(name, getlink=True)
    if link is None:
        raise ValueError(f"it has no {path}")
    if not isinstance(link, import_module("h5py").HardLink):  # A soft link may lead on to an external one.
        raise ValueError(f"{path} is a link, which may lead to another file and is not followed")

    member = parent[name]
    if not isinstance(member, kind):
        raise ValueError(f"{path} is no {kind.__name__.lower()}")
    return member
