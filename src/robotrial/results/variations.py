"""What the results of a run say about its variation."""

from collections.abc import Mapping
from typing import Any

from robotrial.core.protocol import VARIATIONS, task_protocols

_SHARE = "share"
_LONGEST_SYMBOL = 3
"""A longer unit is a word, and has a singular."""


def level_text(level: Any, unit: str = "") -> str:
    """A level with its unit, as in "0.05 m" or "1 step". A name and a share have none."""
    if not isinstance(level, int | float):
        return str(level)
    if unit == _SHARE:
        unit = ""
    if level == 1 and unit.isalpha() and len(unit) > _LONGEST_SYMBOL:
        unit = unit.removesuffix("s")
    return f"{level:.15g} {unit}".strip()


def describe_variation(protocol: Mapping[str, Any] | None) -> str | None:
    """The axes and levels of a run, as in "camera 0.05 m, blur 1 to 4 px". `None` if it is not varied."""
    of_tasks = [describe_axes(task.get(VARIATIONS, {})) for task in task_protocols(protocol or {})]
    distinct = list(dict.fromkeys(of_tasks))
    if not any(distinct):
        return None
    if len(distinct) == 1:
        return distinct[0]
    return f"by task: {'; '.join(words or 'none' for words in distinct)}"


def describe_axes(axes: Mapping[str, Mapping[str, Any]]) -> str:
    """The axes of one task's protocol, each with its level."""
    return ", ".join(f"{name} {_describe_level(axis['level'], axis['unit'])}" for name, axis in axes.items())


def describe_draws(variations: Mapping[str, Mapping[str, Any]]) -> str:
    """What a trial's record says was drawn, as in "camera (level 0.05, shift_m [0.03, 0, -0.04])"."""
    axes = []
    for name, drawn in variations.items():
        values = ", ".join(f"{key} {_rounded(value)}" for key, value in drawn.items())
        axes.append(f"{name} ({values})")
    return "; ".join(axes)


def _rounded(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_rounded, value))}]"
    if isinstance(value, dict):
        return ", ".join(f"{key} {_rounded(member)}" for key, member in value.items())
    return str(value)


def _describe_level(level: Any, unit: str) -> str:
    if isinstance(level, list):
        low, high = level
        return f"{level_text(low)} to {level_text(high, unit)}"
    return level_text(level, unit)
