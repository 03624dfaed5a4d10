"""How often the tests of `compare` and `--stop-when-decided` separate two simulated policies.

python benchmarks/error_rates.py [--repeats 2000] [--scenes 160]

A trial succeeds with probability expit(level + scene + scene by policy), where the last two are normal.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tyro
from scipy.optimize import brentq
from scipy.special import expit

from robotrial.comparison import paired
from robotrial.comparison.sequential import BettingTest

SCENE_SD = 1.5
"""The standard deviation of a scene's effect on the log odds of success, which both policies share."""
SCENE_BY_POLICY_SD = 1.0
"""The standard deviation of the further effect that a scene has on one policy alone."""

EQUAL_RATES = (0.07, 0.5)
UNEQUAL_RATES = ((0.07, 0.15), (0.5, 0.6), (0.5, 0.75))

_QUADRATURE_NODES = 60
_MAX_LOG_ODDS = 20


@dataclass(frozen=True)
class Arguments:
    """Simulate comparisons of two policies, and print each test's false positives, power and coverage."""

    repeats: int = 2000
    """For equal policies. Power gets a quarter as many."""
    scenes: int = 160


class Outcome(NamedTuple):
    """What the fixed-size test and the stopping test made of one comparison, or the mean over many."""

    fixed: float
    """Whether the fixed-size test separated the policies."""
    stopping: float
    """Whether the stopping test separated the policies."""
    scenes: float
    """How many scenes the stopping test used."""
    fixed_coverage: float
    """Whether the fixed-size test's interval holds the true difference."""
    stopping_coverage: float
    """Whether the stopping test's interval holds the true difference."""


def level(rate: float) -> float:
    """Return the log odds at which a policy has this success rate, averaged over all scenes."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODES)
    spread = math.hypot(SCENE_SD, SCENE_BY_POLICY_SD)

    def excess_rate(log_odds: float) -> float:
        return np.average(expit(log_odds + spread * nodes), weights=weights) - rate

    return brentq(excess_rate, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)


def compare(successes_a: np.ndarray, successes_b: np.ndarray, true_difference: float) -> Outcome:
    """Apply both tests to two policies' successes, each of shape (scenes, seeds)."""
    fixed = paired.effect(successes_a.mean(axis=1), successes_b.mean(axis=1))
    fixed_low, fixed_high = fixed.ci95

    stopping = BettingTest()
    for scene_a, scene_b in zip(successes_a.tolist(), successes_b.tolist(), strict=True):
        stopping.add(scene_a, scene_b)
    stopping_low, stopping_high = stopping.interval()

    return Outcome(
        fixed=fixed.verdict != "not_separated",
        stopping=stopping.decided,
        scenes=stopping.scenes,
        fixed_coverage=fixed_low <= true_difference <= fixed_high,
        stopping_coverage=stopping_low <= true_difference <= stopping_high,
    )


def simulate(rate_a: float, rate_b: float, seeds: int, scenes: int, repeats: int) -> Outcome:
    """Return the mean outcome of `repeats` comparisons of two policies with these success rates."""
    random = np.random.default_rng([round(1000 * rate_a), round(1000 * rate_b), seeds])
    levels = np.array([[level(rate_a)], [level(rate_b)]])

    outcomes = []
    for _ in range(repeats):
        shared_effects = random.normal(0, SCENE_SD, scenes)
        policy_effects = random.normal(0, SCENE_BY_POLICY_SD, (2, scenes))
        chances = expit(levels + shared_effects + policy_effects)
        successes_a, successes_b = random.random((2, scenes, seeds)) < chances[..., None]
        outcomes.append(compare(successes_a, successes_b, rate_b - rate_a))
    return Outcome(*np.mean(outcomes, axis=0).tolist())


def print_row(rate_a: float, rate_b: float, seeds: int, scenes: int, repeats: int) -> None:
    """Simulate one setting, and print its row of the table."""
    mean = simulate(rate_a, rate_b, seeds, scenes, repeats)
    setting = f"{rate_a:>4.0%}, {rate_b:<6.0%}{seeds:>5}"
    decisions = f"{mean.fixed:>8.1%}{mean.stopping:>10.1%}{mean.scenes:>13.0f}"
    coverage = f"{mean.fixed_coverage:>17.1%}{mean.stopping_coverage:>10.1%}"
    print(setting + decisions + coverage, flush=True)


def main(arguments: Arguments) -> None:
    """Print the false positives on equal policies, and then the power on unequal ones."""
    standard_error = math.sqrt(0.05 * 0.95 / arguments.repeats)
    print(f"Standard error at 5%: {standard_error:.2%}")
    print("Rates       Seeds   Fixed  Stopping  Scenes used  Coverage: fixed, stopping")

    for rate in EQUAL_RATES:
        for seeds in (1, 5):
            print_row(rate, rate, seeds, arguments.scenes, arguments.repeats)

    for rate_a, rate_b in UNEQUAL_RATES:
        for seeds in (1, 3, 5):
            print_row(rate_a, rate_b, seeds, arguments.scenes, arguments.repeats // 4)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
