"""Writing a page from a Jinja template. Users' text is escaped in HTML, and scripts get it only as JSON."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from robotrial.comparison.words import p_text
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import replacing
from robotrial.outputs.report.looks import look_of, pie_slices

FILE_NAME = "report.html"

_compact_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


@dataclass(frozen=True)
class Site:
    """Where a page is shown: how it reaches the folders of runs, and whether a server answers it."""

    address_of: Callable[[Path], str | None]
    """Gives a folder's URL from the page, which is empty or ends in a slash. `None` if the page cannot reach it."""
    is_live: bool = False
    """Whether `robotrial view` serves the page, and so draws any video that it asks for."""
    version: str | None = None
    """The `version` of `status.json` when the page was begun. Without it, a live page fetches itself once more."""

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

    def video_in(self, folder: Path, relative_path: str) -> str | None:
        """The URL of a video within a folder, if it is drawn already or the server can draw it."""
        if not self.is_live and not (folder / relative_path).is_file():
            return None
        return self.address_in(folder, relative_path)

    def page_of(self, folder: Path) -> str | None:
        """The URL of a folder's own page, if it is written already or the server can make it."""
        if not self.is_live and not (folder / FILE_NAME).is_file():
            return None
        return self.address_in(folder, FILE_NAME)


def address_of(run_folder: Path, page_folder: Path) -> str:
    """The relative URL of the run's folder, with a final slash. It is empty if the page lies in that folder."""
    relative_path = os.path.relpath(run_folder, page_folder)
    if relative_path == os.curdir:
        return ""
    return quote(os.fsencode(relative_path)) + "/"


def trial_link(page_address: str | None, episode_index: int, policy_seed: int) -> str | None:
    """The URL that opens a trial on the page of a run or a diagnosis. `None` without such a page."""
    if page_address is None:
        return None
    return f"{page_address}#trial-{episode_index}-{policy_seed}"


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


def _join_json(pieces: Iterable[str], separator: str) -> Markup:
    """Texts that `script_json` has made, joined without being escaped again."""
    return Markup(separator.join(pieces))


def _static(folder: str, suffix: str, *names: str) -> Markup:
    """The text of some style sheets or scripts, to be put into the page itself."""
    paths = [files(__package__) / "static" / folder / f"{name}{suffix}" for name in names]
    return Markup("\n".join(path.read_text(encoding="utf-8") for path in paths))


def _percent(share: float | None, digits: int = 1) -> str:
    if share is None:
        return "n/a"
    return f"{share:.{digits}%}"


def _minute(timestamp: str) -> str:
    """An ISO timestamp up to its minute, as in "2000-01-31 12:00"."""
    return f"{datetime.fromisoformat(timestamp):%Y-%m-%d %H:%M}"


def _short_path(folder: Path) -> str:
    """A folder's name after its parent's. Many runs have one name, as in `checkpoint-500/eval`."""
    return str(Path(*folder.parts[-2:]))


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
    environment.globals |= {
        "styles": partial(_static, "styles", ".css"),
        "scripts": partial(_static, "scripts", ".js"),
        "look_of": look_of,
        "pie_slices": pie_slices,
    }
    environment.filters |= {
        "percent": _percent,
        "p_text": p_text,
        "minute": _minute,
        "short_path": _short_path,
        "count": "{:,}".format,
        "script_json": script_json,
        "join_json": _join_json,
        "flattened": _flattened,
    }
    return environment
