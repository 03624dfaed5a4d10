"""Trying a file's texts in a process of their own. HDF5 keeps them in a heap, and on a damaged one it loops forever.

Run as a module with a file and a number of seconds, it is killed if one group's texts take longer than that.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import h5py

from robotrial.worlds.robosuite.episodes.hdf5 import dataset, first_rows


def _members(parent: Any, levels: int) -> Iterator[Any]:
    """The members of a group that the file itself holds, down to this many levels."""
    for name in parent:
        if isinstance(parent.get(name, getlink=True), h5py.HardLink):
            member = parent[name]
            yield member
            if levels > 1 and isinstance(member, h5py.Group):
                yield from _members(member, levels - 1)


def _read_texts(member: Any) -> None:
    """Read a member's attributes, and the entries of a list of names."""
    for name in member.attrs:
        if member.attrs.get_id(name).shape == ():
            member.attrs[name]
    if isinstance(member, h5py.Dataset) and member.dtype.kind == "O":
        first_rows(dataset(member.parent, member.name), len(member))


def main(path: str, seconds: int) -> None:
    """Read the texts in the top two levels of a file."""
    signal.alarm(seconds)
    with h5py.File(path, "r", locking=False) as file:
        for member in _members(file, levels=2):
            signal.alarm(seconds)
            with suppress(Exception):  # The reader explains any error that concerns it.
                _read_texts(member)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
