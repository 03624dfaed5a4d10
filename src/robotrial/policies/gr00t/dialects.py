"""GR00T's three msgpack wire formats, and what a modality config says about its server."""

import io
import json
from dataclasses import dataclass
from typing import Any, Literal

import msgpack
import numpy as np

Dialect = Literal["n1.5", "n1.6", "n1.7"]

_MODALITIES = ("video", "state", "language", "action")
_PLAIN_KINDS = "biufSU"
_UNREADABLE = (msgpack.UnpackException, KeyError, MemoryError, OverflowError, SyntaxError, TypeError, ValueError)


@dataclass(frozen=True)
class Modalities:
    dialect: Dialect
    keys: dict[str, list[str]]
    """For each modality, its flat keys: `video.X`, `state.X`, `action.X`, and the language keys as they are."""
    offsets: dict[str, list[int]]
    """For each modality, the steps that it covers, counted from the present one."""

    @property
    def observation_keys(self) -> list[str]:
        return [*self.keys["video"], *self.keys["state"], *self.keys["language"]]


def read_modalities(reply: Any) -> Modalities:
    """From the reply to `get_modality_config`. Raises `ValueError` for anything else."""
    try:
        action = reply["action"]
        dialect: Dialect = "n1.5" if isinstance(action["as_json"], str) else "n1.6"
        if "__ModalityConfig__" in action:
            dialect = "n1.7"
        keys, offsets = {}, {}
        absent: Any = {"modality_keys": [], "delta_indices": [0]}
        for modality in _MODALITIES:
            config = reply[modality]["as_json"] if modality in reply else absent
            config = json.loads(config) if isinstance(config, str) else config
            prefix = "" if modality == "language" else f"{modality}."
            keys[modality] = [prefix + key.removeprefix(prefix) for key in config["modality_keys"]]
            offsets[modality] = [int(offset) for offset in config["delta_indices"]]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"its modality config is in no known dialect: {str(reply)[:200]}") from error
    return Modalities(dialect, keys, offsets)


def is_pickled(frame: bytes) -> bool:
    """Whether this is a `torch.save` archive or a bare pickle."""
    return frame.startswith(b"PK\x03\x04") or (frame.startswith(b"\x80") and len(frame) > 1)


def encode(message: Any, dialect: Dialect | None = None) -> bytes:
    """Dialects differ only in their arrays, so a message without any needs none."""

    def pack(value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in _PLAIN_KINDS:
            raise TypeError(f"Cannot send a {type(value).__name__} of {array.dtype}. Use numbers or text.")
        if dialect == "n1.7":
            return {
                b"nd": True,
                b"type": array.dtype.str,
                b"kind": b"",
                b"shape": array.shape,
                b"data": array.tobytes(),
            }
        file = io.BytesIO()
        np.save(file, array, allow_pickle=False)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    return msgpack.packb(message, default=pack)


def decode(frame: bytes) -> Any:
    """Reads every dialect. Raises `ValueError` for anything but plain data."""
    try:
        return msgpack.unpackb(frame, object_hook=_unpack, strict_map_key=False)
    except _UNREADABLE as error:
        raise ValueError(f"the message is not GR00T's msgpack ({type(error).__name__}: {error})") from error


def _unpack(value: dict[Any, Any]) -> Any:
    if "__ndarray_class__" in value:
        return np.lib.format.read_array(io.BytesIO(value["as_npy"]), allow_pickle=False)
    if b"nd" not in value:
        return value
    if value.get(b"kind") or np.dtype(value[b"type"]).kind not in _PLAIN_KINDS:
        raise ValueError("object, void and complex arrays are refused")
    array = np.frombuffer(value[b"data"], value[b"type"])
    return array.reshape(value[b"shape"]) if value[b"nd"] else array.reshape(())[()]
