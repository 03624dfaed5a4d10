"""Strict JSON, and CSV whose text a spreadsheet leaves as text."""

import json
import math
from collections.abc import Iterable
from typing import Any


def strict(value: Any) -> Any:
    """A JSON value for any value. NaN and infinities become `None`."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return strict(value.tolist()) if hasattr(value, "tolist") else str(value)


def to_json(value: Any, indent: int | None = None) -> str:
    try:  # Several times faster, where it is enough.
        return json.dumps(value, indent=indent, allow_nan=False, default=strict)
    except (TypeError, ValueError):
        return json.dumps(strict(value), indent=indent)


def csv_cells(values: Iterable[Any]) -> list[Any]:
    return [_cell(strict(value)) for value in values]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, list | dict):
        return json.dumps(value)
    return int(value) if isinstance(value, bool) else value
