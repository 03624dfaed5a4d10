"""How many steps a RoboCasa or robosuite trial gets."""

import inspect
import math
import os
from contextlib import redirect_stderr
from dataclasses import dataclass
from importlib import import_module
from io import StringIO
from typing import Any
from unittest.mock import patch

from robotrial.core.rules import steps_within
from robotrial.worlds.robosuite.installation import is_kitchen, task_class
from robotrial.worlds.robosuite.options import RobosuiteOptions

CHUNK = 16
"""How many actions of a chunk are played if the policy does not say. RoboCasa's GR00T evaluation plays as many."""
FIRST_VERSION_STEPS = 750


@dataclass(frozen=True)
class Limit:
    """The most control steps that a trial may take."""

    steps: int
    note: str | None = None
    """Why it may not be the limit that a reader expects."""


def own_limit(task: str, arguments: dict[str, Any]) -> Limit:
    """The limit that the installed benchmark gives a task. This imports the simulator, which takes seconds.

    Args:
        task: The name of the task's class.
        arguments: Those of `robosuite.make`. A `horizon` among them is the limit.
    """
    if "horizon" in arguments:
        return Limit(int(arguments["horizon"]))

    # The import prints warnings, which the workers' logs get too, and sets variables that no server should inherit.
    with redirect_stderr(StringIO()), patch.dict(os.environ):
        environment = task_class(task)
    default = _default_horizon(environment)
    if not is_kitchen(environment):
        return Limit(default)

    try:
        dataset_registry = import_module("robocasa.utils.dataset_registry_utils")
        return Limit(dataset_registry.get_task_horizon(task))
    except (AttributeError, ImportError, ValueError):
        note = (
            f"This RoboCasa's get_task_horizon does not know {task}, so trials last at most the {default} steps of its "
            "class. Set --episode-length-s to the limit of the results that you compare with."
        )
        return Limit(default, note)


def first_version_limit(config: RobosuiteOptions, control_hz: float) -> Limit:
    """The limit under which version 1 of this world collected a replay set.

    It is 750 steps, or those of `--episode-length-s`, rounded up to whole chunks.
    """
    chunk = CHUNK
    if config.action_horizon is not None:
        chunk = max(1, config.action_horizon)

    asked_steps = FIRST_VERSION_STEPS
    if config.episode_length_s is not None:
        asked_steps = steps_within(config.episode_length_s, control_hz)

    steps = math.ceil(asked_steps / chunk) * chunk
    if config.episode_length_s is not None and steps == asked_steps:
        return Limit(steps)
    note = (
        "An earlier robotrial collected this set, under a limit in whole chunks that was not the task's own. So that "
        f"it replays exactly, trials last at most {steps} steps. To get the task's own limit, collect it again."
    )
    return Limit(steps, note)


def _default_horizon(environment: type) -> int:
    """The default of an environment's `horizon` argument. A class that does not name it passes it on to its base."""
    for base in environment.__mro__:
        parameters = inspect.signature(base.__init__).parameters  # type: ignore[misc]
        if "horizon" in parameters and isinstance(parameters["horizon"].default, int):
            return parameters["horizon"].default
    raise TypeError(f"Neither {environment.__name__} nor its bases have a default horizon.")
