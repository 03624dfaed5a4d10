"""vla-eval's messages: msgpack maps with a type, a payload and a sequence number."""

import time
from typing import Any

import msgpack
import msgspec
import numpy as np

PROTOCOL_VERSION = 1

HELLO = "hello"
EPISODE_START = "episode_start"
OBSERVATION = "observation"
ACTION = "action"
EPISODE_END = "episode_end"
ERROR = "error"

_ARRAY_MARK = "__ndarray__"
_NUMBER_KINDS = "biuf"
"""NumPy's letters for the only arrays that the protocol has."""
_UNREADABLE = (msgpack.UnpackException, msgspec.ValidationError, KeyError, OverflowError, SyntaxError, TypeError)
"""What msgpack, msgspec and NumPy raise for a malformed message, besides `ValueError`."""


class Message(msgspec.Struct, frozen=True):
    """One frame from a server."""

    type: str
    payload: dict[str, Any]
    seq: int
    """The number of the client's message that it answers."""


def encode(kind: str, payload: dict[str, Any], seq: int) -> bytes:
    """Encode a message. Images go as plain arrays, which a server reads like the stock client's PNG files.

    Raises:
        TypeError: If a value is neither numbers nor text.
    """
    message = {"type": kind, "payload": payload, "seq": seq, "timestamp": time.time()}
    return msgpack.packb(message, default=_pack_array)


def decode(frame: str | bytes) -> Message:
    """Decode a frame. Raises `ValueError` for anything but a message of vla-eval."""
    try:
        fields = msgpack.unpackb(frame, object_hook=_unpack_array)
        return msgspec.convert(fields, Message)
    except (ValueError, *_UNREADABLE) as error:
        raise ValueError(f"it is no message of vla-eval ({type(error).__name__}: {error})") from error


def _pack_array(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in _NUMBER_KINDS + "U":
        raise TypeError(f"Cannot send a {type(value).__name__} of {array.dtype}. Use numbers or text.")
    if isinstance(value, np.generic) or array.dtype.kind == "U":
        return array.tolist()
    return {_ARRAY_MARK: True, "data": array.tobytes(), "dtype": array.dtype.str, "shape": array.shape}


def _unpack_array(packed: dict[Any, Any]) -> Any:
    """The array that a map stands for. Any other map stays as it is."""
    if _ARRAY_MARK not in packed:
        return packed
    dtype = np.dtype(packed["dtype"])
    if dtype.kind not in _NUMBER_KINDS:
        raise ValueError(f"arrays of {dtype} are refused")
    return np.frombuffer(packed["data"], dtype).reshape(packed["shape"])
