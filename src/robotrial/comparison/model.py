"""The data classes of a comparison. In a pair of runs a and b, a difference is always b minus a.

Runs are paired by episode. Each episode starts from its own scene, so the names that count scenes count episodes.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from robotrial.comparison.serialization import as_json
from robotrial.results.statistics import Rate, Tally

Verdict = Literal["a_better", "b_better", "not_separated"]

PROGRESS = "partial_progress"
RETURN = "env_return"


@dataclass(frozen=True, slots=True)
class Row:
    """What a comparison needs to know about one ended trial."""

    episode_index: int
    policy_seed: int | None
    """`None` where a file made without robotrial does not give it."""
    success: bool | None
    """`None` if the trial ended in an error."""
    error: str | None = None
    partial_progress: float | None = None
    stages: dict[str, bool] = field(default_factory=dict)
    """Whether the trial reached each stage."""
    groups: dict[str, str] = field(default_factory=dict)
    """The episode's group of each kind, as in `{"object": "mug"}`."""
    prompt: str | None = None
    video_path: Path | None = None
    """An absolute path, or `None` if there is no such file."""
    trajectory_sha256: str | None = None
    episode_sha256: str | None = None
    env_return: float | None = None
    restarted: bool = False
    """Whether the trial took more than one attempt."""
    in_doubt: bool = False
    """Whether the trial had a second chance that may have changed its score."""
    broke_down: bool = False
    """Whether the trial failed by an invalid action."""

    @property
    def trusted_success(self) -> bool | None:
        """The trial's success, or `None` if it has no score or one that is in doubt."""
        if self.in_doubt:
            return None
        return self.success


@dataclass(frozen=True, repr=False)
class Run:
    """The trials of one run, made by robotrial or by another harness."""

    name: str
    """A name that is unique in the comparison."""
    folder: Path
    rows: tuple[Row, ...]
    """The trials that have ended."""
    episode_indices: tuple[int, ...]
    """The listed episodes, ended or not."""
    n_trials: int
    """The number of listed trials, ended or not."""
    protocol: dict[str, Any] | None = None
    """`None` for results made without robotrial."""
    labels: dict[str, str] = field(default_factory=dict)
    steps: int | None = None
    """The checkpoint's training steps."""
    decision: dict[str, Any] | None = None
    """What the anytime-valid test of --stop-when-decided found."""
    notes: tuple[str, ...] = ()
    """How the run's files were read where there was a choice, and what limits its result."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The run's options, and those that the policy asked for. Empty for results made without robotrial."""

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.success}>"

    @cached_property
    def scenes(self) -> dict[int, list[Row]]:
        """The scored trials by episode index. An episode without any is left out."""
        scored = defaultdict(list)
        for row in self.rows:
            if row.success is not None:
                scored[row.episode_index].append(row)
        return dict(scored)

    def means(self, value: Callable[[Row], float | None] = lambda row: row.success) -> dict[int, float]:
        """Average a value over the scored trials of each episode.

        Args:
            value: Gives a trial's value, or `None` to leave the trial out. The default is its success.

        Returns:
            The mean by episode index, for the episodes that have a value.
        """
        means = {}
        for index, rows in self.scenes.items():
            known = [number for number in map(value, rows) if number is not None]
            if known:
                means[index] = fmean(known)
        return means

    @cached_property
    def success(self) -> Rate:
        """The success rate of the scored trials."""
        tally = Tally()
        for index, rows in self.scenes.items():
            for row in rows:
                tally.add(index, bool(row.success))
        return tally.rate()

    @cached_property
    def n_seeds(self) -> int:
        """The largest number of scored trials that one episode has."""
        return max(map(len, self.scenes.values()), default=0)

    @property
    def n_errors(self) -> int:
        """The number of trials that ended in an error."""
        return len(self.rows) - self.success.n

    @property
    def n_unfinished(self) -> int:
        """The number of listed trials that have not ended."""
        return self.n_trials - len(self.rows)

    @property
    def n_restarted(self) -> int:
        """The number of trials that took more than one attempt."""
        return sum(1 for row in self.rows if row.restarted)

    @cached_property
    def n_in_doubt(self) -> int:
        """The number of trials whose score a second chance may have changed."""
        return sum(1 for row in self.rows if row.in_doubt)

    @property
    def n_untrusted(self) -> int:
        """The number of listed trials that have no score, or one that is in doubt."""
        return self.n_errors + self.n_unfinished + self.n_in_doubt

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The success rate if every trial without a trustworthy score had failed, and if each had succeeded."""
        outcomes = [row.trusted_success for row in self.rows]
        worst = outcomes.count(True) / self.n_trials
        best = 1 - outcomes.count(False) / self.n_trials
        return worst, best

    @property
    def assured_rate(self) -> float:
        """The share of the ended trials that are trustworthy successes. Runs are ranked by it."""
        successes = sum(1 for row in self.rows if row.trusted_success)
        return successes / len(self.rows)


@dataclass(frozen=True)
class Effect:
    """The difference between two runs on one measure, over the episodes that both have scored."""

    n_scenes: int
    """The number of those episodes."""
    mean_a: float
    mean_b: float
    difference: float
    ci95: tuple[float, float]
    """The 95% interval of the difference."""
    p_value: float
    """The p-value after Holm's correction. The verdict follows it, unless the verdict is `withheld`."""
    p_unadjusted: float
    verdict: Verdict
    test: str
    """`mcnemar`, `sign_flip`, or `betting`, which is anytime-valid and has Bonferroni's correction."""
    withheld: bool = False
    """Whether the verdict is `not_separated` because the trials without a trustworthy score could change it."""


@dataclass(frozen=True)
class Flip:
    """An episode that mostly succeeds in one run, and does not in the other."""

    episode_index: int
    prompt: str | None
    rate_a: float
    rate_b: float
    row_a: Row
    """A trial of run a that shows the change, with a video if one has."""
    row_b: Row
    """Such a trial of run b."""


@dataclass(frozen=True)
class Needed:
    """About how large a test must be to find a difference four times in five."""

    difference: float
    """The difference in success rate that the test is planned for."""
    episodes: int
    """The number of episodes, with as many seeds as now."""
    seeds: int | None
    """The number of seeds, on the present episodes. `None` if no number of seeds would do."""
    seeds_at_least: bool
    """Whether `seeds` is only a lower bound, because a run has one seed."""


@dataclass(frozen=True)
class Pair:
    """The comparison of two runs, named `a` and `b`."""

    a: str
    b: str
    success: Effect
    metrics: dict[str, Effect]
    """The effects on `partial_progress`, `env_return`, and then each stage."""
    breakdown: dict[str, dict[str, Effect]]
    """The effect on success for each object, goal, or whatever else the episodes are grouped by."""
    flipped: tuple[Flip, ...]
    bounds: tuple[float, float] | None
    """The lowest and highest difference that the trials without a trustworthy score allow. `None` if all have one."""
    needed: Needed | None
    """The size of a test that would settle the difference. Given only if the runs are not separated."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `robotrial.compare`: two or more runs, and the tests of each pair of them."""

    runs: tuple[Run, ...]
    """The runs in the order given. The first is the baseline."""
    pairs: tuple[Pair, ...]
    letters: dict[str, str]
    """The letters of each run, by its name. Runs that share a letter are not separated, and `a` holds the best."""
    breakdown: dict[str, dict[str, dict[str, Rate]]]
    """Success by kind of group, group and run name."""
    verdict: str
    """The conclusion in one sentence."""
    warnings: tuple[str, ...]
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each setting in which the runs differ, with its value by run name."""

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def run(self, name: str) -> Run:
        """The run with this name. Raises `KeyError` if there is none."""
        by_name = {run.name: run for run in self.runs}
        return by_name[name]

    @property
    def curve(self) -> list[Run]:
        """The runs with known training steps, by step. Empty unless there are two different steps."""
        with_steps = [run for run in self.runs if run.steps is not None]
        if len({run.steps for run in with_steps}) < 2:
            return []
        return sorted(with_steps, key=lambda run: run.steps or 0)

    @property
    def baseline_pairs(self) -> list[Pair]:
        """The pairs of the first run with each later one."""
        return [pair for pair in self.pairs if pair.a == self.runs[0].name]

    @property
    def regressions(self) -> list[str]:
        """The names of the runs that are significantly worse than the first."""
        return [pair.b for pair in self.baseline_pairs if pair.success.verdict == "a_better"]

    @property
    def undecided(self) -> list[str]:
        """The names of the runs whose verdict against the first is withheld."""
        return [pair.b for pair in self.baseline_pairs if pair.success.withheld]

    def to_json(self) -> dict[str, Any]:
        """The document that `robotrial compare --json` prints."""
        return as_json(self)
