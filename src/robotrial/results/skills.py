"""Success rates by skill.

A trial with commands counts once for each command. Any other counts for the skill that its demonstration shows.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from robotrial.results.statistics import Rate, Tally, rates_of

FILE_NAME = "skill_success.json"
FORMAT_VERSION = 1
ALL = "all"
_OF_COMMANDS = ("success", "success_ignore_collision")
_OF_TRIALS = ("success_at_end", "success_once", "success_at_end_ignore_collision", "success_once_ignore_collision")

Rows = dict[str, dict[str, Rate]]
"""Rates by the label of a skill, and then by the key of the record that is counted."""


@dataclass(frozen=True)
class Skills:
    """A run's success rates by skill."""

    kinds: Rows = field(default_factory=dict)
    """The attempts to pick, place, flip, rotate and push."""
    commands: Rows = field(default_factory=dict)
    """The same attempts, by direction and place."""
    demonstrations: Rows = field(default_factory=dict)
    """The trials without sub-goals, by the skill of their demonstration."""
    trials: dict[str, Rate] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, dict[str, Rate]]:
        """The success rates to show, by what they count."""
        tables = {
            "command": {label: row["success"] for label, row in self.commands.items()},
            "demonstrated skill": {label: row["success_at_end"] for label, row in self.demonstrations.items()},
        }
        return {name: rates for name, rates in tables.items() if rates}

    def to_json(self) -> dict[str, Any]:
        """The content of `skill_success.json`."""
        total = {ALL: _row("episodes", self.trials)}
        detailed = {label: _row("attempts", rates) for label, rates in self.commands.items()}
        for label, rates in self.demonstrations.items():  # A label such as `flip left` may count both.
            detailed[label] = detailed.get(label, {}) | _row("episodes", rates)
        aggregate = {label: _row("attempts", rates) for label, rates in self.kinds.items()}
        return {"format_version": FORMAT_VERSION, "aggregate": aggregate | total, "detailed": detailed | total}


def _row(unit: str, rates: Mapping[str, Rate]) -> dict[str, Any]:
    row: dict[str, Any] = {unit: max((rate.n for rate in rates.values()), default=0)}
    for name, rate in rates.items():
        row |= {name: rate.count, f"{name}_rate": rate.rate, f"{name}_ci95": rate.ci95}
    return row


class _Tallies:
    """For each label of a skill, a tally of each of the `flags`."""

    def __init__(self, flags: tuple[str, ...]) -> None:
        self._flags = flags
        self._tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))

    def add(self, label: str, scene: int, outcome: Mapping[str, Any]) -> None:
        for flag in self._flags:
            if flag in outcome:
                self._tallies[label][flag].add(scene, outcome[flag])

    def rows(self) -> Rows:
        return {label: rates_of(self._tallies[label]) for label in sorted(self._tallies)}


class SkillTally:
    """Counts successes by skill, from the records of the scored trials."""

    def __init__(self) -> None:
        self._kinds = _Tallies(_OF_COMMANDS)
        self._commands = _Tallies(_OF_COMMANDS)
        self._demonstrations = _Tallies(_OF_TRIALS)
        self._trials = _Tallies(_OF_TRIALS)

    def add(self, record: Mapping[str, Any]) -> None:
        """Count one scored trial, and each of its commands."""
        scene = record["episode_index"]
        sub_goals = record.get("sub_goals", ())
        self._trials.add(ALL, scene, record)
        if not sub_goals and record.get("expert_skill"):
            self._demonstrations.add(record["expert_skill"], scene, record)

        for sub_goal in sub_goals:
            label = sub_goal["skill"]
            verb = label.split()[0]
            self._kinds.add(verb, scene, sub_goal)
            if "from_block" in sub_goal:
                label += " (from block)" if sub_goal["from_block"] else " (table)"
            self._commands.add(label, scene, sub_goal)

    def skills(self) -> Skills:
        """The rates so far."""
        trials = self._trials.rows().get(ALL)
        if not trials:  # No trial has been scored.
            trials = dict.fromkeys(("success_at_end", "success_once"), Tally().rate())
        return Skills(self._kinds.rows(), self._commands.rows(), self._demonstrations.rows(), trials)
