"""Why a trial failed, in a few words."""

from collections.abc import Mapping
from typing import Any

from robotrial.results.summary import next_stage


def failure_cause(record: Mapping[str, Any]) -> str | None:
    """The first cause that applies. `None` for a success, and for an error, which is no failure of the policy."""
    if record["success"] is None or record["success"]:
        return None
    if record.get("collision") and not _dropped_first(record):
        return "knocked another block" if "pddl_goal" in record else "collided"
    if record.get("dropped"):
        return "dropped"
    if record.get("success_once"):
        return "lost the goal again"
    if (stage := next_stage(record.get("stages", {}))) != "success":
        return f"never {stage.replace('_', ' ')}"
    return "timed out" if record.get("timed_out") else "stopped short"


def _dropped_first(record: Mapping[str, Any]) -> bool:
    """A falling block that hits another is a drop."""
    drop, collision = record.get("drop_step"), record.get("collision_step")
    return drop is not None and collision is not None and drop <= collision
