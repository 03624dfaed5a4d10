"""How many of LIBERO's scenes each axis of `--vary` leaves out, at the levels that `robotrial stress` begins with.

$(./dev env libero)/bin/python benchmarks/varied_libero.py [--suites libero_goal ...] [--axes shove ...] [--starts N]
"""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import tyro

from robotrial import RunConfig
from robotrial.core.variation import Setting
from robotrial.core.world import WorldOptions
from robotrial.variations.drawing import draw_variation
from robotrial.variations.registry import find_axis
from robotrial.worlds.registry import open_task

_TASKS_OF_A_SUITE = 10
_SLOT = np.array([0])


@dataclass(frozen=True)
class Arguments:
    """Start each scene under each level, and count those that are left out."""

    suites: tuple[str, ...] = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
    axes: tuple[str, ...] = ("camera", "camera_turn", "fov", "robot_start", "object_place", "mass", "friction", "shove")
    """The axes of light, colour and texture leave no scene out."""
    starts: int = 2
    """How many start states of each of a suite's first ten tasks are tried."""


def reasons_by_setting(suite: str, arguments: Arguments) -> dict[Setting, Counter[str]]:
    """Return how often each reason has left a scene out, for each level of each axis."""
    reasons: dict[Setting, Counter[str]] = {}
    for number in range(_TASKS_OF_A_SUITE):
        task = open_task(RunConfig(task=f"{suite}:{number}"))
        source = task.source()
        episodes = [source.load(index) for index in list(source.indices or ())[: arguments.starts]]
        settings = [Setting(name, level) for name in arguments.axes for level in find_axis(name, task).levels]

        with closing(task.make_world(WorldOptions(1))) as world:
            for setting in settings:
                counts = reasons.setdefault(setting, Counter())
                for episode in episodes:
                    faults = world.reset(_SLOT, [draw_variation([setting], episode, task).scene]) or {}
                    counts.update(f"task {number}: {reason}" for reason in faults.values())
    return reasons


def main(arguments: Arguments) -> None:
    """Print each level that leaves a scene out, with the reasons."""
    for suite in arguments.suites:
        print(f"{suite}, of {_TASKS_OF_A_SUITE * arguments.starts} scenes:", flush=True)
        for setting, counts in reasons_by_setting(suite, arguments).items():
            if counts:
                print(f"  {setting.axis}={setting.level}: {counts.total()} left out")
            for reason, count in counts.items():
                print(f"    {count} in {reason}")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
