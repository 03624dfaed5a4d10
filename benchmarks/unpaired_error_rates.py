"""How often `compare` separates two simulated policies that share no scene, or whose tasks weigh unequally.

python benchmarks/unpaired_error_rates.py [--repeats 2000]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro

from robotrial.comparison.model import Row, Run
from robotrial.comparison.pairing import success_effect
from robotrial.results.averaging import Average

SCENE_CONCENTRATION = 2.0
"""A scene's chance of success has a beta distribution around its task's, whose two parameters add up to this."""


@dataclass(frozen=True)
class Arguments:
    """Simulate comparisons, and print their false positives, power and coverage."""

    repeats: int = 2000
    """For equal policies. Power gets a quarter as many."""


class Setting(NamedTuple):
    """The size of a comparison. The lists have an entry for each task."""

    title: str
    rates: Sequence[float]
    """The first policy's."""
    gain: float
    """By how much the second policy is better in each task, where it is."""
    scenes_a: Sequence[int]
    scenes_b: Sequence[int]
    seeds: tuple[int, int] = (1, 1)
    average: Average = "episodes"
    same_scenes: bool = False


SETTINGS = (
    Setting("20 and 20 trials", [0.7], 0.2, [20], [20]),
    Setting("67 and 67 trials", [0.7], 0.2, [67], [67]),
    Setting("500 and 500 trials", [0.7], 0.08, [500], [500]),
    Setting("2 tasks, 40 + 10 and 10 + 40 trials", [0.7, 0.1], 0.2, [40, 10], [10, 40]),
    Setting("30 and 30 scenes, 5 seeds", [0.5], 0.2, [30], [30], seeds=(5, 5)),
    Setting("20 scenes with 1 seed, 100 with 5", [0.5], 0.2, [20], [100], seeds=(1, 5)),
    Setting("Mean of 2 tasks, 10 + 50 trials", [0.7, 0.3], 0.2, [10, 50], [10, 50], average="tasks"),
    Setting("The same, paired", [0.7, 0.3], 0.2, [10, 50], [10, 50], average="tasks", same_scenes=True),
)


def draw_chances(rates: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a scene's chance of success for each of these mean rates."""
    return random.beta(SCENE_CONCENTRATION * rates, SCENE_CONCENTRATION * (1 - rates))


def make_run(name: str, setting: Setting, tasks: np.ndarray, successes: np.ndarray) -> Run:
    """Return the run with these tasks, of shape (scenes,), and successes, of shape (scenes, seeds)."""
    rows = tuple(
        Row(index, seed, bool(success), groups={"task": str(tasks[index])}, numbered=setting.same_scenes)
        for (index, seed), success in np.ndenumerate(successes)
    )
    return Run(name, Path(), rows, tuple(range(len(tasks))), len(rows), average=setting.average)


def simulate(setting: Setting, gain: float, repeats: int) -> tuple[float, float, str]:
    """Return how often the runs are separated, how often the interval holds the true difference, and the test."""
    random = np.random.default_rng(0)
    rates = np.array(setting.rates)
    tasks_a = np.repeat(np.arange(len(rates)), setting.scenes_a)
    tasks_b = np.repeat(np.arange(len(rates)), setting.scenes_b)

    effects = []
    for _ in range(repeats):
        chances_a = draw_chances(rates[tasks_a], random)
        chances_b = draw_chances(rates[tasks_b] + gain, random)
        if setting.same_scenes:  # The second policy wins a share of what the first loses.
            chances_b = chances_a + (1 - chances_a) * gain / (1 - rates[tasks_a])
        successes_a = random.random((len(tasks_a), setting.seeds[0])) < chances_a[:, None]
        successes_b = random.random((len(tasks_b), setting.seeds[1])) < chances_b[:, None]
        a = make_run("a", setting, tasks_a, successes_a)
        b = make_run("b", setting, tasks_b, successes_b)
        effects.append(success_effect(a, b))

    separated = np.mean([effect.verdict != "not_separated" for effect in effects])
    covered = np.mean([effect.ci95[0] <= gain <= effect.ci95[1] for effect in effects])
    return float(separated), float(covered), effects[0].test


def main(arguments: Arguments) -> None:
    """Print a row for each setting."""
    print(f"{'Setting':<38}{'Test':<13}False positives  Gain  Power  Coverage: equal, unequal")
    for setting in SETTINGS:
        false_positives, coverage_if_equal, test = simulate(setting, 0.0, arguments.repeats)
        power, coverage, _ = simulate(setting, setting.gain, arguments.repeats // 4)
        decisions = f"{false_positives:>15.1%}{setting.gain:>6.0%}{power:>7.1%}"
        print(f"{setting.title:<38}{test:<13}{decisions}{coverage_if_equal:>17.1%}{coverage:>9.1%}", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Arguments))
