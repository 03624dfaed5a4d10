"""Writing a page from a Jinja template. Users' text is escaped in HTML, and scripts get it only as JSON."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import replacing

_compact_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


@dataclass(frozen=True)
class Site:
    """Where a page is shown: how it reaches the folders of runs, and whether a server answers it."""

    address_of: Callable[[Path], str | None]
    """Gives a folder's URL from the page, which is empty or ends in a slash. `None` if the page cannot reach it."""
    is_live: bool = False
    """Whether `robotrial view` serves the page, and so draws any video that it asks for."""

    @classmethod
    def on_disk(cls, page_folder: Path) -> "Site":
        """The site of a page that is a file in `page_folder`. It reaches every folder by a relative path."""
        return cls(partial(address_of, page_folder=page_folder))

    def address_in(self, folder: Path, relative_path: str) -> str | None:
        """The URL of a file within a folder, or `None` if the page cannot reach that folder."""
        folder_address = self.address_of(folder)
        if folder_address is None:
            return None
        return folder_address + relative_path


def address_of(run_folder: Path, page_folder: Path) -> str:
    """The relative URL of the run's folder, with a final slash. It is empty if the page lies in that folder."""
    relative_path = os.path.relpath(run_folder, page_folder)
    if relative_path == os.curdir:
        return ""
    return quote(os.fsencode(relative_path)) + "/"


def render(template: str, site: Site, **values: Any) -> Iterator[str]:
    """The text of the template of this name, filled with `values`, piece by piece."""
    return _environment().get_template(template).generate(values, site=site)


def save(pieces: Iterable[str], path: Path) -> Path:
    """Write a page's text to `path`, and return that path.

    Raises:
        InputError: If the file cannot be written.
    """
    try:
        with replacing(path) as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check the path and the free space.") from error
    return path


def write_page(template: str, path: Path, **values: Any) -> Path:
    """Fill the template of this name with `values`, write it to `path`, and return that path."""
    return save(render(template, Site.on_disk(path.parent), **values), path)


def script_json(value: Any) -> Markup:
    """A value as JSON that cannot end the script element that holds it."""
    return Markup(_compact_json(value).replace("<", "\\u003c"))


def _static(name: str) -> Markup:
    """The text of a style sheet or a script, to be put into the page itself."""
    path = files(__package__) / "static" / name
    return Markup(path.read_text(encoding="utf-8"))


def _percent(share: float | None, digits: int = 1) -> str:
    if share is None:
        return "n/a"
    return f"{share:.{digits}%}"


def _flattened(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each leaf of a nested dict as text, after its keys joined by dots."""
    for name, value in nested.leaves(values, separator="."):
        if isinstance(value, str):
            yield name, value
        else:
            yield name, json.dumps(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["static"] = _static
    environment.filters |= {
        "percent": _percent,
        "count": "{:,}".format,
        "script_json": script_json,
        "flattened": _flattened,
    }
    return environment
