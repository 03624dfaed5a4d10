"""What the readers of all harnesses share: their JSON files, and the check of the rates that those state."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from robotrial.comparison.records import LIMIT_MB, parse_json
from robotrial.comparison.runs import Row
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

_Layout = TypeVar("_Layout")

_RATE_TOLERANCE = 0.000_501
"""A rate may have been rounded to a tenth of a point."""


def read_document(path: Path) -> dict[str, Any]:
    """The object in a JSON file. It is empty for any other file, and for JSON that is no object."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return {}
    text = read_text(path, LIMIT_MB)
    if not text.lstrip().startswith("{"):
        return {}
    document: dict[str, Any] = parse_json(text, str(path))
    return document


def as_layout(document: Any, layout: type[_Layout], path: Path, harness: str) -> _Layout:
    """A document as an instance of `layout`. Raises `InputError`, with the place of the fault, if it does not fit."""
    try:
        return msgspec.convert(document, layout, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not as {harness} writes it ({error}). Copy the file again.") from error


def rate_mismatch(what: str, stated: float | None, rows: Sequence[Row]) -> Iterator[str]:
    """A note if the rate that a file states is that of its episodes neither with their errors nor without."""
    if stated is None or not rows:
        return
    successes = sum(1 for row in rows if row.success)
    n_scored = sum(1 for row in rows if row.success is not None)
    rates = (successes / len(rows), successes / max(1, n_scored))
    if all(abs(stated - rate) > _RATE_TOLERANCE for rate in rates):
        yield f"The file gives {what} as {stated:.1%}, but its episodes give {successes}/{n_scored}, which is used."


def first_notes(mismatches: Sequence[str]) -> list[str]:
    """The first of the notes on stated rates, and the number of the others."""
    if len(mismatches) < 2:
        return list(mismatches)
    return [f"{mismatches[0]} {len(mismatches) - 1} more of its figures disagree with its episodes."]
