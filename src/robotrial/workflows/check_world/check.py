"""`robotrial.check_world`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np

from robotrial.config.text import parse_size
from robotrial.core.selection import select
from robotrial.core.task import Task
from robotrial.core.world import Sensors
from robotrial.helpers.errors import InputError, RobotrialError, describe
from robotrial.runner.config import RunConfig
from robotrial.workflows.check_world.bench import SLOTS, Bench
from robotrial.workflows.check_world.checks import CHECKS
from robotrial.worlds.registry import open_task

logger = logging.getLogger(__name__)

MAX_STEPS = 100_000


@dataclass(frozen=True)
class Conformance:
    findings: dict[str, str | None]
    """For each check what is wrong, or `None` if it passed."""
    notes: list[str]

    @property
    def failures(self) -> dict[str, str]:
        return {name: found for name, found in self.findings.items() if found is not None}

    @property
    def ok(self) -> bool:
        return not self.failures


def check_world(
    task: str | type[Task] | None = None, *, steps: int = 20, tolerance: float = 0.0, **options: Any
) -> Conformance:
    """Check that a trial in a task's world depends on nothing but itself, as `robotrial check-world` does.

    Args:
        task: The value of `--task`, or a subclass of `Task`.
        steps: How many random actions each episode gets.
        tolerance: The largest difference that counts as none, for a world that repeats only statistically.
        options: Fields of `RunConfig`, such as `task_args`, `problem` or `image_size`.

    Example:
        assert robotrial.check_world(MyTask).failures == {}
    """
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"--steps is {steps}. It must lie between 1 and {MAX_STEPS}.")
    if not 0 <= tolerance < np.inf:
        raise InputError(f"--tolerance is {tolerance}. Give 0 or a small number, as in 1e-4.")
    config = RunConfig().updated(options)
    opened = task(config) if isinstance(task, type) else open_task(config.updated({"task": task}))
    config, source = opened.config, opened.source()
    episodes = [source.load(index) for index in select(source.indices, config.episode_indices, SLOTS)]
    opened.protocol()  # It says so if the simulator is missing.
    mode, size = config.obs_mode or "rgb+state", parse_size(config.image_size) if config.image_size else None
    sensors = Sensors("rgb" in mode, config.depth, "state" in mode, size)
    bench = Bench(opened, list(islice(cycle(episodes), SLOTS)), sensors, steps, tolerance)
    notes = opened.notes(episodes)
    findings = {name: _run(name, check, bench) for name, check in CHECKS.items()}
    if not any(findings.values()) and len({snapshot["record"].tobytes() for snapshot in bench.alone}) == 1:
        notes.append("The recorded state never changed, so these checks show little. Try more --steps.")
    return Conformance(findings, notes)


def _run(name: str, check: Callable[[Bench], str | None], bench: Bench) -> str | None:
    try:
        return check(bench)
    except InputError:
        raise
    except RobotrialError as error:
        return str(error)
    except Exception as error:
        logger.log(logging.ERROR if name == "shapes" else logging.DEBUG, "The world raised", exc_info=True)
        return f"It raised {describe(error)}"
