"""Counting all that a run's summary holds, in one pass over its records."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from robotrial.core.divergence import Divergence
from robotrial.core.record import ERROR
from robotrial.results.averaging import (
    SUITE,
    TASK,
    AveragedTally,
    Stratum,
    average_of,
    averaged_bounds,
    listed_episodes,
)
from robotrial.results.causes import failure_cause, lost_before
from robotrial.results.funnel import merged_order
from robotrial.results.notes import Notes
from robotrial.results.skills import SkillTally
from robotrial.results.statistics import Mean, Rate, Tally
from robotrial.results.store import Header

_REWARD_KEYS = ("env_return", "env_max_reward")


class RunTally:
    """The running counts of a run. Records pass through one at a time, so a large run needs little memory."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._average = average_of(header.protocol)
        self._listed = listed_episodes(header.protocol)
        self.success = AveragedTally(self._average)
        self.collisions = Tally()
        self.by_seed = {seed: AveragedTally(self._average) for seed in sorted(header.args["policy_seed"])}
        self.skills = SkillTally()
        self.divergence = Divergence()
        self.remarks = Notes(header)
        self.partial_progress: list[float] = []
        self.steps = 0

        self.errors: Counter[str] = Counter()
        self._left_out: Counter[Stratum] = Counter()
        self.causes: Counter[str] = Counter()
        self.lost_before: Counter[str] = Counter()
        self.restarts: Counter[str] = Counter()
        self.n_restarted = 0
        self.doubted: Counter[bool] = Counter()  # By success.

        self._stages: dict[str, Tally] = defaultdict(Tally)
        self._stage_orders: set[tuple[str, ...]] = set()
        self._trusted: Counter[tuple[Stratum, bool | None]] = Counter()  # By task and success.
        self._groups: dict[str, dict[Any, AveragedTally]] = defaultdict(dict)
        self._rewards: dict[str, dict[int, list[float]]] = {key: defaultdict(list) for key in _REWARD_KEYS}

    def add(self, record: Mapping[str, Any]) -> None:
        """Count one ended trial."""
        self.remarks.add(record)
        earlier_attempts = record.get("earlier_attempts")
        if earlier_attempts:
            self.n_restarted += 1
            self.restarts.update(attempt["reason"] for attempt in earlier_attempts)

        if record.get("left_out"):
            self._left_out[Stratum.of(record["groups"])] += 1
        elif record["status"] == ERROR:
            self.errors[record["error"]] += 1
        else:
            self._add_outcome(record)
            self._add_measures(record)

    @property
    def n_left_out(self) -> int:
        """The number of trials whose variation has made the scene no fair test."""
        return self._left_out.total()

    def breakdown(self) -> dict[str, dict[str, Rate]]:
        """The success rate of each group of episodes, by the kind of group and then by its name."""
        breakdown = {}
        for kind, tallies in self._groups.items():
            names = sorted(tallies, key=_numbers_by_value)
            breakdown[kind] = {str(name): tallies[name].rate() for name in names}
        return breakdown

    def stages(self) -> dict[str, Rate]:
        """How often each stage was reached, among the trials whose task has it."""
        return {name: self._stages[name].rate() for name in merged_order(self._stage_orders)}

    def averaged_bounds(self) -> tuple[float, float] | None:
        """The average of several tasks if every trial without a trustworthy score had failed, and if each had won."""
        if len(self._listed) < 2:
            return None
        listed_trials = Counter({stratum: n * len(self.by_seed) for stratum, n in self._listed.items()})
        return averaged_bounds(self._average, listed_trials - self._left_out, self._trusted)

    def mean_reward(self, key: str) -> Mean | None:
        """The mean of `env_return` or `env_max_reward`, or `None` if no trial has a finite one."""
        by_scene = self._rewards[key]
        if not by_scene:
            return None
        return Mean.of(by_scene)

    def notes(self) -> list[str]:
        """All that a reader of the results should know."""
        header = self._header
        notes = list(dict.fromkeys([*header.notes, *self.remarks.of_trials(), *self.remarks.of_measurement()]))
        if self.doubted:
            notes.append(
                f"{self.doubted.total()} of the scores are in doubt. Those trials had a second chance, and their "
                "policy or world is not known to repeat, so the rate may be too high. The worst and best case allow "
                "for it."
            )

        n_scored = self.success.rate().n
        if n_scored and len(self._listed) > 1:
            unscored = len(self._listed) - len(self._groups[TASK])
            if unscored:
                notes.append(
                    f"No trial was scored in {unscored} of the {len(self._listed)} tasks. The rate lacks them."
                )

        is_unfinished = n_scored + self.errors.total() + self.n_left_out < header.num_trials
        if is_unfinished and header.decided:
            notes.append("The run stopped as soon as it was decided. That tends to overstate its gap to the baseline.")
        elif is_unfinished and n_scored:
            notes.append("The run is unfinished, and short trials finish first. Its rate is likely to be biased.")
        return notes

    def _add_outcome(self, record: Mapping[str, Any]) -> None:
        scene = record["episode_index"]
        success = record["success"]
        stratum = Stratum.of(record["groups"])
        self.success.add(stratum, scene, success)
        self.by_seed[record["policy_seed"]].add(stratum, scene, success)
        for kind, name in record["groups"].items():
            tallies = self._groups[kind]
            if name not in tallies:
                tallies[name] = AveragedTally(self._average if kind == SUITE else "episodes")
            tallies[name].add(stratum, scene, success)
        if record.get("in_doubt"):
            self.doubted[success] += 1
        else:
            self._trusted[stratum, success] += 1

        self._stage_orders.add(tuple(record["stages"]))
        for name, reached in record["stages"].items():
            self._stages[name].add(scene, reached)
        cause = failure_cause(record)
        if cause is not None:
            self.causes[cause] += 1
            self.lost_before[lost_before(record)] += 1

    def _add_measures(self, record: Mapping[str, Any]) -> None:
        scene = record["episode_index"]
        self.steps += record["episode_len"]
        self.skills.add(record)
        self.divergence.add(record)
        if "collision" in record:
            self.collisions.add(scene, record["collision"])
        if record.get("partial_progress") is not None:
            self.partial_progress.append(record["partial_progress"])
        for key in _REWARD_KEYS:
            reward = record.get(key)
            if reward is not None and math.isfinite(reward):
                self._rewards[key][scene].append(reward)


def _numbers_by_value(name: Any) -> tuple[int, str]:
    """The key that sorts the names of groups, so that layout 2 comes before layout 10."""
    if isinstance(name, int):
        return name, ""
    return 0, str(name)
