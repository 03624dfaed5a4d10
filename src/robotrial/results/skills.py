"""Success by skill: of each command where a trial had commands, and else by what its demonstration does."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from robotrial.results.statistics import Rate, Tally

FILE_NAME = "skill_success.json"
FORMAT_VERSION = 1
ALL = "all"
_OF_COMMANDS = ("success", "success_ignore_collision")
_OF_TRIALS = ("success_at_end", "success_once", "success_at_end_ignore_collision", "success_once_ignore_collision")

Rows = dict[str, dict[str, Rate]]
"""By label, and then by the flag that is counted."""


@dataclass(frozen=True)
class Skills:
    kinds: Rows = field(default_factory=dict)
    """The attempts to pick, place, flip and rotate."""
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
    def __init__(self, flags: tuple[str, ...]) -> None:
        self._flags = flags
        self._tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))

    def add(self, label: str, scene: int, outcome: Mapping[str, Any]) -> None:
        for flag in self._flags:
            if flag in outcome:
                self._tallies[label][flag].add(scene, outcome[flag])

    def rows(self) -> Rows:
        rows = sorted(self._tallies.items())
        return {label: {flag: tally.rate() for flag, tally in row.items()} for label, row in rows}


class SkillTally:
    """Takes the records of the scored trials."""

    def __init__(self) -> None:
        self._kinds, self._commands = _Tallies(_OF_COMMANDS), _Tallies(_OF_COMMANDS)
        self._demonstrations, self._trials = _Tallies(_OF_TRIALS), _Tallies(_OF_TRIALS)

    def add(self, record: Mapping[str, Any]) -> None:
        scene, goals = record["episode_index"], record.get("sub_goals", ())
        self._trials.add(ALL, scene, record)
        if not goals and record.get("expert_skill"):
            self._demonstrations.add(record["expert_skill"], scene, record)
        for goal in goals:
            label = goal["skill"]
            self._kinds.add(label.split()[0], scene, goal)
            if "from_block" in goal:
                label += " (from block)" if goal["from_block"] else " (table)"
            self._commands.add(label, scene, goal)

    def skills(self) -> Skills:
        trials = self._trials.rows().get(ALL) or dict.fromkeys(_OF_TRIALS[:2], Tally().rate())
        return Skills(self._kinds.rows(), self._commands.rows(), self._demonstrations.rows(), trials)
