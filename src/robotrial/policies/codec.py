"""openpi's encoding of messages: msgpack, with NumPy arrays as maps under byte-string keys."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgpack
import msgspec
import numpy as np

MAX_MESSAGE_BYTES = 2**31

_REFUSED_KINDS = "VOc"
"""NumPy's letters for void, object and complex arrays."""
_UNREADABLE = (
    msgpack.UnpackException,
    msgspec.DecodeError,
    KeyError,
    OverflowError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)
"""What the decoders and NumPy raise for a malformed message."""

_MIN_LARGE_BYTES = 2**16
"""From this size on, an array's bytes are not copied into a message or out of it."""
_LARGE_BINARY_MARK = b"\xc6"
"""How msgpack begins a byte string of that size. Four bytes of length follow."""
_MAP_MARKS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
"""The bytes with which msgpack begins a map."""

_MAP_SPLITTER = msgspec.msgpack.Decoder(dict[Any, msgspec.Raw])
"""Decodes a map's keys, and gives each value as a view of its encoded bytes."""
_BINARY_VIEWER = msgspec.msgpack.Decoder(memoryview)


def encode(message: Any) -> bytes:
    """Encode a message. Raises `TypeError` for a value that is neither numbers nor text."""
    return msgpack.packb(message, default=_pack_array)


def encode_pieces(message: Any) -> list[bytes | memoryview]:
    """The bytes of `encode`, in pieces that are not empty. Those of large arrays are views of the arrays."""
    packer = msgpack.Packer(default=_pack_array)
    pieces: list[bytes | memoryview] = []
    for is_view, parts in groupby(_encoded_parts(message, packer), lambda part: isinstance(part, memoryview)):
        if is_view:
            pieces.extend(parts)
        else:
            pieces.append(b"".join(parts))
    return pieces


def decode(data: bytes | memoryview) -> dict[str, Any]:
    """Decode a message. Its arrays are read-only, and large ones are views of `data`.

    Raises:
        ValueError: For anything but a map of data.
    """
    try:
        message = _decode_value(memoryview(data).toreadonly())
    except _UNREADABLE as error:
        raise ValueError(f"the message is not openpi's msgpack ({type(error).__name__}: {error})") from error

    if not isinstance(message, dict):
        raise ValueError(f"the message is a {type(message).__name__}, not a map")
    return message


def _encoded_parts(value: Any, packer: msgpack.Packer) -> Iterator[bytes | memoryview]:
    """The encoding of a value, bit by bit."""
    if isinstance(value, np.ndarray) and _is_large(value):
        value = _pack_array(value)

    if isinstance(value, dict):
        yield packer.pack_map_header(len(value))
        for key, inner in value.items():
            yield packer.pack(key)
            yield from _encoded_parts(inner, packer)
    elif isinstance(value, memoryview) and _is_large(value):
        yield _LARGE_BINARY_MARK + value.nbytes.to_bytes(4)
        yield value.cast("B")
    else:
        yield packer.pack(value)


def _is_large(buffer: np.ndarray | memoryview) -> bool:
    return _MIN_LARGE_BYTES <= buffer.nbytes <= MAX_MESSAGE_BYTES


def _decode_value(encoded: memoryview) -> Any:
    """Decode a value. A large map is taken apart, so that msgpack does not copy the arrays in it."""
    if not _is_large(encoded) or encoded[0] not in _MAP_MARKS:
        return msgpack.unpackb(encoded, object_hook=_unpack_array, strict_map_key=False)

    fields = _MAP_SPLITTER.decode(encoded)
    decoded = {}
    for key, field in fields.items():
        if key == b"data" and b"__ndarray__" in fields:
            decoded[key] = _BINARY_VIEWER.decode(memoryview(field))
        else:
            decoded[key] = _decode_value(memoryview(field))
    return _unpack_array(decoded)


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

    array = np.frombuffer(packed[b"data"], dtype).reshape(packed[b"shape"])
    if not array.flags.aligned:  # A view starts anywhere in its message, and compiled code may crash on that.
        array = array.copy()
        array.flags.writeable = False
    return array
