"""Keeping a dataclass in a JSON file of a stress test's folder, for a later command to go on from."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text, replacing, writing_to

_T = TypeVar("_T")


def read_document(path: Path, kind: type[_T], format_version: int, mend: str) -> _T:
    """The instance of `kind` that a file holds.

    Raises:
        InputError: If the file is of a later format, or damaged. `mend` is then what the user can do without a copy.
    """
    try:
        content = json.loads(read_text(path, limit_mb=100))
        if content["format_version"] > format_version:
            raise InputError(f"{path} is from a newer robotrial. Upgrade to read it.")
        return msgspec.convert(content, kind)
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged. Copy it again, or {mend}.") from error


def write_document(path: Path, instance: Any, format_version: int) -> None:
    """Write an instance of a dataclass to a file, whole or not at all."""
    content = {"format_version": format_version, **msgspec.to_builtins(instance)}
    with writing_to(path.parent), replacing(path) as file:
        file.write(json.dumps(content, indent=2) + "\n")
