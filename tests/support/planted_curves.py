"""Simulated policies with a known breaking point, which go through the whole adaptive course of a stress test."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from robotrial.comparison.model import Row, Run
from robotrial.comparison.robustness.ladder import Ladder, catch_up, count_tests, sweep_axes
from robotrial.comparison.robustness.levels import PairedLevel
from robotrial.comparison.robustness.two_policies import compare_policies
from robotrial.comparison.robustness.verdicts import judge_policy

LEVELS = (0.01, 0.03, 0.1, 0.3)
SLOPE = 2.0
"""How fast the log odds of keeping a success fall with the log of the level, on a curve that is not hard."""

Shape = Literal["hard", "by scene", "soft"]


@dataclass(frozen=True)
class Planted:
    """A policy that loses half of its successes at `threshold`.

    Attributes:
        shape: `hard` loses all at once. `by scene` has a threshold for each scene. `soft` draws each loss anew.
        plain_rate: Its success rate without a variation.
        threshold: Infinite for a policy that is indifferent.
        is_noisy: Whether each trial draws its luck anew. If not, a scene is solved in every run or in none.
    """

    shape: Shape
    plain_rate: float
    threshold: float = math.inf
    is_noisy: bool = False


@cache
def _row(index, seed, success):
    return Row(index, seed, success)


def run_of(successes, name="run"):
    """The run with these outcomes, by scene and seed. `None` is an error."""
    rows = []
    for index, outcomes in enumerate(successes):
        rows += [_row(index, seed, success) for seed, success in enumerate(outcomes)]
    return Run(name, Path(name), tuple(rows), tuple(range(len(successes))), len(rows))


class Player:
    """One planted policy on one sample of scenes. A scene's `ease` is uniform, and is shared between policies."""

    def __init__(self, policy, ease, n_seeds, rng):
        self._policy = policy
        self._rng = rng
        self._size = (len(ease), n_seeds)
        self._ease = ease[:, None]
        self._tolerance = rng.random((len(ease), 1))
        self.plain = run_of(self._solved().tolist())

    def play(self, wanted):
        return [PairedLevel(self.plain, run_of((self._solved() & self._kept(level)).tolist())) for _, level in wanted]

    def _solved(self):
        rate = self._policy.plain_rate
        if not self._policy.is_noisy:
            return np.broadcast_to(self._ease > 1 - rate, self._size)
        spread = min(rate, 1 - rate)
        chance = rate + spread * (self._ease - 0.5)
        return self._rng.random(self._size) < chance

    def _kept(self, level):
        if self._policy.shape == "hard" or math.isinf(self._policy.threshold):
            return np.full(self._size, level < self._policy.threshold)
        log_odds = SLOPE * math.log(self._policy.threshold / level)
        if self._policy.shape == "by scene":
            return logit(self._tolerance) < log_odds
        return self._rng.random(self._size) < expit(log_odds)


def draw_threshold(rng):
    """A threshold between the lowest and the highest listed level, uniform in its logarithm."""
    return math.exp(rng.uniform(math.log(LEVELS[0]), math.log(LEVELS[-1])))


def ladders_of(n_axes):
    return [Ladder(f"axis_{number}", "m", LEVELS) for number in range(n_axes)]


def stress_one(policy, rng, n_scenes, n_axes=1, n_seeds=1):
    """The `PolicyResult` of a stress test in which each axis acts on the policy alike."""
    ladders = ladders_of(n_axes)
    player = Player(policy, rng.random(n_scenes), n_seeds, rng)
    curves = sweep_axes(ladders, player.play)
    return judge_policy("planted", player.plain, ladders, curves, count_tests(ladders, 1))


def stress_two(policy_a, policy_b, rng, n_scenes, n_axes=1, n_seeds=1):
    """The `AxisComparison` of each axis in such a stress test of two policies."""
    ladders = ladders_of(n_axes)
    ease = rng.random(n_scenes)
    a = Player(policy_a, ease, n_seeds, rng)
    b = Player(policy_b, ease, n_seeds, rng)
    curves_a = sweep_axes(ladders, a.play)
    curves_b = sweep_axes(ladders, b.play)
    catch_up(curves_b, curves_a, b.play)
    catch_up(curves_a, curves_b, a.play)

    n_tests = count_tests(ladders, 2)
    result_a = judge_policy("a", a.plain, ladders, curves_a, n_tests)
    result_b = judge_policy("b", b.plain, ladders, curves_b, n_tests)
    return compare_policies(result_a, result_b, curves_a, curves_b)


def holds(axis, truth):
    """Whether the interval of an axis's breaking point holds the truth."""
    low, high = axis.breaking_point_ci95
    return low <= truth and (high is None or truth <= high)
