"""Saying in words what the robot was doing at a moment, from its gripper's commands and its task's stages."""

from collections.abc import Mapping
from typing import Any

from robotrial.comparison.moments.model import GRADUALLY, Sign
from robotrial.results.causes import mishaps_of

_WIDEST_MOMENT_S = 1.0
_WIDEST_SHARE_OF_TRIAL = 0.2
_WIDEST_MOMENT_STEPS = 6
"""A bracket of so many steps is one moment, however slow the world or short the trial."""
_GRIPPER_LEAD_S = 0.2
"""A moment this long before a gripper's command belongs to it: the hand is already in place."""
_GRIPPER_TRAVEL_S = 0.5
_THIRDS = ("in the first third of the trial", "in the middle third of the trial", "in the last third of the trial")
_SIGNS = {
    "drop": "anything falls",
    "topple": "anything topples",
    "collision": "the collision",
    "wrong object": "the wrong object is taken",
}
"""The words after "before" for each mishap."""


def events_of(record: Mapping[str, Any], replay: Mapping[str, Any]) -> tuple[tuple[int, str], ...]:
    """The step and the name of all that happened in a trial, from its record and that of its replay."""
    steps = record["episode_len"]
    events = [(step, _gripper_words(closes)) for step, closes in replay["gripper_steps"]]
    events += _stages_reached(replay)
    events += mishaps_of(record)
    return tuple(sorted(event for event in events if event[0] <= steps))


def phase_of(bracket: tuple[int, int], record: Mapping[str, Any], replay: Mapping[str, Any]) -> str:
    """The words that follow "decided" for a trial that was lost between these steps."""
    first, last = bracket
    step_s = record["step_dt_s"]
    widest = min(_WIDEST_MOMENT_S / step_s, _WIDEST_SHARE_OF_TRIAL * record["episode_len"])
    if last - first > max(widest, _WIDEST_MOMENT_STEPS):
        return GRADUALLY

    middle = (first + last) / 2
    for step, closes in sorted(replay["gripper_steps"], key=lambda change: abs(change[0] - middle)):
        if step - _GRIPPER_LEAD_S / step_s <= last and first <= step + _GRIPPER_TRAVEL_S / step_s:
            return f"while the {_gripper_words(closes)}"

    if replay["stage_steps"]:
        reached = [name for step, name in _stages_reached(replay) if step <= middle]
        if reached:
            return f"after the stage “{reached[-1]}”"
        first_stage = next(iter(replay["stage_steps"]))
        return f"before the stage “{_stage_words(first_stage)}”"

    third = int(len(_THIRDS) * middle / max(record["episode_len"], last))
    return _THIRDS[third]


def first_sign(bracket: tuple[int, int], record: Mapping[str, Any]) -> Sign:
    """The first event after the last step from which a trial was won, or else its end."""
    first, last = bracket
    signs = [(step, _SIGNS[name]) for step, name in mishaps_of(record) if step > first]
    step, words = min(signs, default=(record["episode_len"], "the trial ends"))
    lead_steps = max(0, step - (first + last) / 2)
    return Sign(words, step, lead_steps * record["step_dt_s"])


def _gripper_words(closes: bool) -> str:
    return "gripper closes" if closes else "gripper opens"


def _stage_words(name: str) -> str:
    return name.replace("_", " ")


def _stages_reached(replay: Mapping[str, Any]) -> list[tuple[int, str]]:
    """The step and the name of each stage that was reached, the earliest first."""
    stages = [(step, _stage_words(name)) for name, step in replay["stage_steps"].items() if step is not None]
    return sorted(stages, key=lambda stage: stage[0])
