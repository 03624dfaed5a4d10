"""GR00T's three dialects of msgpack, and what a modality config says about its server."""

import io
import json
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import msgpack
import numpy as np

Dialect = Literal["n1.5", "n1.6", "n1.7"]

_MODALITIES = ("video", "state", "language", "action")
_PLAIN_KINDS = "biufSU"
"""NumPy's letters for arrays of numbers and of text."""
_UNREADABLE = (msgpack.UnpackException, KeyError, MemoryError, OverflowError, SyntaxError, TypeError, ValueError)
"""What msgpack and NumPy raise for a malformed message."""
_ZIP_START = b"PK\x03\x04"
_PICKLE_START = b"\x80"


@dataclass(frozen=True)
class Modalities:
    """The inputs and outputs of a GR00T server, and the dialect that it speaks."""

    dialect: Dialect
    keys: dict[str, list[str]]
    """For each modality, its flat keys: `video.X`, `state.X`, `action.X`, and the language keys as they are."""
    offsets: dict[str, list[int]]
    """For each modality, the steps that it covers, counted from the present one."""

    @property
    def observation_keys(self) -> list[str]:
        """The flat keys that a request must have."""
        return [*self.keys["video"], *self.keys["state"], *self.keys["language"]]


def read_modalities(reply: Any) -> Modalities:
    """Read the reply to `get_modality_config`. Raises `ValueError` if it is in no known dialect."""
    keys = {}
    offsets = {}
    try:
        dialect = _dialect_of(reply["action"])
        for modality in _MODALITIES:
            config = _modality_config(reply, modality)
            prefix = "" if modality == "language" else f"{modality}."
            keys[modality] = [prefix + key.removeprefix(prefix) for key in config["modality_keys"]]
            offsets[modality] = [int(offset) for offset in config["delta_indices"]]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"its modality config is in no known dialect: {str(reply)[:200]}") from error
    return Modalities(dialect, keys, offsets)


def _dialect_of(packed_config: Any) -> Dialect:
    """The dialect, which shows in how the config of a modality is packed."""
    is_json_text = isinstance(packed_config["as_json"], str)
    if "__ModalityConfig__" in packed_config:
        return "n1.7"
    if is_json_text:
        return "n1.5"
    return "n1.6"


def _modality_config(reply: Any, modality: str) -> Any:
    """The unpacked config of one modality. A modality that the server lacks has no keys."""
    if modality not in reply:
        return {"modality_keys": [], "delta_indices": [0]}
    config = reply[modality]["as_json"]
    if isinstance(config, str):
        return json.loads(config)
    return config


def is_pickled(frame: bytes) -> bool:
    """Whether a frame is a `torch.save` archive or a bare pickle."""
    is_empty_map = frame == _PICKLE_START  # In msgpack, that byte alone is `{}`.
    return frame.startswith((_ZIP_START, _PICKLE_START)) and not is_empty_map


def encode(message: Any, dialect: Dialect | None = None) -> bytes:
    """Encode a message. Dialects differ only in their arrays, so a message without any needs no `dialect`.

    Raises:
        TypeError: If a value is neither numbers nor text.
    """
    return msgpack.packb(message, default=partial(_pack_array, dialect=dialect))


def decode(frame: bytes) -> Any:
    """Decode a message in any dialect. Raises `ValueError` for anything but plain data."""
    try:
        return msgpack.unpackb(frame, object_hook=_unpack_array, strict_map_key=False)
    except _UNREADABLE as error:
        raise ValueError(f"the message is not GR00T's msgpack ({type(error).__name__}: {error})") from error


def _pack_array(value: Any, dialect: Dialect | None) -> dict[Any, Any]:
    """The map that stands for an array: its raw bytes in N1.7, and an .npy file before."""
    array = np.asarray(value)
    if array.dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"Cannot send a {type(value).__name__} of {array.dtype}. Use numbers or text.")
    if dialect == "n1.7":
        return {b"nd": True, b"type": array.dtype.str, b"kind": b"", b"shape": array.shape, b"data": array.tobytes()}

    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def _unpack_array(packed: dict[Any, Any]) -> Any:
    """The array or NumPy scalar that a map stands for. Any other map stays as it is."""
    if "__ndarray_class__" in packed:
        return np.lib.format.read_array(io.BytesIO(packed["as_npy"]), allow_pickle=False)
    if b"nd" not in packed:
        return packed

    if packed.get(b"kind") or np.dtype(packed[b"type"]).kind not in _PLAIN_KINDS:
        raise ValueError("object, void and complex arrays are refused")
    values = np.frombuffer(packed[b"data"], packed[b"type"])
    is_scalar = not packed[b"nd"]
    if is_scalar:
        return values.reshape(())[()]
    return values.reshape(packed[b"shape"])
