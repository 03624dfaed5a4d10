"""openpi's encoding of messages: msgpack, with NumPy arrays as maps under byte-string keys."""

from typing import Any

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 2**31

_REFUSED_KINDS = "VOc"
"""NumPy's letters for void, object and complex arrays."""
_UNREADABLE = (msgpack.UnpackException, KeyError, OverflowError, SyntaxError, TypeError, ValueError)
"""What msgpack and NumPy raise for a malformed message."""


def encode(message: Any) -> bytes:
    """Encode a message. Raises `TypeError` for a value that is neither numbers nor text."""
    return msgpack.packb(message, default=_pack_array)


def decode(data: bytes) -> dict[str, Any]:
    """Decode a message, whose arrays are then read-only. Raises `ValueError` for anything but a map of data."""
    try:
        message = msgpack.unpackb(data, object_hook=_unpack_array, strict_map_key=False)
    except _UNREADABLE as error:
        raise ValueError(f"the message is not openpi's msgpack ({type(error).__name__}: {error})") from error

    if not isinstance(message, dict):
        raise ValueError(f"the message is a {type(message).__name__}, not a map")
    return message


def _pack_array(value: Any) -> dict[bytes, Any]:
    """The map that stands for an array or a NumPy scalar."""
    array = np.asarray(value)
    if array.dtype.kind in _REFUSED_KINDS:
        raise TypeError(f"Cannot send a {type(value).__name__} of {array.dtype}. Use numbers or text.")
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": array.dtype.str}

    flat = np.ascontiguousarray(array).reshape(-1)
    data = flat.view(np.uint8).data  # A view spares a copy of every image.
    return {b"__ndarray__": True, b"data": data, b"dtype": array.dtype.str, b"shape": array.shape}


def _unpack_array(packed: dict[Any, Any]) -> Any:
    """The array or NumPy scalar that a map stands for. Any other map stays as it is."""
    is_scalar = b"__npgeneric__" in packed
    if not is_scalar and b"__ndarray__" not in packed:
        return packed

    dtype = np.dtype(packed[b"dtype"])
    if dtype.kind in _REFUSED_KINDS:
        raise ValueError(f"arrays of {dtype} are refused")
    if is_scalar:
        return dtype.type(packed[b"data"])
    return np.frombuffer(packed[b"data"], dtype).reshape(packed[b"shape"])
