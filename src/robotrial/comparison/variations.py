"""Comparing runs that differ in their variation. They play the same scenes, so they are paired."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from robotrial.comparison.model import Run
from robotrial.comparison.settings import POLICY_NAMES
from robotrial.core.protocol import VARIATIONS, task_protocols, without_variations
from robotrial.results.variations import describe_variation

_MOST_IN_VERDICT = 4
"""With more runs than these, only the notes under the table name each one's variation."""


def as_if_plain(runs: Sequence[Run]) -> list[Run]:
    """The runs under the protocols that they would have without `--vary`."""
    return [run if run.protocol is None else replace(run, protocol=without_variations(run.protocol)) for run in runs]


def addition_to_verdict(runs: Sequence[Run]) -> str:
    """A sentence that names the runs' variations, after a space. It is empty if no run is varied."""
    variations = {run.name: describe_variation(run.protocol) for run in runs}
    distinct = set(variations.values())
    if distinct == {None}:
        return ""
    if len(distinct) == 1:
        return f" Each is varied by {distinct.pop()}."
    if len(runs) > _MOST_IN_VERDICT:
        return " The runs differ in their variation."

    clauses = []
    for name, variation in variations.items():
        clauses.append(f"{name} is not varied" if variation is None else f"{name} is varied by {variation}")
    return f" {'; '.join(clauses)}."


def warnings(runs: Sequence[Run], differing_settings: Mapping[str, Any]) -> Iterator[str]:
    """The ways in which a variation could be taken for a difference between policies."""
    has_unlike_variations = len({describe_variation(run.protocol) for run in runs}) > 1
    if has_unlike_variations and any(name in differing_settings for name in POLICY_NAMES):
        yield "The runs differ in their policy and in their variation. Either may be the cause of a difference."

    versions: dict[str, set[int]] = {}
    for run in runs:
        for task in task_protocols(run.protocol or {}):
            for name, axis in task.get(VARIATIONS, {}).items():
                versions.setdefault(name, set()).add(axis["version"])
    for name, of_axis in versions.items():
        if len(of_axis) > 1:
            yield f"The runs have different versions of the axis {name}, so one level may not mean the same in all."
