"""What a comparison holds. A difference is always b minus a."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from robotrial.results.statistics import Rate, Tally

Verdict = Literal["a_better", "b_better", "not_separated"]
PROGRESS = "partial_progress"
RETURN = "env_return"


@dataclass(frozen=True, slots=True)
class Row:
    """One ended trial."""

    episode_index: int
    policy_seed: int | None
    """`None` where a file made without robotrial does not say."""
    success: bool | None
    """`None` for an error."""
    error: str | None = None
    partial_progress: float | None = None
    stages: dict[str, bool] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    prompt: str | None = None
    video_path: Path | None = None
    """Absolute, and only if the file exists."""
    trajectory_sha256: str | None = None
    episode_sha256: str | None = None
    env_return: float | None = None
    restarted: bool = False
    in_doubt: bool = False
    """Whether it had a second chance that may have changed its score."""
    broke_down: bool = False
    """Whether it failed by an invalid action."""

    @property
    def trusted_success(self) -> bool | None:
        """Its success, or `None` if it has no score or one that is in doubt."""
        return None if self.in_doubt else self.success


@dataclass(frozen=True, repr=False)
class Run:
    name: str
    """Unique in its comparison."""
    folder: Path
    rows: tuple[Row, ...]
    episode_indices: tuple[int, ...]
    """The listed episodes, ended or not."""
    n_trials: int
    """The listed trials, ended or not."""
    protocol: dict[str, Any] | None = None
    """`None` for results made without robotrial."""
    labels: dict[str, str] = field(default_factory=dict)
    steps: int | None = None
    """The checkpoint's training steps."""
    decision: dict[str, Any] | None = None
    """What the anytime-valid test of --stop-when-decided found."""
    notes: tuple[str, ...] = ()
    """How its files were read where there was a choice, and what limits its result."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Its options, and those that the policy asked for. Empty for results made without robotrial."""

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.success}>"

    @cached_property
    def scenes(self) -> dict[int, list[Row]]:
        """The scored trials of each episode that has one."""
        scenes = defaultdict(list)
        for row in self.rows:
            if row.success is not None:
                scenes[row.episode_index].append(row)
        return dict(scenes)

    def means(self, value: Callable[[Row], float | None] = lambda row: row.success) -> dict[int, float]:
        """Each scene's success, or another value, averaged over its seeds."""
        known = {index: [v for v in map(value, rows) if v is not None] for index, rows in self.scenes.items()}
        return {index: fmean(values) for index, values in known.items() if values}

    @cached_property
    def success(self) -> Rate:
        tally = Tally()
        for index, rows in self.scenes.items():
            for row in rows:
                tally.add(index, bool(row.success))
        return tally.rate()

    @cached_property
    def n_seeds(self) -> int:
        """The most scored trials that one scene has."""
        return max(map(len, self.scenes.values()), default=0)

    @property
    def n_errors(self) -> int:
        return len(self.rows) - self.success.n

    @property
    def n_unfinished(self) -> int:
        return self.n_trials - len(self.rows)

    @property
    def n_restarted(self) -> int:
        return sum(row.restarted for row in self.rows)

    @cached_property
    def n_in_doubt(self) -> int:
        return sum(row.in_doubt for row in self.rows)

    @property
    def n_untrusted(self) -> int:
        """The listed trials that have no score, or one that is in doubt."""
        return self.n_errors + self.n_unfinished + self.n_in_doubt

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The success rate if every trial without a trustworthy score had failed, and if each had succeeded."""
        outcomes = [row.trusted_success for row in self.rows]
        return outcomes.count(True) / self.n_trials, 1 - outcomes.count(False) / self.n_trials

    @property
    def assured_rate(self) -> float:
        """The share of its ended trials that are trustworthy successes. Runs are ranked by it."""
        return sum(bool(row.trusted_success) for row in self.rows) / len(self.rows)


@dataclass(frozen=True)
class Effect:
    """Two runs on one measure, over the scenes that both have scored."""

    n_scenes: int
    mean_a: float
    mean_b: float
    difference: float
    ci95: tuple[float, float]
    p_value: float
    """After Holm's correction. The verdict follows it, unless it is `withheld`."""
    p_unadjusted: float
    verdict: Verdict
    test: str
    """`mcnemar`, `sign_flip`, or `betting`, which is anytime-valid and has Bonferroni's correction."""
    withheld: bool = False
    """Whether the verdict is `not_separated` because the trials without a trustworthy score could change it."""


@dataclass(frozen=True)
class Flip:
    """A scene that mostly succeeds in one run, and does not in the other."""

    episode_index: int
    prompt: str | None
    rate_a: float
    rate_b: float
    row_a: Row
    row_b: Row
    """A trial of each run that shows the change, with a video if one has."""


@dataclass(frozen=True)
class Needed:
    """About how large a test must be to find a difference four times in five."""

    difference: float
    episodes: int
    """With as many seeds as now."""
    seeds: int | None
    """On the present episodes. `None` if no number of seeds would do."""
    seeds_at_least: bool
    """With one seed, `seeds` is a lower bound."""


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    success: Effect
    metrics: dict[str, Effect]
    """`partial_progress`, `env_return`, then each stage."""
    breakdown: dict[str, dict[str, Effect]]
    """Success for each object, goal, or whatever else the episodes are grouped by."""
    flipped: tuple[Flip, ...]
    bounds: tuple[float, float] | None
    """The lowest and highest difference that the trials without a trustworthy score allow. `None` if all have one."""
    needed: Needed | None
    """Only if the runs are not separated."""


@dataclass(frozen=True, repr=False)
class Comparison:
    runs: tuple[Run, ...]
    """In the order given. The first is the baseline."""
    pairs: tuple[Pair, ...]
    letters: dict[str, str]
    """By run name. Runs that share a letter are not separated, and `a` holds the best."""
    breakdown: dict[str, dict[str, dict[str, Rate]]]
    """Success by kind of group, group and run name."""
    verdict: str
    """One sentence."""
    warnings: tuple[str, ...]
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each setting in which the runs differ, with its value by run name."""

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def run(self, name: str) -> Run:
        return {run.name: run for run in self.runs}[name]

    @property
    def curve(self) -> list[Run]:
        """The runs with known training steps, by step. Empty unless there are two different steps."""
        known = [run for run in self.runs if run.steps is not None]
        return sorted(known, key=lambda run: run.steps or 0) if len({run.steps for run in known}) > 1 else []

    @property
    def regressions(self) -> list[str]:
        """The runs that are significantly worse than the first."""
        return [pair.b for pair in self.pairs if pair.a == self.runs[0].name and pair.success.verdict == "a_better"]

    @property
    def undecided(self) -> list[str]:
        """The runs whose verdict against the first is withheld."""
        return [pair.b for pair in self.pairs if pair.a == self.runs[0].name and pair.success.withheld]

    def to_json(self) -> dict[str, Any]:
        """What `robotrial compare --json` prints."""
        from robotrial.outputs.comparison.documents import as_json  # It imports this module.

        return as_json(self)
