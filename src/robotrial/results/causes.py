"""Why a trial failed, in a few words."""

from collections.abc import Mapping
from typing import Any

INVALID_ACTION = "invalid action"
LEFT_OUT = "left out"
MISHAPS = {
    "drop_step": "drop",
    "topple_step": "topple",
    "collision_step": "collision",
    "wrong_object_step": "wrong object",
}
"""The name of each thing that can go wrong at one step, by the key of a record that holds that step."""


def mishaps_of(record: Mapping[str, Any]) -> list[tuple[int, str]]:
    """The step and the name of each mishap of a trial."""
    return [(record[key], name) for key, name in MISHAPS.items() if record.get(key) is not None]


def failure_cause(record: Mapping[str, Any]) -> str | None:
    """The first cause of failure that applies to a trial's record.

    Returns `None` for a success, and for an error, which is no failure of the policy.
    """
    if record["success"] is None or record["success"]:
        return None
    if record.get("invalid_action") is not None:
        return INVALID_ACTION
    if record.get("collision") and not _fell_before(record, "collision_step"):
        return "knocked another block" if "pddl_goal" in record else "collided"
    if record.get("wrong_object") and not _fell_before(record, "wrong_object_step"):
        return "took the wrong object"
    if record.get("toppled") and record.get("topple_step") == _first_fall(record):
        return "toppled"
    if record.get("dropped"):
        return "dropped"
    if record.get("success_once"):
        return "lost the goal again"

    stage = lost_before(record)
    if stage != "success":
        return f"never {stage.replace('_', ' ')}"
    if record.get("goal_part_undone"):
        return "undid part of the goal"
    was_truncated = record.get("truncated") and not record.get("terminated")
    if record.get("timed_out") or was_truncated:
        return "timed out"
    return "stopped short"


def outcome_of(record: Mapping[str, Any]) -> str:
    """How a trial ended, in a few words: `success`, the cause of its failure, `left out` or `error`."""
    if record.get("left_out"):
        return LEFT_OUT
    if record["success"]:
        return "success"
    return failure_cause(record) or "error"


def lost_before(record: Mapping[str, Any]) -> str:
    """The stage that a failed trial did not get to, or `success` if it passed them all.

    A world whose stages can be reached in several orders names it itself, as `missed_stage`.
    """
    stages = record.get("stages", {})
    missed_stage = record.get("missed_stage")
    if isinstance(missed_stage, str) and missed_stage in stages:
        return missed_stage
    return next_stage(stages)


def next_stage(stages: dict[str, bool]) -> str:
    """The stage after the furthest one that a trial reached. After the last comes `success`."""
    following = "success"
    for name, reached in reversed(stages.items()):
        if reached:
            break
        following = name
    return following


def _first_fall(record: Mapping[str, Any]) -> int | None:
    """The first step at which anything was dropped or toppled."""
    steps = [record.get("drop_step"), record.get("topple_step")]
    return min((step for step in steps if step is not None), default=None)


def _fell_before(record: Mapping[str, Any], step_key: str) -> bool:
    """Whether a fall came before another event. If a falling object hits another, the fall is the cause."""
    fall_step = _first_fall(record)
    other_step = record.get(step_key)
    if fall_step is None or other_step is None:
        return False
    return fall_step <= other_step
