"""The data classes of a comparison. In a pair of runs a and b, a difference is always b minus a.

Each episode starts from its own scene, so the names that count scenes count episodes.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from robotrial.comparison.runs import Row as Row
from robotrial.comparison.runs import Run as Run
from robotrial.comparison.serialization import as_json
from robotrial.results.statistics import Rate

Verdict = Literal["a_better", "b_better", "not_separated"]

PROGRESS = "partial_progress"
RETURN = "env_return"


@dataclass(frozen=True)
class Effect:
    """The difference between two runs on one measure."""

    n_scenes: int
    """The number of episodes that both have scored, on which they are paired. 0 if the test is unpaired."""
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
    """Paired: `mcnemar`, `sign_flip`, or `betting`, which is anytime-valid and has Bonferroni's correction.

    Unpaired: `boschloo`, `fisher`, `stratified` or `permutation`.
    """
    withheld: bool = False
    """Whether the verdict is `not_separated` because the trials without a trustworthy score could change it."""
    n_unpaired: tuple[int, int] | None = None
    """In an unpaired test, the number of scenes of run a and of run b."""

    @property
    def paired(self) -> bool:
        """Whether the runs are compared scene by scene."""
        return self.n_unpaired is None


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
    """Such a trial of run b. It has the same seed, unless no seed of both runs shows the change."""

    @property
    def n_missing_videos(self) -> int:
        """How many of its two trials have no video."""
        return [self.row_a.video_path, self.row_b.video_path].count(None)


@dataclass(frozen=True)
class Needed:
    """About how large a test must be to find a difference four times in five."""

    difference: float
    """The difference in success rate that the test is planned for."""
    episodes: int
    """The number of episodes of each run, with as many seeds as now."""
    seeds: int | None
    """The number of seeds, on the present episodes. `None` if no number of seeds would do."""
    seeds_at_least: bool
    """Whether `seeds` is only a lower bound, because a run has one seed."""
    trials: int | None = None
    """For an unpaired test, the number of trials of each run in those episodes."""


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
    """The runs in the order given. The first is the baseline. A scene has the index that it has in its first run."""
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
    group_titles: dict[str, dict[str, str]] = field(default_factory=dict)
    """What to show in place of a group's name, by kind of group and name. A goal's name is its PDDL."""

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def run(self, name: str) -> Run:
        """The run with this name. Raises `KeyError` if there is none."""
        by_name = {run.name: run for run in self.runs}
        return by_name[name]

    def title_of(self, kind: str, group: str) -> str:
        """What a group of the `breakdown` is called in tables and on pages."""
        return self.group_titles.get(kind, {}).get(group, group)

    @property
    def curve(self) -> list[Run]:
        """The runs with known training steps, by step. Empty unless there are two different steps."""
        with_steps = [run for run in self.runs if run.steps is not None]
        if len({run.steps for run in with_steps}) < 2:
            return []
        return sorted(with_steps, key=lambda run: run.steps or 0)

    @property
    def is_paired(self) -> bool:
        """Whether all runs are compared scene by scene."""
        return all(pair.success.paired for pair in self.pairs)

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
