"""Rebuilding an episode from the JSON values that `Episode.content` gave for it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields, replace
from typing import Any

import msgspec
import numpy as np

from robotrial.helpers.errors import InputError, unknown
from robotrial.variations.colors import SURFACES
from robotrial.variations.textures import TEXTURES
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import (
    EDGE_RANGE,
    FRICTION_RANGE,
    UNIT_QUATERNION_TOLERANCE,
    Block,
    BlocksEpisode,
)
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.episodes.look import Look
from robotrial.worlds.blocks.episodes.shove import Push, Shove
from robotrial.worlds.blocks.workcell import ARM_JOINTS, PER_JOINT_GAINS, Camera, Gains

_GAINS_FIELDS = ("gains", "other_gains")
_LIST_FIELDS = {"blocks": Block, "cameras": Camera}
"""The class of the members of each field that is a list of objects."""
_MEMBER_CLASSES = {**_LIST_FIELDS, "pushes": Push}
"""The same, with the lists of nested objects."""
_VARIATION_FIELDS = {"added_mass": float, "friction_scale": float, "shove": Shove, "look": Look}
"""The type of each field that only `--vary` sets."""

_COLORS = ("color", "table_color", "floor_color", "wall_color")

_LARGEST = 1e9
_LENGTHS = {
    "position": 3,
    "quaternion": 4,
    **dict.fromkeys(_COLORS, 3),
    "light_gain": 3,
    "light_tilt": 2,
    "intrinsics": 4,
    "table_top": 3,
    "velocity": 2,
    "joints": ARM_JOINTS,
    **dict.fromkeys(PER_JOINT_GAINS, ARM_JOINTS),
}
"""The number of values in each field that is a vector."""
_LIMITS = {
    "index": (0, _LARGEST - 1),
    "edge": EDGE_RANGE,
    **dict.fromkeys(_COLORS, (0, 1)),
    "color_share": (0, 1),
    "light_gain": (0, _LARGEST),
    "block_friction": FRICTION_RANGE,
    "table_friction": FRICTION_RANGE,
    "added_mass": (0, 100),
    "friction_scale": (0, 1),
    "velocity": (-10, 10),
    "latest_step": (1, _LARGEST - 1),
    "joints": (-6.3, 6.3),
    "finger": (-np.pi, np.pi),  # A hand that presses on a block is pried open past 0.
    "finger_closed": (0, 1),
    "pd_mode": (COMPLIANT, STIFF),
    **dict.fromkeys(PER_JOINT_GAINS, (1e-6, _LARGEST)),
}
"""The range of each field's numbers. Those of other fields may be as large as `_LARGEST`, with either sign."""
_TYPE_WORDS = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "array": "a list",
    "object": "an object",
}
"""What our messages call each of msgspec's types."""


def episode_from(content: Any) -> BlocksEpisode:
    """Build an episode from a file that a user may have edited, and check every value.

    Raises:
        InputError: Names the key that is wrong, and says what it must be.
    """
    episode_class: type[BlocksEpisode] = BlocksEpisode
    if isinstance(content, dict) and ("pd_mode" in content or "other_gains" in content):
        episode_class = TwoModeEpisode

    _check_structure("episode", content, episode_class)
    try:
        episode = msgspec.convert(content, episode_class)
    except msgspec.ValidationError as error:
        raise _explain(error, content) from error
    except UnicodeEncodeError as error:  # msgspec fails on misplaced text that is not valid Unicode.
        raise InputError(f"{error.object!r:.80} stands where no text belongs. Correct it.") from error
    _check_values("episode", content)

    camera_names = [camera.name for camera in workcell.CAMERAS]
    if [camera.name for camera in episode.cameras] != camera_names:
        raise InputError(f"cameras must be {' and '.join(camera_names)}, in this order.")

    block_names = {block.name for block in episode.blocks}
    if len(block_names) < len(episode.blocks):
        raise InputError("Two blocks have the same name. Rename one.")
    if episode.shove is not None:
        _check_pushed_blocks(episode.shove, block_names)

    return replace(episode, blocks=tuple(map(_with_capital_glyph, episode.blocks)))


def from_content(content: Mapping[str, Any]) -> BlocksEpisode:
    """Build an episode from what a run has stored, with every number as it was.

    Unlike `episode_from` it checks nothing, as an export calls it for every trial. Nor does it use msgspec, which
    would turn a stored 1 into 1.0 and so change the episode's digest.
    """
    values = _with_tuples(content)
    for name, member_class in _LIST_FIELDS.items():
        values[name] = tuple(member_class(**_with_tuples(member)) for member in content[name])
    for name in _GAINS_FIELDS:
        if name in content:
            values[name] = Gains(**_with_tuples(content[name]))
    if "shove" in content:
        values["shove"] = _stored_shove(content["shove"])
    if "look" in content:
        values["look"] = Look(**_with_tuples(content["look"]))

    if "other_gains" in content:
        return TwoModeEpisode(**values)
    return BlocksEpisode(**values)


def variation_fields(values: Mapping[str, Any], block_names: Collection[str]) -> dict[str, Any]:
    """The episode's `added_mass`, `friction_scale`, `shove` and `look`, as far as these JSON values have them.

    Raises:
        InputError: As `episode_from` does.
    """
    given = {name: values[name] for name in _VARIATION_FIELDS if values.get(name) is not None}
    if "shove" in given:
        _check_structure("shove", given["shove"], Shove)
    if "look" in given:
        _check_structure("look", given["look"], Look)
    converted: dict[str, Any] = {name: msgspec.convert(value, _VARIATION_FIELDS[name]) for name, value in given.items()}
    _check_values("episode", given)
    if "shove" in converted:
        _check_pushed_blocks(converted["shove"], block_names)
    return converted


def _stored_shove(values: Mapping[str, Any]) -> Shove:
    pushes = tuple(Push(**_with_tuples(push)) for push in values["pushes"])
    return Shove(pushes, values["latest_step"])


def _check_pushed_blocks(shove: Shove, block_names: Collection[str]) -> None:
    if not shove.pushes:
        raise InputError("The shove has no pushes. Add one, or remove the shove.")
    for push in shove.pushes:
        if push.block not in block_names:
            raise unknown("block", push.block, block_names)


def _with_tuples(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def _with_capital_glyph(block: Block) -> Block:
    if block.glyph is None:
        return block
    return replace(block, glyph=block.glyph.upper())


def _check_structure(name: str, values: Any, record_class: type) -> None:
    """Refuse unknown and missing keys, and vectors of the wrong length, also in nested objects.

    msgspec would pass over a misspelt key in silence, and the fields' types do not give their lengths.
    """
    if not isinstance(values, dict):
        raise _must_be(name, values, "an object")

    known = {field.name: field for field in fields(record_class) if field.compare}
    unknown_keys = values.keys() - known.keys()
    if unknown_keys:
        raise unknown(f"key of {name}", min(unknown_keys), known)
    for key, field in known.items():
        if key not in values and field.default is MISSING:
            raise InputError(f"{name} has no {key}. Add it.")

    for key, value in values.items():
        if key in _LENGTHS:
            _check_length(key, value)
        elif key in _GAINS_FIELDS:
            _check_structure(key, value, Gains)
        elif key == "shove" and value is not None:
            _check_structure(key, value, Shove)
        elif key == "look":
            _check_structure(key, value, Look)
        elif key in _MEMBER_CLASSES and isinstance(value, list | tuple):
            for member in value:
                _check_structure(key, member, _MEMBER_CLASSES[key])


def _check_length(name: str, vector: Any) -> None:
    if not isinstance(vector, list) or len(vector) != _LENGTHS[name]:
        raise _must_be(name, vector, f"a list of {_LENGTHS[name]} numbers")


def _check_values(name: str, value: Any) -> None:
    """Refuse values that have the right type but make no sense. A list's members go by the list's name."""
    if isinstance(value, dict):
        for key, member in value.items():
            _check_values(key, member)
    elif isinstance(value, list | tuple):
        for member in value:
            _check_values(name, member)
        if name == "quaternion" and abs(np.linalg.norm(value) - 1) > UNIT_QUATERNION_TOLERANCE:
            raise _must_be(name, value, "a unit quaternion w, x, y, z")
        if name == "textures" and len(value) > len(SURFACES):
            raise _must_be(name, value, f"a list of at most {len(SURFACES)} names")
    elif isinstance(value, int | float):
        low, high = _limits_of(name)
        if not low <= round(value, 6) <= high:  # As a float32, 0.2 is over 0.2.
            raise _out_of_range(name, value)
    elif name == "glyph" and value is not None and not re.fullmatch("[A-Za-z0-9]", value):
        raise _must_be(name, value, "one letter or digit, or null")
    elif name == "textures" and value not in TEXTURES:
        raise unknown("texture", value, TEXTURES)
    elif name == "preset" and value not in workcell.PRESETS:
        raise unknown("scene id", value, workcell.PRESETS)


def _explain(error: msgspec.ValidationError, content: dict[str, Any]) -> InputError:
    """Reword an error such as "Expected `float`, got `str` - at `$.blocks[0].position[2]`", with the value in it."""
    complaint, _, path = str(error).partition(" - at ")

    name = "episode"
    value: Any = content
    for key, position in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        if key:
            name = key
            value = value[key]
        else:
            value = value[int(position)]

    if "out of range" in complaint:  # A whole number is too large for a float.
        return _out_of_range(name, value)
    for type_name, words in _TYPE_WORDS.items():
        if complaint.startswith(f"Expected `{type_name}"):
            return _must_be(name, value, words)
    return InputError(f"{error}.")


def _limits_of(name: str) -> tuple[float, float]:
    return _LIMITS.get(name, (-_LARGEST, _LARGEST))


def _out_of_range(name: str, value: Any) -> InputError:
    low, high = _limits_of(name)
    return _must_be(name, value, f"between {low:g} and {high:g}")


def _must_be(name: str, value: Any, expected: str) -> InputError:
    return InputError(f"{name} is {value!r:.80}. It must be {expected}.")
