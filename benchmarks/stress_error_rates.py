"""How often `robotrial stress` is right about simulated policies, over its whole adaptive course.

python benchmarks/stress_error_rates.py [--repeats 400] [--processes 1] [--tables breaking fragile two]

The listed levels are 0.01, 0.03, 0.1 and 0.3. Each repeat plants another threshold between the first and the last.
"""

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Literal

import numpy as np
import tyro

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.planted_curves import Planted, Shape, draw_threshold, holds, stress_one, stress_two

SCENES = (20, 50, 200)
CURVES: tuple[tuple[Shape, bool], ...] = (("hard", False), ("by scene", False), ("soft", True))
"""The shape of each curve, and whether its policy's successes are a matter of luck."""
PLAIN_RATES = (0.3, 0.7, 1.0)
PAIRS_OF_RATES = ((0.7, 0.7), (0.3, 1.0))


@dataclass(frozen=True)
class Arguments:
    """Simulate stress tests, and print the coverage of breaking points and the error rates of the verdicts."""

    repeats: int = 400
    """For each row."""
    processes: int = 1
    tables: tuple[Literal["breaking", "fragile", "two"], ...] = ("breaking", "fragile", "two")


def breaking_row(repeats: int, shape: Shape, is_noisy: bool, rate: float, scenes: int) -> str:
    """How often the interval holds a planted threshold, how often it is closed, and how wide it is."""
    rng = np.random.default_rng(0)
    covered = []
    widths = []
    errors = []
    n_levels = []
    for _ in range(repeats):
        truth = draw_threshold(rng)
        (axis,) = stress_one(Planted(shape, rate, truth, is_noisy), rng, scenes).axes
        low, high = axis.breaking_point_ci95
        covered.append(holds(axis, truth))
        widths.append(high / low if low and high else math.inf)
        errors.append(math.exp(abs(math.log(axis.breaking_point / truth))) if axis.breaking_point else math.inf)
        n_levels.append(len(axis.levels))

    closed = fmean(map(math.isfinite, widths))
    figures = f"{fmean(covered):>10.1%}{closed:>8.0%}{median(widths):>10.2f}{median(errors):>8.2f}"
    return f"{shape:<9}{rate:>6.0%}{scenes:>8}{figures}{fmean(n_levels):>8.1f}"


def fragile_row(repeats: int, rate: float, scenes: int, n_axes: int, seeds: int) -> str:
    """How often a noisy, indifferent policy is called fragile on any axis, or gets a breaking point."""
    rng = np.random.default_rng(0)
    fragile = []
    broken = []
    covered = []
    for _ in range(repeats):
        axes = stress_one(Planted("soft", rate, is_noisy=True), rng, scenes, n_axes, seeds).axes
        intervals = [level.effect.ci95 for axis in axes for level in axis.levels]
        fragile.append(any(axis.is_fragile for axis in axes))
        broken.append(any(axis.breaking_point is not None for axis in axes))
        covered.append(all(low <= 0 <= high for low, high in intervals))
    figures = f"{fmean(fragile):>9.1%}{fmean(broken):>16.1%}{fmean(covered):>22.1%}"
    return f"{rate:>5.0%}{scenes:>8}{n_axes:>6}{seeds:>7}{figures}"


def two_row(repeats: int, shape: Shape, is_noisy: bool, rates: tuple[float, float], scenes: int) -> str:
    """How often two policies are separated if they are equally robust, and if one's threshold is twice the other's."""
    rng = np.random.default_rng(0)
    rate_a, rate_b = rates
    separated = []
    found = []
    for _ in range(repeats):
        threshold = draw_threshold(rng)
        a = Planted(shape, rate_a, threshold, is_noisy)
        (equal,) = stress_two(a, Planted(shape, rate_b, threshold, is_noisy), rng, scenes)
        (unequal,) = stress_two(a, Planted(shape, rate_b, threshold / 2, is_noisy), rng, scenes)
        separated.append(equal.verdict != "not_separated")
        found.append(unequal.verdict == "a_better")
    return f"{shape:<9}{rate_a:>5.0%},{rate_b:>5.0%}{scenes:>8}{fmean(separated):>19.1%}{fmean(found):>8.0%}"


TABLES = {
    "breaking": (
        "Curve     Plain  Scenes  Coverage  Closed  High/low   Error  Levels",
        breaking_row,
        [(*curve, rate, scenes) for curve, rate, scenes in product(CURVES, PLAIN_RATES, SCENES)],
    ),
    "fragile": (
        "Plain  Scenes  Axes  Seeds  Fragile  Breaking point  All intervals hold 0",
        fragile_row,
        [*product((0.3, 0.7), SCENES, (1,), (1, 3)), *product((0.3, 0.7), (50,), (25,), (1,))],
    ),
    "two": (
        "Curve          Plain  Scenes  Wrongly separated   Power",
        two_row,
        [(*curve, rates, scenes) for curve, rates, scenes in product(CURVES, PAIRS_OF_RATES, SCENES)],
    ),
}
"""The heading of each table, the function that gives a row, and its arguments in each row."""


def main(arguments: Arguments) -> None:
    """Print the tables. Widths and errors are medians, as factors."""
    print(f"Standard error at 5%: {math.sqrt(0.05 * 0.95 / arguments.repeats):.2%}")
    with ProcessPoolExecutor(arguments.processes) as pool:
        tables = {}
        for name in arguments.tables:
            heading, row, settings = TABLES[name]
            tables[heading] = [pool.submit(row, arguments.repeats, *setting) for setting in settings]

        for heading, rows in tables.items():
            print(f"\n{heading}")
            for future in rows:
                print(future.result(), flush=True)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
