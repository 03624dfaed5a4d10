"""Which folder each address stands for. No address leads out of the folders that the user has named."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from robotrial.helpers.hashing import digest
from robotrial.workflows.view.errors import NotFoundError
from robotrial.workflows.view.reading import has_header

_OUTSIDE_RUNS = ".runs"
"""The first part of the addresses of the runs outside the folder. No file is served under a name with a dot first."""


class Place(NamedTuple):
    """A path that an address stands for. It need not exist."""

    path: Path
    root: Path
    """The served folder that it lies in. Its links are resolved."""
    is_outside_run: bool
    """Whether `root` is only named by a comparison or a diagnosis, and so shows only its page, videos and steps."""

    @property
    def stays_inside(self) -> bool:
        """Whether the path is still in its root when its links are followed."""
        return Path(os.path.realpath(self.path)).is_relative_to(self.root)

    def above(self, levels: int) -> "Place":
        """The folder so many levels up. Raises `NotFoundError` if that is not served."""
        folder = self._replace(path=self.path.parents[levels - 1])
        is_served = folder.path == self.root or not self.is_outside_run
        if not (is_served and folder.stays_inside):
            raise not_served()
        return folder


def not_served() -> NotFoundError:
    """The error for any address that is not served. It does not say whether there is such a file."""
    return NotFoundError("The viewer has nothing at this address.")


class Addresses:
    """Turns addresses into places, and folders into addresses. An address here has no leading slash, and is not quoted.

    Args:
        folders: The resolved folders that the user has named. One alone is served at the top, and several by number.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._named = {f"{number}/": folder for number, folder in enumerate(folders, 1)}
        if len(folders) == 1:
            self._named = {"": folders[0]}
        self._outside: dict[str, Path] = {}

    def admit(self, runs: Sequence[Path]) -> None:
        """Give an address to each of these folders that has none, if it really holds a run."""
        for run in runs:
            run = run.resolve()
            if self._address_of(run) is None and has_header(run):
                prefix = f"{_OUTSIDE_RUNS}/{digest(str(run))[:12]}/"
                self._outside = self._outside | {prefix: run}  # Other threads may be reading the old one.

    def place_of(self, address: str) -> Place:
        """The place of an address. Raises `NotFoundError` for one that is not served."""
        is_outside = address.startswith(f"{_OUTSIDE_RUNS}/")
        roots = self._outside if is_outside else self._named
        for prefix, root in roots.items():
            if address.startswith(prefix):
                names = address.removeprefix(prefix).split("/")
                if all(map(_is_plain_name, names)):
                    return Place(root.joinpath(*names), root, is_outside)
        raise not_served()

    def url_of(self, folder: Path, page: str) -> str | None:
        """A folder's URL from the page at the address `page`, as `Site.address_of` gives it."""
        address = self._address_of(folder.resolve())
        if address is None:
            return None
        relative = posixpath.relpath(f"/{address}", posixpath.dirname(f"/{page}"))
        if relative == posixpath.curdir:
            return ""
        return quote(os.fsencode(relative)) + "/"

    def _address_of(self, folder: Path) -> str | None:
        for prefix, root in self._named.items():
            if not folder.is_relative_to(root):
                continue
            names = folder.relative_to(root).parts
            if all(map(_is_plain_name, names)):
                return prefix + "".join(f"{name}/" for name in names)
        return next((prefix for prefix, run in self._outside.items() if run == folder), None)


def _is_plain_name(name: str) -> bool:
    """Whether a part of an address names something within a folder, which is not hidden."""
    return bool(name) and not name.startswith(".") and "\0" not in name
