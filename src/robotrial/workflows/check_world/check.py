"""Running all checks on a task's world, which is what `robotrial.check_world` does."""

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
from robotrial.workflows.check_world.bench import SLOTS, Bench, Trace
from robotrial.workflows.check_world.checks import CHECKS, SNAPSHOT_CHECK, snapshots_restore
from robotrial.worlds.registry import open_task

logger = logging.getLogger(__name__)

MAX_STEPS = 100_000


@dataclass(frozen=True)
class Conformance:
    """The outcome of the checks of a world."""

    findings: dict[str, str | None]
    """For each check what is wrong, or `None` if it passed."""
    notes: list[str]
    """What else the reader should know, such as that the checks show little."""

    @property
    def failures(self) -> dict[str, str]:
        """The findings of the checks that failed, by the check's name."""
        return {name: finding for name, finding in self.findings.items() if finding is not None}

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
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

    opened = _open(task, options)
    source = opened.source()
    indices = select(source.indices, opened.config.episode_indices, SLOTS)
    episodes = [source.load(index) for index in indices]
    opened.protocol()  # This raises if the simulator is missing.

    one_per_slot = list(islice(cycle(episodes), SLOTS))
    bench = Bench(opened, one_per_slot, _sensors(opened.config), steps, tolerance)
    notes = opened.notes(episodes)
    findings = {name: _run(name, check, bench) for name, check in CHECKS.items()}
    if bench.takes_snapshots:
        findings[SNAPSHOT_CHECK] = _run(SNAPSHOT_CHECK, snapshots_restore, bench)

    if not any(findings.values()) and _never_changes(bench.alone):
        notes.append("The recorded state never changed, so these checks show little. Try more --steps.")
    return Conformance(findings, notes)


def _open(task: str | type[Task] | None, options: dict[str, Any]) -> Task:
    if isinstance(task, type):  # No worker has to import it, so it may be defined anywhere.
        defaults = RunConfig.including(task.options_class)()
        return task(defaults.updated(options))
    return open_task(RunConfig().updated({**options, "task": task}))


def _sensors(config: RunConfig) -> Sensors:
    """What the checks observe: images and state, unless `--obs-mode` asks for less."""
    obs_mode = config.obs_mode or "rgb+state"
    image_size = None
    if config.image_size:
        image_size = parse_size(config.image_size)
    return Sensors(cameras="rgb" in obs_mode, depth=config.depth, state="state" in obs_mode, image_size=image_size)


def _run(name: str, check: Callable[[Bench], str | None], bench: Bench) -> str | None:
    """A check's finding. An exception of the world is a finding too, unless it blames the user's input."""
    try:
        return check(bench)
    except InputError:
        raise
    except RobotrialError as error:
        return str(error)
    except Exception as error:
        # Only the first check shows its traceback, as the others would most likely repeat it.
        level = logging.ERROR if name == "shapes" else logging.DEBUG
        logger.log(level, "The world raised", exc_info=True)
        return f"It raised {describe(error)}"


def _never_changes(trace: Trace) -> bool:
    distinct_states = {snapshot["record"].tobytes() for snapshot in trace}
    return len(distinct_states) == 1
