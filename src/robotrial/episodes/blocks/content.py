"""The inverse of `Episode.content`. Every value is checked, as users edit such files."""

from dataclasses import MISSING, fields, is_dataclass
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from robotrial.episodes.blocks import episode, setup
from robotrial.episodes.blocks.episode import Block, BlocksEpisode
from robotrial.episodes.blocks.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.errors import InputError, unknown

_LARGEST = 1e9
_KINDS = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}
_LENGTHS = {
    **dict.fromkeys(("position", "color", "table_top"), 3),
    **dict.fromkeys(("quaternion", "intrinsics"), 4),
    **dict.fromkeys(("joints", "stiffness", "damping", "effort_limit", "velocity_limit"), 7),
}
_LIMITS = {
    **dict.fromkeys(("block_friction", "table_friction"), episode.FRICTION_RANGE),
    **dict.fromkeys(("stiffness", "damping", "effort_limit", "velocity_limit"), (1e-6, _LARGEST)),
    "finger": (-np.pi, np.pi),  # A hand that presses on a block is pried open past 0.
    "finger_closed": (0, 1),
    "edge": episode.EDGE_RANGE,
    "joints": (-6.3, 6.3),
    "color": (0, 1),
    "index": (0, _LARGEST),
    "pd_mode": (COMPLIANT, STIFF),
}
_HINTS = {kind: get_type_hints(kind) for kind in (BlocksEpisode, TwoModeEpisode, Block, setup.Camera, setup.Gains)}


def episode_from(content: Any) -> BlocksEpisode:
    kind = TwoModeEpisode if isinstance(content, dict) and "pd_mode" in content else BlocksEpisode
    built = _build("episode", content, kind)
    names = [camera.name for camera in setup.CAMERAS]
    if [camera.name for camera in built.cameras] != names:
        raise InputError(f"cameras must be {' and '.join(names)}, in this order.")
    if len({block.name for block in built.blocks}) < len(built.blocks):
        raise InputError("Two blocks have the same name. Rename one.")
    return built


def _build(name: str, values: Any, kind: Any) -> Any:
    if not isinstance(values, dict):
        raise _wrong(name, values, "an object")
    known = [field for field in fields(kind) if field.compare]
    for key in sorted(values.keys() - {field.name for field in known}):
        raise unknown(f"key of {name}", key, [field.name for field in known])
    for field in known:
        if field.name not in values and field.default is MISSING:
            raise InputError(f"{name} has no {field.name}. Add it.")
    return kind(**{key: _convert(key, value, _HINTS[kind][key]) for key, value in values.items()})


def _convert(name: str, value: Any, hint: Any) -> Any:
    if NoneType in get_args(hint):
        return None if value is None else _convert(name, value, get_args(hint)[0])
    if is_dataclass(hint):
        return _build(name, value, hint)
    if get_origin(hint) is tuple:
        if not isinstance(value, list) or len(value) != _LENGTHS.get(name, len(value)):
            raise _wrong(name, value, f"a list of {_LENGTHS[name]} numbers" if name in _LENGTHS else "a list")
        items = tuple(_convert(name, item, get_args(hint)[0]) for item in value)
        if name == "quaternion" and abs(np.linalg.norm(items) - 1) > 0.05:
            raise _wrong(name, value, "a unit quaternion w, x, y, z")
        return items
    if type(value) is not hint and (type(value), hint) != (int, float):
        raise _wrong(name, value, _KINDS[hint])
    low, high = _LIMITS.get(name, (-_LARGEST, _LARGEST))
    if hint in (int, float) and not low <= round(value, 6) <= high:
        raise _wrong(name, value, f"between {low:g} and {high:g}")
    return hint(value)


def _wrong(name: str, value: Any, expected: str) -> InputError:
    return InputError(f"{name} is {repr(value)[:80]}. It must be {expected}.")
