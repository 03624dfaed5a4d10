"""What an adapter says about the environment that it sets up."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from robotrial.helpers.errors import InputError, describe
from robotrial.worlds.gym.headless import set_up_opengl
from robotrial.worlds.gym.options import GymTaskOptions
from robotrial.worlds.gym.registry import parse_task_args

Pixels = np.ndarray | dict[str, np.ndarray]
"""(height, width, 3) uint8 for an environment's only camera, or such pictures by the names of its cameras."""


class Adapter(ABC):
    """An environment as its benchmark's evaluation sets it up. Its observation is a dict under LeRobot's keys.

    Pictures are no part of that observation. They are drawn on demand, so one protocol serves every kind of policy.
    The environment follows its reset seed and repeats, so a run does not build any to find that out.

    Raises:
        InputError: If a package is missing, or if the name or an argument is wrong.
    """

    env_id: str
    """The registered environment that it builds on, as `module:Id`."""
    success_key: str
    """The key of success in a step's `info`."""
    modules: tuple[str, ...] = ()
    """Modules whose versions belong to the protocol, besides those that a new environment shows."""
    num_starts: int | None = None
    """The number of starts, if the reset seed is a place in a list of them."""
    has_common_facts: bool = False
    """Whether all its tasks have the same spaces, rate, limit and packages, so that one is built to read them."""

    def __init__(self, config: GymTaskOptions) -> None:
        self.name = str(config.task).lower()
        self.arguments = parse_task_args(config.task_args)
        """The arguments as the protocol states them."""
        self.notes: list[str] = []
        """What a reader of the results should know."""

    @abstractmethod
    def make(self, arguments: dict[str, Any]) -> Any:
        """Build a new environment that can render. `arguments` are its own, with those that the run adds."""

    @abstractmethod
    def pixels(self, env: Any, size: tuple[int, int] | None) -> Pixels:
        """What the policy's cameras see now, at the width and height of `size`, or else at their own."""

    def feature_sources(self) -> dict[str, str]:
        """By the name of a feature: what it is made of, where the key of the observation would say too little."""
        return {}

    def _refuse_observation_arguments(self, names: Collection[str]) -> None:
        """Raise `InputError` if the user has given one of the arguments by which the environment chooses them."""
        for name in names:
            if name in self.arguments:
                raise InputError(
                    f"--task {self.name} gives each policy the observations that it asks for. Leave {name} out of "
                    "--task-args. --obs-mode and --image-size choose for a policy that says nothing."
                )


def import_simulator(module_name: str, package: str) -> Any:
    """Import a module of a simulator, ready to render without a display.

    Raises:
        InputError: If it is missing or broken. `package` is what to tell pip then.
    """
    top_level = module_name.partition(".")[0]
    if find_spec(top_level) is None:
        raise InputError(f"This needs {top_level}. Install it with: pip install {package}")
    set_up_opengl()
    try:
        return import_module(module_name)
    except Exception as error:
        raise InputError(
            f"{top_level} cannot be imported ({describe(error)}). Install it with: pip install {package}"
        ) from error
