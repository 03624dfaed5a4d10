"""The spellings of flags, and of the lists, sizes and JSON objects that they take."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from robotrial.helpers.errors import InputError

_SHORTEST_SIDE = 8
_LONGEST_SIDE = 4096


def flag(name: str) -> str:
    """The command-line flag of an option, as in `--num-envs` for `num_envs`."""
    return "--" + name.replace("_", "-")


def no_effect(name: str, reason: str) -> str:
    """The note on an option that is given where it does nothing, and that a released command may have there."""
    return f"{flag(name)} has no effect: {reason}. Leave it out."


def split_list(text: str) -> list[str]:
    """The items of a list that is separated by commas, semicolons or white space."""
    return re.findall(r"[^\s,;]+", text)


def split_tasks(text: str) -> list[str]:
    """The distinct items of a `--task`, which are separated by commas. A file's name may have spaces in it."""
    items = [item.strip() for item in text.split(",")]
    return list(dict.fromkeys(item for item in items if item))


def split_variations(text: str) -> list[tuple[str, str]]:
    """The axis and the level of each item of a `--vary`. Only a comma before another AXIS= ends a file's name."""
    pairs = []
    for item in re.split(r"[,;](?=[^,;=/]*=)", text.strip(" ,;")):
        axis, _, level = item.partition("=")
        pairs.append((axis.strip(), level.strip()))
    return [pair for pair in dict.fromkeys(pairs) if any(pair)]


def by_option_name(table: Mapping[str, Any]) -> dict[str, Any]:
    """A TOML table with each key spelled as the name of an option. A key may be written as a flag, in any case."""
    options = {key.lower().lstrip("-").replace("-", "_"): value for key, value in table.items()}
    if len(options) < len(table):
        raise InputError("An option is given in two spellings. Remove one.")
    return options


def parse_size(size: Any) -> tuple[int, int]:
    """An image's width and height, from 224x224, 224 or a pair of numbers."""
    found = re.fullmatch(r"\W*(\d{1,4})(?:[ x,*]+(\d{1,4}))?\W*", str(size).lower())
    if found:
        width = int(found[1])
        height = int(found[2] or found[1])
        if all(_SHORTEST_SIDE <= side <= _LONGEST_SIDE for side in (width, height)):
            return width, height
    raise InputError(
        f"The image size is {size!r}. "
        f"Write it as WIDTHxHEIGHT, each from {_SHORTEST_SIDE} to {_LONGEST_SIDE}, as in 224x224."
    )


def as_json_text(value: Any) -> Any:
    """A dict from Python or TOML as JSON text. Any other value is left for the check of its type."""
    if isinstance(value, Mapping):
        with suppress(TypeError, ValueError):
            return json.dumps(dict(value))
    return value


def parse_object(name: str, text: str, example: str) -> dict[str, Any]:
    """The value of the option `name`, which takes a JSON object such as `example`."""
    how = f"Write a JSON object, as in '{example}'."
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{flag(name)} is not JSON ({error}). {how}") from error
    if not isinstance(value, dict):
        raise InputError(f"{flag(name)} is {text[:50]!r}. {how}")
    return value
