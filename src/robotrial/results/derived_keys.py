"""The keys of ToyBlocks' records that follow from a stored record, and so are added when it is read."""

import math
from collections.abc import Mapping
from typing import Any

from robotrial.core.levels import ORACLE_SUCCESS_STEPS


def failure_flags(record: Mapping[str, Any]) -> dict[str, bool | None]:
    """`fail_once` and `fail_at_end`, if the task reports `fail`. Each is `None` where it has said nothing."""
    if "stats/fail/max" not in record:
        return {}
    return {"fail_once": _as_flag(record["stats/fail/max"]), "fail_at_end": _as_flag(record["stats/fail/final"])}


def oracle_backstop(record: Mapping[str, Any], ends_at_goal: bool) -> dict[str, bool]:
    """`oracle_success_backstop`: whether a goal that kept holding ended a trial before its oracle said `done`."""
    if "oracle_done" not in record or not record.get("goal_success_trace"):
        return {}
    since_step, holds = record["goal_success_trace"][-1]
    streak = record["episode_len"] - since_step + 1
    has_held_long = bool(holds) and streak >= ORACLE_SUCCESS_STEPS
    return {"oracle_success_backstop": ends_at_goal and has_held_long and not record["oracle_done"]}


def commands_ratio(record: Mapping[str, Any]) -> float | None:
    """A learned high level's commands over the demonstration's, both with `done`, in a trial that reached the goal."""
    is_comparable = "hl_done" in record and record.get("sub_goals") and record.get("expert_commands")
    if not (is_comparable and record["success_once"]):
        return None
    return record["hl_calls"] / (record["expert_commands"] + 1)


def _as_flag(value: float | None) -> bool | None:
    if value is None or math.isnan(value):
        return None
    return value > 0
