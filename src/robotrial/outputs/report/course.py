"""The course of a trial, as its timeline shows it: when each condition of success held, and what happened."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from robotrial.core.protocol import task_protocols
from robotrial.outputs.report.goal_words import goal_part_in_words
from robotrial.results.causes import mishaps_of

_WHOLE_GOAL = "whole goal"
_CONDITION_NAMES = {
    "goal_blocks_settled_trace": "blocks at rest",
    "goal_gripper_open_trace": "gripper open",
    "goal_success_trace": _WHOLE_GOAL,
}
OTHER_CONDITIONS = [name for name in _CONDITION_NAMES.values() if name != _WHOLE_GOAL]
"""The names of the lanes that are conditions of success, but no part of the goal."""


class Lane(NamedTuple):
    """One condition of success."""

    name: str
    turns: list[int]
    """The steps after which it turned true and false, in turn."""


def lanes_of(record: Mapping[str, Any]) -> list[Lane]:
    """The parts of a trial's goal, and then its other conditions of success."""
    traces = [(goal_part_in_words(part["predicate"]), part["trace"]) for part in record.get("goal_progress", ())]
    traces += [(name, record[key]) for key, name in _CONDITION_NAMES.items() if key in record]
    return [Lane(name, _turning_steps(trace)) for name, trace in traces]


def events_of(record: Mapping[str, Any]) -> dict[str, int]:
    """The step of each event that happened in a trial, by its name."""
    return {name: step for step, name in each_fall_once(mishaps_of(record))}


def each_fall_once(events: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """These (step, name) pairs without the drop that a record also notes at the step of a topple."""
    return [(step, name) for step, name in events if name != "drop" or (step, "topple") not in events]


def trial_hz(record: Mapping[str, Any]) -> float | None:
    """The steps that a trial takes in a second, which are the frames of its video. `None` without a score."""
    step_s = record.get("step_dt_s")
    if not step_s:
        return None
    return round(1 / step_s, 6)


def shared_hz(protocols: Sequence[Mapping[str, Any] | None]) -> float | None:
    """The steps in a second of all tasks of these runs. `None` unless it is known and the same for all."""
    rates = set()
    for protocol in protocols:
        for task in task_protocols(protocol or {}):
            rates.add(task.get("scoring", {}).get("control_hz"))
    if len(rates) != 1:
        return None
    return rates.pop()


def _turning_steps(trace: Sequence[tuple[int, bool]]) -> list[int]:
    """The steps of a trace of (step, value) changes, from the first at which the value is true."""
    steps = [step for step, _ in trace]
    _, starts_true = trace[0]
    if starts_true:
        return steps
    return steps[1:]
