"""Writing a page from a Jinja template. Users' text is escaped in HTML, and scripts get it only as JSON."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import replacing

_compact_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_page(template: str, path: Path, **values: Any) -> Path:
    """Fill the template of this name with `values`, write it to `path`, and return that path.

    Raises:
        InputError: If the file cannot be written.
    """
    try:
        with replacing(path) as file:
            pieces = _environment().get_template(template).generate(values)
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check the path and the free space.") from error
    return path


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
