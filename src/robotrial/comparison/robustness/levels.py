"""One level of an axis held against the plain run, scene by scene."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from robotrial.comparison import paired
from robotrial.comparison.design import Design, Means
from robotrial.comparison.measures import SUCCESS, EpisodeMeans
from robotrial.comparison.model import Effect, Run
from robotrial.comparison.sequential import ALPHA

Case = Literal["seen", "most_lost", "least_lost"]
"""How the trials without a trustworthy score count: as they were seen, or all in favour of one conclusion."""

HALF = 0.5


@dataclass(frozen=True)
class Scenes:
    """The success of each scene in the plain run and in a varied one, averaged over the policy seeds."""

    indices: list[int]
    plain: np.ndarray
    varied: np.ndarray
    weights: list[float] | None
    """The share of a benchmark's average that each scene has. `None` if they count equally."""

    @property
    def shares(self) -> np.ndarray:
        """The share of the average that each scene has."""
        if self.weights is None:
            return np.ones(len(self.indices)) / len(self.indices)
        return np.array(self.weights)

    @cached_property
    def plain_rate(self) -> float:
        """The plain success rate, which is 0 without a scene."""
        return float(self.shares @ self.plain)

    @cached_property
    def varied_rate(self) -> float:
        """The varied success rate, which is 0 without a scene."""
        return float(self.shares @ self.varied)

    @property
    def retained(self) -> float | None:
        """The varied rate as a share of the plain one. `None` without a plain success."""
        if not self.plain_rate:
            return None
        return paired.rounded(self.varied_rate / self.plain_rate)

    def p_value(self, values: np.ndarray) -> float:
        """The two-sided test of whether a value of each scene averages 0."""
        if self.weights is None:
            return paired.p_value(values)
        return paired.p_value(values * self.shares / self.shares.max())

    @cached_property
    def side_of_half(self) -> int:
        """1 if significantly more than half of the plain successes are retained, -1 if significantly fewer, else 0."""
        if self.retained is None or self.p_value(self.varied - HALF * self.plain) > ALPHA:
            return 0
        return int(np.sign(self.retained - HALF))

    def effect(self, n_tests: int) -> Effect:
        """The paired test of the difference, with Bonferroni's correction of its p-value and of its interval."""
        effect = paired.effect(self.plain.tolist(), self.varied.tolist(), weights=self.weights)
        p_value = min(1.0, n_tests * effect.p_unadjusted)
        interval = paired.interval(self.varied - self.plain, weights=self.weights, alpha=ALPHA / n_tests)
        verdict = paired.verdict(effect.difference, p_value)
        return replace(effect, ci95=interval, p_value=p_value, verdict=verdict)


class PairedLevel:
    """A varied run and the plain run of the same episodes. A scene that either leaves out counts in neither.

    Args:
        plain: The plain run.
        varied: The level's run.
        reached: Whether the variation changed what the policy receives or meets, in any trial.
    """

    def __init__(self, plain: Run, varied: Run, reached: bool = True) -> None:
        self.plain = plain
        self.varied = varied
        self.reached = reached

        self._design = Design.of(plain, varied)
        plain_means = _success_by_scene(plain)
        varied_means = _success_by_scene(varied)
        self._means: dict[Case, tuple[Means, Means]] = {
            "seen": (plain_means.seen, varied_means.seen),
            "most_lost": (plain_means.best, varied_means.worst),
            "least_lost": (plain_means.worst, varied_means.best),
        }

        self.seen = self.scenes("seen")
        self.most_lost = self.least_lost = self.seen
        self.is_certain = plain_means.is_certain and varied_means.is_certain
        if not self.is_certain:
            self.most_lost = self.scenes("most_lost")
            self.least_lost = self.scenes("least_lost")

    def scenes(self, case: Case, among: Collection[int] | None = None) -> Scenes:
        """The scenes that have a value in both runs, or those of them that are `among` the given ones."""
        plain, varied = self._means[case]
        shared = plain.keys() & varied.keys()
        if among is not None:
            shared &= set(among)

        indices = sorted(shared)
        plain_values = np.array([plain[index] for index in indices])
        varied_values = np.array([varied[index] for index in indices])
        return Scenes(indices, plain_values, varied_values, self._design.weights(indices))

    @property
    def retained(self) -> float | None:
        """The varied rate as a share of the plain one, as seen. `None` without a plain success."""
        return self.seen.retained

    @property
    def surely_holds(self) -> bool:
        """Whether the level retains significantly more than half of the plain successes, whatever the errors hide."""
        return self.seen.side_of_half > 0 and self.most_lost.side_of_half > 0

    @property
    def surely_breaks(self) -> bool:
        """Whether the level retains significantly less than half of the plain successes, whatever the errors hide."""
        return self.seen.side_of_half < 0 and self.least_lost.side_of_half < 0

    def effect(self, n_tests: int) -> Effect | None:
        """The corrected test of the difference. `None` if no scene has a score in both runs.

        Its verdict stands only if it is the same when the trials without a trustworthy score all go one way, or the
        other.
        """
        if not self.seen.indices:
            return None
        effect = self.seen.effect(n_tests)
        if self.is_certain:
            return effect

        other_verdicts = {scenes.effect(n_tests).verdict for scenes in (self.most_lost, self.least_lost)}
        if other_verdicts != {effect.verdict}:
            return replace(effect, verdict="not_separated", withheld=True)
        return effect


def _success_by_scene(run: Run) -> EpisodeMeans:
    """In a run without any score, each scene that is not left out may have gone either way."""
    if run.scenes:
        return SUCCESS.episode_means(run)
    fair = [index for index in run.episode_indices if index not in run.left_out]
    return EpisodeMeans(seen={}, worst=dict.fromkeys(fair, 0.0), best=dict.fromkeys(fair, 1.0))
