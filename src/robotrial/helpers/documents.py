"""The JSON files with a `format_version` in which a command keeps what a later one goes on from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text, replacing, writing_to

_T = TypeVar("_T")

_LIMIT_MB = 2000
"""A diagnosis lists all its trials."""


@contextmanager
def opened_document(path: Path, format_version: int, mend: str) -> Iterator[dict[str, Any]]:
    """The content of a file. If the block finds a key missing or a value of the wrong type, the file is damaged.

    Raises:
        InputError: If the file is of a later format, or damaged. `mend` is then what the user can do without a copy.
    """
    try:
        content = json.loads(read_text(path, _LIMIT_MB))
        if content["format_version"] > format_version:
            raise InputError(f"{path} is from a newer robotrial. Upgrade to read it.")
        yield content
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged. Copy it again, or {mend}.") from error


def read_document(path: Path, kind: type[_T], format_version: int, mend: str) -> _T:
    """The instance of `kind` that a file holds. The other arguments are those of `opened_document`."""
    with opened_document(path, format_version, mend) as content:
        return msgspec.convert(content, kind)


def write_document(path: Path, instance: Any, format_version: int) -> None:
    """Write a dict or an instance of a dataclass to a file, whole or not at all."""
    content = {"format_version": format_version, **msgspec.to_builtins(instance)}
    with writing_to(path.parent), replacing(path) as file:
        file.write(json.dumps(content, indent=2) + "\n")
