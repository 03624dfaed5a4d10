"""Filling a template. Users' text is escaped in HTML, and scripts get it only as JSON."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import replacing

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_page(template: str, path: Path, **values: Any) -> Path:
    try:
        with replacing(path) as file:
            file.writelines(_environment().get_template(template).generate(values))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check the path and the free space.") from error
    return path


def script_json(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(_encode(value).replace("<", "\\u003c"))


def _static(name: str) -> Markup:
    return Markup((files(__package__) / "static" / name).read_text(encoding="utf-8"))


def _percent(share: float | None, digits: int = 1) -> str:
    return "n/a" if share is None else f"{share:.{digits}%}"


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)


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
