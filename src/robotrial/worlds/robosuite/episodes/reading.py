"""Reading and checking the three files of a saved episode, which other tools may have written."""

import gzip
import json
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.helpers.lfs import refuse_pointer
from robotrial.worlds.robosuite.episodes.episode import SNAPSHOT_PREFIX, SavedEpisode, compress
from robotrial.worlds.robosuite.episodes.file_kinds import (
    BYTES_PER_MB,
    FORMAT_VERSION,
    LIMITS_MB,
    META,
    STATE,
    XML,
    check_size,
)
from robotrial.worlds.robosuite.episodes.meta import describe_scene, plain_meta
from robotrial.worlds.robosuite.episodes.pickles import load_data

T = TypeVar("T")

_STATE_NAMES = ("initial_state", "states", "state", "sim_state")
"""What the array in a state file may be named, in the order of preference."""
_META_KEYS = ("lang", "layout_id", "style_id", "object_cfgs")
_WHOLE_NUMBER = re.compile(r"\s*(\d+)(\.0)?\s*")


def read_episode(index: int, paths: Mapping[str, Path], task: str | None, arguments: dict[str, Any]) -> SavedEpisode:
    """Read one episode of a replay set.

    Args:
        index: The episode's index.
        paths: Its files, by kind.
        task: The name of the set's task.
        arguments: The set's arguments for `robosuite.make`.

    Raises:
        InputError: If a file is missing or damaged.
    """
    xml_gz = _read_file(index, paths, XML, _read_xml)
    state, snapshot = _read_file(index, paths, STATE, _read_state)
    meta = _read_file(index, paths, META, _read_meta)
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


def _read_file(index: int, paths: Mapping[str, Path], kind: str, reader: Callable[[Path], T]) -> T:
    """Read an episode's file of one kind. Any failure becomes an `InputError` that names the episode."""
    path = paths.get(kind)
    if path is None:
        neighbour = next(iter(paths.values()), "its other files")
        raise InputError(f"Episode {index} has no {kind} file beside {neighbour}. Copy the episode again.")
    if not path.is_file():
        raise InputError(f"Episode {index} has no {kind} file at {path}. Copy the episode again.")
    refuse_pointer(path)

    try:
        check_size(path.stat().st_size, kind)
        return reader(path)
    except Exception as error:  # Damage surfaces as almost any error in gzip, zip, NumPy and pickle.
        raise InputError(f"Episode {index}: cannot read {path}: {error}. Replace the file.") from error


def _read_xml(path: Path) -> bytes:
    """A model's XML, compressed in robotrial's own way whether its file is compressed or not."""
    is_plain = path.suffix.lower() == ".xml"
    open_file: Any = open if is_plain else gzip.open
    with open_file(path, "rb") as file:
        content = file.read(LIMITS_MB[XML] * BYTES_PER_MB + 1)  # One byte more shows that it is too large.
    check_size(len(content), XML)
    return checked_xml(content.decode("utf-8-sig"))


def checked_xml(xml: str) -> bytes:
    """A model's XML, compressed. Raises `SyntaxError` if it is not XML, and `ValueError` if it is not MuJoCo's."""
    if ElementTree.fromstring(xml).tag != "mujoco":
        raise ValueError("it is no MuJoCo model")
    return compress(xml)


def _read_state(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The start state, and the snapshot, which is empty unless robotrial wrote the file."""
    with zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
    check_size(unpacked_bytes, STATE)

    with np.load(path, allow_pickle=False) as arrays:
        states = np.atleast_2d(_find_states(arrays)).astype(np.float64)
        snapshot = {}
        for name in arrays:
            if name.startswith(SNAPSHOT_PREFIX):
                snapshot[name.removeprefix(SNAPSHOT_PREFIX)] = arrays[name]
        if snapshot and arrays["format_version"] > FORMAT_VERSION:
            raise ValueError("a newer robotrial wrote it")

    if states.ndim > 2 or not states.size or not np.isfinite(states[0]).all():
        raise ValueError("the state must be a row of finite numbers, or one such row per step")
    return states[0].copy(), snapshot


def _find_states(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """The array that has one of the usual names, or else the file's only array."""
    for name in _STATE_NAMES:
        if name in arrays:
            return arrays[name]

    names = list(arrays)
    if len(names) != 1:
        raise ValueError(f"it holds the arrays {names}, and one named states is wanted")
    return arrays[names[0]]


def _read_meta(path: Path) -> dict[str, Any]:
    """The ep_meta in a JSON file or a pickle, as JSON values."""
    if path.suffix.lower() == ".json":
        loaded = json.loads(read_text(path, LIMITS_MB[META]))
    else:
        loaded = load_data(path.read_bytes())
    if isinstance(loaded, str):  # Demonstrations keep it as text.
        loaded = json.loads(loaded)
    return checked_meta(plain_meta(loaded))


def checked_meta(meta: dict[str, Any]) -> dict[str, Any]:
    """An ep_meta with whole numbers as its ids. Raises `ValueError` if RoboCasa's keys are not as it writes them."""
    _refuse_misspelt_keys(meta)

    for key in ("layout_id", "style_id"):  # As 3.0 or "3", one layout would count as two.
        match = _WHOLE_NUMBER.fullmatch(str(meta.get(key)))
        if match:
            meta[key] = int(match[1])

    try:
        groups = describe_scene(meta)["groups"]
        hash(tuple(groups.values()))  # The results are grouped by these values.
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("its layout_id, style_id or object_cfgs are not as RoboCasa writes them") from error
    return meta


def _refuse_misspelt_keys(meta: Mapping[str, Any]) -> None:
    """Raise `ValueError` for a key such as layoutId, which differs from one of RoboCasa's only in its form."""
    known_letters = {_letters(key) for key in _META_KEYS}
    for key in meta:
        if key not in _META_KEYS and _letters(key) in known_letters:
            raise ValueError(f"RoboCasa would not read its key {key!r}, as it knows {', '.join(_META_KEYS)}")


def _letters(key: str) -> str:
    return "".join(filter(str.isalpha, key)).lower()
