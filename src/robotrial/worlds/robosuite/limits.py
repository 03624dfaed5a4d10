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

from robotrial.worlds.robosuite.installation import is_kitchen, task_class
from robotrial.worlds.robosuite.options import RobosuiteOptions

CHUNK = 16
"""How many actions of a chunk are played if the policy does not say. RoboCasa's GR00T evaluation plays as many."""
_FIRST_VERSION_STEPS = 750


@dataclass(frozen=True)
class Limit:
    steps: int
    note: str | None = None
    """Why it may not be the limit that a reader expects."""


def own_limit(task: str, arguments: dict[str, Any]) -> Limit:
    """The limit that the installed benchmark gives this task. This imports the simulator, which takes seconds."""
    if "horizon" in arguments:
        return Limit(int(arguments["horizon"]))
    # The import prints warnings, which the workers' logs get too, and sets variables that no server should inherit.
    with redirect_stderr(StringIO()), patch.dict(os.environ):
        environment = task_class(task)
    default = _default_horizon(environment)
    if not is_kitchen(environment):
        return Limit(default)
    try:
        return Limit(import_module("robocasa.utils.dataset_registry_utils").get_task_horizon(task))
    except (AttributeError, ImportError, ValueError):
        note = (
            f"This RoboCasa's get_task_horizon does not know {task}, so trials last at most the {default} steps of its "
            "class. Set --episode-length-s to the limit of the results that you compare with."
        )
        return Limit(default, note)


def first_version_limit(config: RobosuiteOptions, control_hz: float) -> Limit:
    """The limit under which version 1 of this world collected a set: 750 steps or the flag's, in whole chunks."""
    chunk = CHUNK if config.action_horizon is None else max(1, config.action_horizon)
    asked = _FIRST_VERSION_STEPS
    if config.episode_length_s is not None:
        asked = max(1, math.ceil(round(config.episode_length_s * control_hz, 6)))
    steps = math.ceil(asked / chunk) * chunk
    if config.episode_length_s is not None and steps == asked:
        return Limit(steps)
    note = (
        "An earlier robotrial collected this set, under a limit in whole chunks that was not the task's own. So that "
        f"it replays exactly, trials last at most {steps} steps. To get the task's own limit, collect it again."
    )
    return Limit(steps, note)


def _default_horizon(environment: type) -> int:
    """A class that does not name the argument passes it on to its base."""
    signatures = (inspect.signature(base.__init__) for base in environment.__mro__)  # type: ignore[misc]
    defaults = (
        signature.parameters["horizon"].default for signature in signatures if "horizon" in signature.parameters
    )
    return next(default for default in defaults if isinstance(default, int))
