"""openpi's wire format: msgpack, with NumPy arrays as maps under byte-string keys."""

from typing import Any

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 2**31

_REFUSED_KINDS = "VOc"
"""Void, object and complex."""


def encode(message: Any) -> bytes:
    return msgpack.packb(message, default=_pack)


def decode(data: bytes) -> dict[str, Any]:
    """Raises `ValueError` for anything but a map of data. Arrays are read-only."""
    try:
        message = msgpack.unpackb(data, object_hook=_unpack, strict_map_key=False)
    except (msgpack.UnpackException, KeyError, OverflowError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"the message is not openpi's msgpack ({type(error).__name__}: {error})") from error
    if not isinstance(message, dict):
        raise ValueError(f"the message is a {type(message).__name__}, not a map")
    return message


def _pack(value: Any) -> dict[bytes, Any]:
    array = np.asarray(value)
    if array.dtype.kind in _REFUSED_KINDS:
        raise TypeError(f"Cannot send a {type(value).__name__} of {array.dtype}. Use numbers or text.")
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": array.dtype.str}
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return {b"__ndarray__": True, b"data": data, b"dtype": array.dtype.str, b"shape": array.shape}


def _unpack(value: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in value and b"__npgeneric__" not in value:
        return value
    dtype = np.dtype(value[b"dtype"])
    if dtype.kind in _REFUSED_KINDS:
        raise ValueError(f"arrays of {dtype} are refused")
    if b"__npgeneric__" in value:
        return dtype.type(value[b"data"])
    return np.frombuffer(value[b"data"], dtype).reshape(value[b"shape"])
