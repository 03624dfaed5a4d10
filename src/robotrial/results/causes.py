"""Why a trial failed, in a few words."""

from collections.abc import Mapping
from typing import Any

INVALID_ACTION = "invalid action"


def failure_cause(record: Mapping[str, Any]) -> str | None:
    """The first cause that applies. `None` for a success, and for an error, which is no failure of the policy."""
    if record["success"] is None or record["success"]:
        return None
    if record.get("invalid_action") is not None:
        return INVALID_ACTION
    if record.get("collision") and not _dropped_first(record):
        return "knocked another block" if "pddl_goal" in record else "collided"
    if record.get("dropped"):
        return "dropped"
    if record.get("success_once"):
        return "lost the goal again"
    if (stage := next_stage(record.get("stages", {}))) != "success":
        return f"never {stage.replace('_', ' ')}"
    ran_out = record.get("timed_out") or (record.get("truncated") and not record.get("terminated"))
    return "timed out" if ran_out else "stopped short"


def next_stage(stages: dict[str, bool]) -> str:
    """The stage after the furthest one that a trial reached."""
    names = [*stages, "success"]
    return names[max((place + 1 for place, reached in enumerate(stages.values()) if reached), default=0)]


def _dropped_first(record: Mapping[str, Any]) -> bool:
    """A falling block that hits another is a drop."""
    drop, collision = record.get("drop_step"), record.get("collision_step")
    return drop is not None and collision is not None and drop <= collision
