"""What the results of a run say about its benchmark."""

from collections.abc import Mapping
from typing import Any

from robotrial.core.protocol import task_protocols

_AVERAGES = {
    "episodes": "all episodes pooled",
    "tasks": "the mean of the tasks",
    "suites": "the mean of the suites, each the mean of its tasks",
}


def describe_benchmark(protocol: Mapping[str, Any]) -> str | None:
    """The name, variant and version of each benchmark in a run, with the run's changes. `None` if it has none."""
    benchmark = protocol.get("benchmark")
    if benchmark is None:
        return None

    if benchmark["version"] is None:
        origins = [task["origin"] for task in task_protocols(protocol) if "origin" in task]
        text = "; ".join(dict.fromkeys(origins))
    else:
        text = versioned_name(benchmark["name"], benchmark["variant"], benchmark["version"])
    if benchmark["changes"]:
        text += f", changed: {'; '.join(benchmark['changes'])}"
    return text or None


def versioned_name(name: str, variant: str | None, version: int | None) -> str:
    """Words such as "libero@openpi, version 1"."""
    if variant is not None:
        name += f"@{variant}"
    return f"{name}, version {version}"


def describe_average(protocol: Mapping[str, Any]) -> str | None:
    """How the success rate of a run is averaged, in words. `None` unless it has several tasks."""
    if len(protocol["episodes"].get("by_task", ())) < 2:
        return None
    return _AVERAGES[protocol["benchmark"]["average"]]
