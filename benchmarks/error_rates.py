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

SCENE_SD, SCENE_BY_POLICY_SD = 1.5, 1.0
LEVEL = [(rate, rate, seeds) for rate in (0.07, 0.5) for seeds in (1, 5)]
APART = [(a, b, seeds) for a, b in ((0.07, 0.15), (0.5, 0.6), (0.5, 0.75)) for seeds in (1, 3, 5)]


@dataclass(frozen=True)
class Arguments:
    repeats: int = 2000
    """For equal policies. Power gets a quarter as many."""
    scenes: int = 160


class Found(NamedTuple):
    fixed: float
    stopping: float
    """The shares of the repeats in which each test separated the policies."""
    scenes: float
    """How many the stopping test used, on average."""
    fixed_coverage: float
    stopping_coverage: float


def level(rate: float) -> float:
    """Gives this success rate over all scenes."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    spread = math.hypot(SCENE_SD, SCENE_BY_POLICY_SD)
    return brentq(lambda value: np.average(expit(value + spread * nodes), weights=weights) - rate, -20, 20)


def simulate(rate_a: float, rate_b: float, seeds: int, scenes: int, repeats: int) -> Found:
    random = np.random.default_rng([round(1000 * rate_a), round(1000 * rate_b), seeds])
    levels, rows = np.array([[level(rate_a)], [level(rate_b)]]), []
    for _ in range(repeats):
        chances = expit(levels + random.normal(0, SCENE_SD, scenes) + random.normal(0, SCENE_BY_POLICY_SD, (2, scenes)))
        a, b = random.random((2, scenes, seeds)) < chances[..., None]
        fixed, stopping = paired.effect(a.mean(axis=1), b.mean(axis=1)), BettingTest()
        for outcomes in zip(a.tolist(), b.tolist(), strict=True):
            stopping.add(*outcomes)
        covered = [low <= rate_b - rate_a <= high for low, high in (fixed.ci95, stopping.interval())]
        rows.append([fixed.verdict != "not_separated", stopping.decided, stopping.scenes, *covered])
    return Found(*np.mean(rows, axis=0).tolist())


def main(arguments: Arguments) -> None:
    print(f"Standard error at 5%: {math.sqrt(0.05 * 0.95 / arguments.repeats):.2%}")
    print("Rates       Seeds   Fixed  Stopping  Scenes used  Coverage: fixed, stopping")
    for a, b, seeds in LEVEL + APART:
        found = simulate(a, b, seeds, arguments.scenes, arguments.repeats // (1 if a == b else 4))
        print(
            f"{a:>4.0%}, {b:<6.0%}{seeds:>5}{found.fixed:>8.1%}{found.stopping:>10.1%}{found.scenes:>13.0f}"
            f"{found.fixed_coverage:>17.1%}{found.stopping_coverage:>10.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main(tyro.cli(Arguments))
