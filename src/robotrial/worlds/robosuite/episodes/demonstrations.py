"""The starts of the demonstrations in an HDF5 file of robomimic, robosuite, RoboCasa or LIBERO."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.robosuite.arguments import CONTROL_HZ
from robotrial.worlds.robosuite.episodes import hdf5
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode
from robotrial.worlds.robosuite.episodes.meta import plain_meta
from robotrial.worlds.robosuite.episodes.reading import checked_meta, checked_xml
from robotrial.worlds.robosuite.episodes.source import SavedEpisodes

MAX_DEMONSTRATIONS = 100_000

_ADVICE = "Name a whole file of demonstrations, as robomimic, robosuite or LIBERO writes it."
_DEMO_NAME = re.compile(r"demo_([0-9]{1,9})")
_ROBOSUITE_TYPE = 1
"""robomimic's number for robosuite among its kinds of environment."""
_UNUSED_ARGUMENTS = re.compile(
    r"env_name|env_lang|seed|ignore_done|use_(camera|object)_obs|camera_(depths|segmentations)"
    r"|has_(offscreen_)?renderer|renderer(_config)?|render_(camera|gpu_device_id)"
)
"""Recorded arguments that are not robosuite's, or that say how the recording program ran and rendered."""

_Pixels = Annotated[int, msgspec.Meta(ge=1, le=8192)]


class _EnvArgs(msgspec.Struct):
    """robomimic's description of an environment."""

    env_name: str | None = None
    type: int = _ROBOSUITE_TYPE
    env_kwargs: dict[str, Any] = {}


class _ReadArguments(msgspec.Struct):
    """The recorded arguments that robotrial reads itself. robosuite checks the others."""

    control_freq: Annotated[float, msgspec.Meta(ge=1, le=500)] = CONTROL_HZ
    horizon: Annotated[int, msgspec.Meta(ge=1)] = 1
    camera_names: str | list[str] = []
    camera_widths: _Pixels | list[_Pixels] = []
    camera_heights: _Pixels | list[_Pixels] = []


@dataclass(frozen=True)
class Header:
    """What a file of demonstrations says about all of them."""

    task: str | None
    """The name of the environment's class."""
    arguments: dict[str, Any]
    """The arguments for `robosuite.make` with which they were recorded."""
    bddl_file: str | None
    """For a file of LIBERO's: the path of its task's definition, on the machine that wrote it."""


class Demonstrations(SavedEpisodes):
    """The first state of each demonstration in an HDF5 file. The group demo_7 is episode 7."""

    def __init__(self, path: Path, task: str | None, arguments: dict[str, Any], mask: str | None) -> None:
        """Find the file's demonstrations. Their models and states are read only when they are loaded.

        Args:
            path: The file.
            task: The task's name, for a file that does not say it.
            arguments: Arguments that override those with which the file was recorded.
            mask: The name of the list under /mask that chooses the demonstrations. `None` takes all.
        """
        header = read_header(path)
        with hdf5.opened(path, _ADVICE) as file:
            self._names = _demo_names(hdf5.group(file, "data"))
            if mask is not None:
                self._names = _masked(file, mask, self._names)

        self.name = path.stem
        self.indices = sorted(self._names)
        self._root = path.absolute()
        self.task = self._find_task(header, task)
        self.arguments = self._recorded_arguments(header) | arguments

    def load(self, index: int) -> SavedEpisode:
        """Read the start of this demonstration. Raises `InputError` if that is missing or damaged."""
        with hdf5.opened(self._root, _ADVICE) as file:
            demo = hdf5.group(hdf5.group(file, "data"), self._names[index])
            xml_gz = _read_model(demo)
            state = _read_start(demo)
            meta = _read_meta(demo)
            steps = len(hdf5.dataset(demo, "actions" if "actions" in demo else "states"))

        return SavedEpisode(
            index=index,
            prompt=str(meta.get("lang") or ""),
            expert_seconds=steps / self.arguments.get("control_freq", CONTROL_HZ),
            task=self.task,
            arguments=self.arguments,
            xml_gz=xml_gz,
            state=state,
            meta=meta,
        )

    def _find_task(self, header: Header, task: str | None) -> str | None:
        """The task that the file names, or else the user's `task`. Raises `InputError` if they differ."""
        if header.bddl_file is not None:
            raise InputError(f"{self._root} holds demonstrations of LIBERO, not of {task}. Leave out --task.")
        if task and header.task not in (None, task):
            raise InputError(f"{self._root} holds demonstrations of {header.task}, not of {task}. Change --task.")
        return task or header.task

    def _recorded_arguments(self, header: Header) -> dict[str, Any]:
        """Those of the file's arguments with which its episodes are made."""
        return header.arguments


def read_header(path: Path) -> Header:
    """Read the attributes of a file's group /data. Raises `InputError` if it is no file of demonstrations."""
    with hdf5.opened(path, _ADVICE) as file:
        data = hdf5.group(file, "data")
        env_args = _read_env_args(data)
        if env_args.type != _ROBOSUITE_TYPE:
            raise ValueError(f"its environment is of robomimic's type {env_args.type}, and not one of robosuite's")

        arguments = {}
        for name, value in env_args.env_kwargs.items():
            is_unset_camera = name.startswith("camera_") and not value  # As in a file without images.
            if not is_unset_camera and not _UNUSED_ARGUMENTS.fullmatch(name):
                arguments[name] = value
        msgspec.convert(arguments, _ReadArguments)

        # In LIBERO's own files only the attribute is up to date. The argument has names from before the release.
        recorded_bddl_file = arguments.pop("bddl_file_name", None)
        bddl_file = hdf5.text(data, "bddl_file_name") or msgspec.convert(recorded_bddl_file, str | None)
    return Header(env_args.env_name, arguments, bddl_file)


def _read_env_args(data: Any) -> _EnvArgs:
    """robomimic's `env_args`, or the same from `env` and `env_info`, which the collecting scripts write."""
    env_args = _read_object(data, "env_args")
    if not env_args:
        env_args = {"env_name": hdf5.text(data, "env"), "env_kwargs": _read_object(data, "env_info")}
    return msgspec.convert(env_args, _EnvArgs)


def _read_object(member: Any, name: str) -> dict[str, Any]:
    """The JSON object in an attribute. It is empty if there is no such attribute."""
    content = hdf5.text(member, name) or "{}"
    try:
        return plain_meta(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the attribute {name} of {member.name} is no JSON object ({error})") from error


def _demo_names(data: Any) -> dict[int, str]:
    """The name of each demonstration's group, by its number."""
    if not 0 < len(data) <= MAX_DEMONSTRATIONS:
        raise ValueError(f"it holds {len(data):,} demonstrations, and 1 to {MAX_DEMONSTRATIONS:,} can be read")

    names: dict[int, str] = {}
    for name in data:
        match = _DEMO_NAME.fullmatch(name)
        if match is None:
            raise ValueError(f"/data holds {name[:50]!r}, which is not named like demo_0")
        number = int(match[1])
        if number in names:
            raise ValueError(f"{names[number]} and {name} have the same number")
        names[number] = name
    return names


def _masked(file: Any, mask: str, names: dict[int, str]) -> dict[int, str]:
    """Those of the demonstrations' `names` that the file lists under /mask/`mask`."""
    if "mask" not in file:
        raise InputError(f"{file.filename} has no masks. Leave out --demo-mask.")
    masks = hdf5.group(file, "mask")
    if mask not in list(masks):
        raise unknown("mask", mask, list(masks))

    entries = hdf5.dataset(masks, mask)
    if entries.ndim != 1 or entries.dtype.kind not in "SO" or len(entries) > MAX_DEMONSTRATIONS:
        raise ValueError(f"{entries.name} is no list of up to {MAX_DEMONSTRATIONS:,} names")
    listed = {entry.decode() for entry in hdf5.first_rows(entries, len(entries))}
    missing = listed.difference(names.values())
    if missing:
        raise ValueError(f"{entries.name} lists {min(missing)[:50]!r}, which /data lacks")
    return {number: name for number, name in names.items() if name in listed}


def _read_model(demo: Any) -> bytes:
    xml = hdf5.text(demo, "model_file")
    if xml is None:
        raise ValueError(f"{demo.name} has no model_file, and its states alone do not say how the scene was built")
    try:
        return checked_xml(xml)
    except (ValueError, SyntaxError) as error:
        raise ValueError(f"the model_file of {demo.name} is damaged ({error})") from error


def _read_start(demo: Any) -> np.ndarray:
    states = hdf5.dataset(demo, "states")
    if states.ndim == 2 and states.dtype.kind == "f":
        start = hdf5.first_rows(states, 1)[0].astype(np.float64)
        if np.isfinite(start).all():
            return start
    raise ValueError(f"{states.name} must have a row of finite numbers for each step")


def _read_meta(demo: Any) -> dict[str, Any]:
    meta = _read_object(demo, "ep_meta")
    try:
        return checked_meta(meta)
    except ValueError as error:
        raise ValueError(f"the ep_meta of {demo.name} is damaged ({error})") from error
