"""The fields of an episode as JSON values, which come out the same in every process."""

import json
from collections.abc import Mapping, Sequence, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

_AS_TEXT = (date, time, timedelta, Decimal, Fraction, UUID)


def to_plain(value: Any) -> Any:
    """A value of any common type as JSON values.

    Raises:
        TypeError: For an object whose content cannot be told, such as a function or an open file.
    """
    if value is None or type(value) in (float, str, int, bool):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {name: to_plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, (tuple, list)):
        # Most items of a scene are floats, and sparing them the call makes hashing much faster.
        return [item if type(item) is float else to_plain(item) for item in value]
    # NumPy's long floats need these two cases, as their `tolist()` returns them unchanged.
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.complexfloating):
        return to_plain(complex(value))
    if hasattr(value, "tolist"):
        return to_plain(value.tolist())
    if isinstance(value, (str, int, float)):  # JSON writes a subclass, such as an IntEnum, as its base.
        return json.loads(json.dumps(value))
    if isinstance(value, Enum):
        return to_plain(value.value)
    if isinstance(value, Mapping):
        return {_as_key(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, Set):  # The order of a set differs between processes.
        return sorted(map(to_plain, value), key=json.dumps)
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if isinstance(value, Sequence):
        return to_plain(list(value))
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, _AS_TEXT):
        return str(value)
    raise TypeError(f"an object of type {type(value).__name__}")


def _as_key(key: Any) -> str:
    plain = to_plain(key)
    if isinstance(plain, str):
        return plain
    return json.dumps(plain)
