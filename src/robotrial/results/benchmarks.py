"""What the results of a run say about its benchmark."""

from collections.abc import Mapping
from typing import Any

_AVERAGES = {
    "episodes": "all episodes pooled",
    "tasks": "the mean of the tasks",
    "suites": "the mean of the suites, each the mean of its tasks",
}


def describe_benchmark(protocol: Mapping[str, Any]) -> str | None:
    """The name, variant and version of a run's benchmark, and the run's changes to it. `None` without a benchmark."""
    benchmark = protocol.get("benchmark")
    if benchmark is None or benchmark["version"] is None:
        return None
    name = benchmark["name"]
    if benchmark["variant"] is not None:
        name += f"@{benchmark['variant']}"

    text = f"{name}, version {benchmark['version']}"
    if benchmark["changes"]:
        text += f", changed: {'; '.join(benchmark['changes'])}"
    return text


def describe_average(protocol: Mapping[str, Any]) -> str | None:
    """How the success rate of a run is averaged, in words. `None` unless it has several tasks."""
    if len(protocol["episodes"].get("by_task", ())) < 2:
        return None
    return _AVERAGES[protocol["benchmark"]["average"]]
