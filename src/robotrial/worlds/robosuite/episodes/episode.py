"""A saved episode, and the three files that hold it."""

import gzip
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np

from robotrial.core.episode import Episode
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.helpers.lfs import refuse_pointer
from robotrial.worlds.robosuite.episodes.pickles import PickledArray, load_data

T = TypeVar("T")

FORMAT_VERSION = 1
KINDS = XML, STATE, META = "model_xml_gz", "state_npz", "ep_meta"
_LIMITS_MB = {XML: 64, STATE: 512, META: 16}
_MAX_DEPTH = 100
_STATE_NAMES = ("initial_state", "states", "state", "sim_state")
_META_KEYS = ("lang", "layout_id", "style_id", "object_cfgs")
_SNAPSHOT = "robotrial/"


@dataclass(frozen=True, kw_only=True)
class RobosuiteEpisode(Episode):
    task: str | None
    arguments: dict[str, Any] = field(default_factory=dict)
    """For `robosuite.make`."""


@dataclass(frozen=True, kw_only=True)
class SavedEpisode(RobosuiteEpisode):
    xml_gz: bytes
    state: np.ndarray
    """The time, qpos and qvel."""
    meta: dict[str, Any]
    snapshot: dict[str, np.ndarray] = field(default_factory=dict)
    """What the stock restore loses. Only the sets that robotrial collects have it."""
    is_of_first_version: bool = False
    """Whether version 1 of the robosuite world collected it. Its replay then keeps that version's endings."""

    @property
    def xml(self) -> str:
        return gzip.decompress(self.xml_gz).decode()

    def groups(self) -> dict[str, Any]:
        return describe_scene(self.meta)["groups"]

    def details(self) -> dict[str, Any]:
        return describe_scene(self.meta) | {"restore": "full" if self.snapshot else "stock"}

    def content(self) -> dict[str, Any]:
        blobs = {"xml": self.xml.encode(), "state": self.state.tobytes()}
        blobs |= {_SNAPSHOT + name: array.tobytes() for name, array in self.snapshot.items()}
        hashes = {name: hashlib.sha256(blob).hexdigest() for name, blob in blobs.items()}
        return {"index": self.index, "task": self.task, "arguments": self.arguments, "meta": self.meta, **hashes}

    def files(self) -> dict[str, bytes]:
        """By their paths in a set. They are named as RoboCasa365 names them, so that its tools read them too."""
        buffer, folder = io.BytesIO(), f"episode_{self.index:06d}"
        arrays: dict[str, Any] = {_SNAPSHOT + name: array for name, array in self.snapshot.items()}
        np.savez(buffer, states=self.state[None], format_version=FORMAT_VERSION, **arrays)
        return {
            f"{folder}/model.xml.gz": self.xml_gz,
            f"{folder}/states.npz": buffer.getvalue(),
            f"{folder}/ep_meta.json": meta_file(self.meta),
        }


def compress(xml: str) -> bytes:
    return gzip.compress(xml.encode(), compresslevel=3, mtime=0)


def meta_file(meta: dict[str, Any]) -> bytes:
    return (json.dumps(meta, indent=2) + "\n").encode()


def plain_meta(meta: Any) -> dict[str, Any]:
    """An ep_meta as JSON values. It is measured while it is written out, as a small pickle can stand for much."""
    text = io.StringIO()
    for piece in json.JSONEncoder(default=_as_list).iterencode(meta):
        text.write(piece)
        _check_size(text.tell(), META)
    if not isinstance(meta, dict):
        raise ValueError(f"it holds a {type(meta).__name__} in place of a dict")
    plain = json.loads(text.getvalue())
    _check_depth(plain)
    return plain


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise ValueError(f"it is nested over the limit of {_MAX_DEPTH} levels")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)


def _as_list(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | PickledArray):
        return value.tolist()
    raise ValueError(f"it holds a {type(value).__name__}, which is not plain data")


def object_models(meta: Mapping[str, Any]) -> dict[str, str]:
    """For each object of a kitchen, its model's path under RoboCasa's folder of objects."""
    paths = {item.get("name"): item["info"]["mjcf_path"] for item in meta.get("object_cfgs") or () if "info" in item}
    return {name: path.replace("\\", "/").split("/objects/")[-1] for name, path in paths.items()}


def describe_scene(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a trial's record that come from its ep_meta."""
    model = object_models(meta).get("obj")
    target = "/".join(model.split("/")[-3:-1]) if model else None
    layout, style = (
        "custom" if isinstance(meta.get(key), dict) else meta.get(key) for key in ("layout_id", "style_id")
    )
    groups = {"object": target, "layout": layout, "style": style}
    return {
        "layout_id": layout,
        "style_id": style,
        "target_mesh_keys": [target] if target else [],
        "groups": {name: value for name, value in groups.items() if value is not None},
    }


def read_episode(index: int, paths: Mapping[str, Path], task: str | None, arguments: dict[str, Any]) -> SavedEpisode:
    def read(kind: str, reader: Callable[[Path], T]) -> T:
        path = paths.get(kind)
        if path is None or not path.is_file():
            where = f"at {path}" if path else f"beside {next(iter(paths.values()), 'its other files')}"
            raise InputError(f"Episode {index} has no {kind} file {where}. Copy the episode again.")
        refuse_pointer(path)
        try:
            _check_size(path.stat().st_size, kind)
            return reader(path)
        except Exception as error:  # Damage surfaces as almost any error in gzip, zip, NumPy and pickle.
            raise InputError(f"Episode {index}: cannot read {path}: {error}. Replace the file.") from error

    xml_gz, (state, snapshot), meta = read(XML, _read_xml), read(STATE, _read_state), read(META, _read_meta)
    return SavedEpisode(
        index=index,
        prompt=str(meta.get("lang") or ""),
        task=task,
        arguments=arguments,
        xml_gz=xml_gz,
        state=state,
        meta=meta,
        snapshot=snapshot,
    )


def _check_size(size: int, kind: str) -> None:
    if size > _LIMITS_MB[kind] * 2**20:
        raise ValueError(f"it is over the limit of {_LIMITS_MB[kind]} MB")


def _read_xml(path: Path) -> bytes:
    with path.open("rb") if path.suffix.lower() == ".xml" else gzip.open(path) as file:
        content = file.read(_LIMITS_MB[XML] * 2**20 + 1)
    _check_size(len(content), XML)
    xml = content.decode("utf-8-sig")
    if ElementTree.fromstring(xml).tag != "mujoco":
        raise ValueError("it is no MuJoCo model")
    return compress(xml)


def _read_state(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(item.file_size for item in archive.infolist()), STATE)
    with np.load(path, allow_pickle=False) as arrays:
        names = [name for name in _STATE_NAMES if name in arrays][:1] or list(arrays)
        if len(names) != 1:
            raise ValueError(f"it holds the arrays {names}, and one named states is wanted")
        states = np.atleast_2d(arrays[names[0]]).astype(np.float64)
        snapshot = {name.removeprefix(_SNAPSHOT): arrays[name] for name in arrays if name.startswith(_SNAPSHOT)}
        if snapshot and arrays["format_version"] > FORMAT_VERSION:
            raise ValueError("a newer robotrial wrote it")
    if states.ndim > 2 or not states.size or not np.isfinite(states[0]).all():
        raise ValueError("the state must be a row of finite numbers, or one such row per step")
    return states[0].copy(), snapshot


def _squeezed(key: str) -> str:
    return "".join(filter(str.isalpha, key)).lower()


def _read_meta(path: Path) -> dict[str, Any]:
    is_json = path.suffix.lower() == ".json"
    loaded = json.loads(read_text(path, _LIMITS_MB[META])) if is_json else load_data(path.read_bytes())
    meta = plain_meta(json.loads(loaded) if isinstance(loaded, str) else loaded)  # Demonstrations keep it as text.
    if misspelt := [key for key in meta if key not in _META_KEYS and _squeezed(key) in map(_squeezed, _META_KEYS)]:
        raise ValueError(f"RoboCasa would not read its key {misspelt[0]!r}, as it knows {', '.join(_META_KEYS)}")
    for key in ("layout_id", "style_id"):  # As 3.0 or "3", one layout would count as two.
        if number := re.fullmatch(r"\s*(\d+)(\.0)?\s*", str(meta.get(key))):
            meta[key] = int(number[1])
    try:
        hash(tuple(describe_scene(meta)["groups"].values()))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("its layout_id, style_id or object_cfgs are not as RoboCasa writes them") from error
    return meta
