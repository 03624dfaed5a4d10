"""The inverse of `Episode.content`."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType
from typing import Any, get_args, get_origin

import numpy as np

from robotrial.helpers.errors import InputError, unknown
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import episode
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.workcell import Camera, Gains

_LARGEST = 1e9
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_GAINS = ("stiffness", "damping", "effort_limit", "velocity_limit")
_LENGTHS = {
    **dict.fromkeys(("position", "color", "table_top"), 3),
    **dict.fromkeys(("quaternion", "intrinsics"), 4),
    **dict.fromkeys(("joints", *_GAINS), 7),
}
_LIMITS = {
    **dict.fromkeys(("block_friction", "table_friction"), episode.FRICTION_RANGE),
    **dict.fromkeys(_GAINS, (1e-6, _LARGEST)),
    **dict.fromkeys(("color", "finger_closed"), (0, 1)),
    "edge": episode.EDGE_RANGE,
    "joints": (-6.3, 6.3),
    "finger": (-np.pi, np.pi),  # A hand that presses on a block is pried open past 0.
    "index": (0, _LARGEST - 1),
    "pd_mode": (COMPLIANT, STIFF),
}


def episode_from(content: Any) -> BlocksEpisode:
    """Every value is checked, as users edit such files."""
    two_modes = isinstance(content, dict) and content.keys() & {"pd_mode", "other_gains"}
    built: BlocksEpisode = _object("episode", content, TwoModeEpisode if two_modes else BlocksEpisode)
    names = [camera.name for camera in workcell.CAMERAS]
    if [camera.name for camera in built.cameras] != names:
        raise InputError(f"cameras must be {' and '.join(names)}, in this order.")
    if len({block.name for block in built.blocks}) < len(built.blocks):
        raise InputError("Two blocks have the same name. Rename one.")
    return built


def from_content(content: Mapping[str, Any]) -> BlocksEpisode:
    """For what a run has stored. Unlike `episode_from` it checks nothing, as an export calls it for every trial."""
    kind = TwoModeEpisode if "other_gains" in content else BlocksEpisode
    values = _tupled(content)
    values["blocks"] = tuple(Block(**_tupled(block)) for block in content["blocks"])
    values["cameras"] = tuple(Camera(**_tupled(camera)) for camera in content["cameras"])
    values |= {name: Gains(**_tupled(content[name])) for name in ("gains", "other_gains") if name in content}
    return kind(**values)


def _tupled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def _object(name: str, values: Any, kind: Any) -> Any:
    if not isinstance(values, dict):
        raise _wrong(name, values, "an object")
    known = {field.name: field for field in fields(kind) if field.compare}
    if strange := values.keys() - known.keys():
        raise unknown(f"key of {name}", min(strange), known)
    if missing := [key for key, field in known.items() if key not in values and field.default is MISSING]:
        raise InputError(f"{name} has no {missing[0]}. Add it.")
    return kind(**{key: _value(key, value, known[key].type) for key, value in values.items()})


def _value(name: str, value: Any, hint: Any) -> Any:
    if NoneType in get_args(hint):
        return None if value is None else _value(name, value, get_args(hint)[0])
    if is_dataclass(hint):
        return _object(name, value, hint)
    if get_origin(hint) is tuple:
        if not isinstance(value, list) or len(value) != _LENGTHS.get(name, len(value)):
            raise _wrong(name, value, f"a list of {_LENGTHS[name]} numbers" if name in _LENGTHS else "a list")
        items = tuple(_value(name, item, get_args(hint)[0]) for item in value)
        if name == "quaternion" and abs(np.linalg.norm(items) - 1) > 0.05:
            raise _wrong(name, value, "a unit quaternion w, x, y, z")
        return items
    if type(value) is not hint and (type(value), hint) != (int, float):
        raise _wrong(name, value, _KINDS[hint])
    low, high = _LIMITS.get(name, (-_LARGEST, _LARGEST))
    if hint in (int, float) and not low <= round(value, 6) <= high:
        raise _wrong(name, value, f"between {low:g} and {high:g}")
    if name == "glyph" and not (len(value) == 1 and value.isascii() and value.isalnum()):
        raise _wrong(name, value, "one letter or digit, or null")
    return value.upper() if name == "glyph" else hint(value)


def _wrong(name: str, value: Any, expected: str) -> InputError:
    return InputError(f"{name} is {value!r:.80}. It must be {expected}.")
