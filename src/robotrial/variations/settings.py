"""Reading `--vary`, and what it adds to a protocol."""

from collections.abc import Sequence
from typing import Any

from robotrial.config.text import split_variations
from robotrial.core.task import Task
from robotrial.core.variation import Axis, Setting, Span
from robotrial.helpers.errors import InputError
from robotrial.variations.registry import axes_of, find_axis

_SPAN_MARK = ".."


def read_settings(text: str | None, task: Task) -> tuple[Setting, ...]:
    """The settings that a `--vary` names, in the order in which they are applied. Those of level 0 are dropped.

    Raises:
        InputError: For an axis that the task lacks or that is named twice, and for a level that is out of range.
    """
    settings: dict[str, Setting] = {}
    for name, level_text in split_variations(text or ""):
        axis = find_axis(name, task)
        if axis.name in settings:
            raise InputError(f"--vary names {axis.name} twice. Give it one level, or sweep it with robotrial stress.")
        settings[axis.name] = Setting(name, _read_level(axis, level_text))

    if not settings:
        return ()
    built_in = [name for name in axes_of(task) if name in settings]
    in_order = [settings[name] for name in dict.fromkeys([*built_in, *sorted(settings)])]
    return tuple(setting for setting in in_order if setting.level != 0)


def protocol_of(settings: Sequence[Setting], task: Task, check_solvable: bool = True) -> dict[str, Any]:
    """The level, the unit and the version of each axis, by its name. A span is the list of its two ends."""
    protocol = {}
    for setting in settings:
        axis = find_axis(setting.axis, task)
        if isinstance(setting.level, Span):
            level = [setting.level.low, setting.level.high]
        else:
            level = axis.level_in_protocol(setting.level)
        protocol[axis.name] = {"level": level, "unit": axis.unit, "version": axis.version}
        if axis.affects == "physics" and not check_solvable:
            protocol[axis.name]["check_solvable"] = False
    return protocol


def _read_level(axis: Axis, text: str) -> Any:
    """One level, or a `Span` from a text such as 0.02..0.1."""
    if not text:
        raise InputError(f"--vary {axis.name} has no level. Write {axis.name}=LEVEL, with {axis.describe_levels()}.")

    low_text, mark, high_text = text.partition(_SPAN_MARK)
    if not mark or not low_text.strip().replace(".", "").isdigit():  # The path of a file may have two dots too.
        return axis.read_level(text)

    low = axis.read_level(low_text)
    high = axis.read_level(high_text)
    if not isinstance(high, int | float) or low > high:
        raise InputError(f"--vary {axis.name} is {text[:50]!r}. Write a range as LOW..HIGH, as in 0.02..0.1.")
    if low == high:
        return low
    return Span(low, high)
