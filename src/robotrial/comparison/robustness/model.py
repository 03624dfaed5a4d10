"""The data classes of a stress test. A difference is always the varied success rate minus the plain one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from robotrial.comparison.model import Effect, Verdict
from robotrial.comparison.regions.model import Search
from robotrial.results.statistics import Rate

Level = float | int | str
"""A number in the axis's unit, or the name of a level that has no size, such as an empty prompt."""

AxisVerdict = Literal["fragile", "undecided", "no_loss_shown", "not_reached"]
"""What the levels of an axis show, in the order of the ranking.

- `fragile`: a level loses successes, after the correction for the number of tests.
- `undecided`: errors could change the verdict, or there were too few plain successes to show any loss.
- `no_loss_shown`: no level has a significant loss. Their intervals say how large one could still be.
- `not_reached`: the axis changed nothing that the policy receives. That says nothing about its robustness.
"""

RANKED_BY = "the share of the plain successes that is lost, averaged over the axis's listed levels"


@dataclass(frozen=True)
class LevelResult:
    """One level of one axis, against the plain run on the scenes that are left out of neither."""

    level: Level
    folder: Path
    """The folder of its run."""
    success: Rate
    """The success rate of its run."""
    effect: Effect | None
    """Run a is the plain one. `ci95` and `p_value` are corrected. `None` if no scene has a score in both runs."""
    retained: float | None
    """The varied success rate as a share of the plain one. `None` if the plain run solves none of the scenes."""
    n_left_out: int
    """The number of scenes that are left out, as the variation makes them no fair test."""
    n_untrusted: int
    """The number of trials that ended in an error, are unfinished, or have a score that is in doubt."""
    reached: bool
    """Whether the variation changed what the policy receives or meets, in any trial."""
    is_added: bool
    """Whether the level was added to narrow down the breaking point."""

    @property
    def loses(self) -> bool:
        """Whether the level has a significant loss that no error could undo."""
        return self.effect is not None and self.effect.verdict == "a_better"


@dataclass(frozen=True)
class Example:
    """A trial that succeeds in the plain run and fails at one level. Both runs have it under these two numbers."""

    level: Level
    folder: Path
    """The folder of the level's run."""
    episode_index: int
    policy_seed: int


@dataclass(frozen=True)
class AxisResult:
    """What one axis does to one policy."""

    name: str
    unit: str
    levels: tuple[LevelResult, ...]
    """The levels that were played. Numbers are in rising order."""
    verdict: AxisVerdict
    breaking_point: float | None
    """The level at which half of the plain successes are lost, net. `None` if none is shown, or levels are names."""
    breaking_point_ci95: tuple[float, float | None] | None
    """Its 95% interval, also without a breaking point. An upper end of `None` is open. `None` if levels are names."""
    broken_by: tuple[Level, ...]
    """The levels with a significant loss of at least half. Where levels are names, this stands for a breaking point."""
    mean_loss: float | None
    """What the axes are ranked by: see `RANKED_BY`. `None` without plain successes."""
    example: Example | None
    """A trial that shows the loss. `None` if the axis is not fragile and has no breaking point."""
    summary: str
    """The finding in a few words, without the axis's name, as in "breaks at 0.04 m (0.03 to 0.05)"."""

    @property
    def is_fragile(self) -> bool:
        """Whether any level has a significant loss."""
        return self.verdict == "fragile"

    @property
    def has_named_levels(self) -> bool:
        """Whether its levels are names, which have no order and no curve."""
        return any(isinstance(result.level, str) for result in self.levels)


@dataclass(frozen=True)
class PolicyResult:
    """The plain run of one policy, and what each axis does to it."""

    name: str
    plain_folder: Path
    plain: Rate
    axes: tuple[AxisResult, ...]
    """By verdict, and then by `mean_loss`: the worst comes first."""
    search: Search | None = None
    """What `--search` has found."""

    def axis(self, name: str) -> AxisResult:
        """The axis with this name. Raises `KeyError` if there is none."""
        by_name = {axis.name: axis for axis in self.axes}
        return by_name[name]


@dataclass(frozen=True)
class AxisComparison:
    """Which of two policies, a and b, is more robust on one axis. Each is held against its own plain rate."""

    axis: str
    retained_a: float | None
    """The share of its plain successes that policy a keeps, averaged over the levels. `None` if there are none."""
    retained_b: float | None
    ci95: tuple[float, float] | None
    """The interval of `retained_b` minus `retained_a`, corrected for the number of axes."""
    p_value: float
    """After Holm's correction for the number of axes."""
    verdict: Verdict
    withheld: bool
    """Whether the verdict is `not_separated` because the trials without a trustworthy score could change it."""
    summary: str
    """The finding in a few words, without the axis's name, as in "new is more robust: it keeps 80%, against 45%"."""


@dataclass(frozen=True, repr=False)
class StressResult:
    """The result of `robotrial.stress`."""

    folder: Path
    policies: tuple[PolicyResult, ...]
    """One policy, or the two that are compared: a and then b."""
    comparison: tuple[AxisComparison, ...]
    """An entry for each axis, in the order of the first policy's ranking. Empty with one policy."""
    n_tests: int
    """The number of tests that each policy's p-values and intervals are corrected for."""
    n_trials: int
    """The number of trials of all its runs."""
    n_errors: int
    """How many of those ended in an error, or were left unfinished as the policy kept raising."""
    background: str | None
    """The `--vary` that all runs share, the plain ones too."""
    verdict: str
    """The conclusion in a sentence or two."""
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<StressResult {self.folder}: {self.verdict}>"

    @property
    def axes(self) -> tuple[AxisResult, ...]:
        """The ranked axes of the first policy."""
        return self.policies[0].axes

    def axis(self, name: str) -> AxisResult:
        """The first policy's axis with this name. Raises `KeyError` if there is none."""
        return self.policies[0].axis(name)

    @property
    def exit_status(self) -> int:
        """The exit status of `robotrial stress`: 1 if a trial ended in an error, and else 0."""
        return 1 if self.n_errors else 0
