"""What a benchmark that is run by name says about its environment."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


class Benchmark(ABC):
    """An environment as LeRobot's evaluation sets it up. Its observation is a dict under LeRobot's keys.

    The picture is no part of that observation. It is drawn on demand, so one protocol serves every kind of policy.

    Args:
        name: The name under which it was found, in lower case.
        arguments: The user's `--task-args`.

    Raises:
        InputError: If a package is missing, or if the name or an argument is wrong.
    """

    env_id: str
    """The registered environment that it builds on, as `module:Id`."""
    success_key: str
    """The key of success in a step's `info`."""
    image_size: tuple[int, int]
    """The width and height of the picture for a policy that states none."""
    modules: tuple[str, ...] = ()
    """Modules whose versions belong to the protocol, besides those that a new environment shows."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self.name = name
        self.arguments = arguments
        """The arguments as the protocol states them."""

    @abstractmethod
    def make(self, arguments: dict[str, Any]) -> Any:
        """Build a new environment that can render. `arguments` are its own, with those that the run adds."""

    @abstractmethod
    def picture(self, env: Any, size: tuple[int, int]) -> np.ndarray:
        """(height, width, 3) uint8: what the policy's camera sees now, at the width and height of `size`."""

    def feature_sources(self) -> dict[str, str]:
        """By the name of a feature: what it is made of, where the key of the observation would say too little."""
        return {}
