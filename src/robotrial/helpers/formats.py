"""Strict JSON, and CSV whose text a spreadsheet leaves as text."""

import json
import math
from collections.abc import Iterable
from typing import Any

_FORMULA_SIGNS = ("=", "+", "-", "@")


def strict(value: Any) -> Any:
    """A JSON value for any value. NaN and infinities become `None`."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return float(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if hasattr(value, "tolist"):
        return strict(value.tolist())
    return str(value)


def to_json(value: Any, indent: int | None = None) -> str:
    """Any value as JSON text that every parser reads, which means without NaN or infinities."""
    try:  # This is several times faster than converting first, and fails where a conversion is needed.
        return json.dumps(value, indent=indent, allow_nan=False, default=strict)
    except (TypeError, ValueError):
        return json.dumps(strict(value), indent=indent)


def csv_cells(values: Iterable[Any]) -> list[Any]:
    """The values as cells of a CSV row, none of which a spreadsheet would run as a formula."""
    return [_cell(strict(value)) for value in values]


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS):
        return f"'{value}"
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, bool):
        return int(value)
    return value
