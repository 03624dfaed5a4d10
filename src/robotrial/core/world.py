"""The contract of a world: a batch of simulated environments, as the rollout loop uses it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.released import ReleasedWorldMethods

_NO_BOUND = 1e30
"""A bound beyond this is none. Spaces also write the largest float32 or float64 where they mean infinity."""


@dataclass(frozen=True)
class ActionSpace:
    """The least and the greatest value of each column of an action."""

    low: np.ndarray
    high: np.ndarray
    description: str = ""
    """What the columns mean, for the message about a reply of the wrong shape."""
    optional_columns: int = 0
    """How many columns a policy may add. The world receives them only as a pd_mode."""
    is_bounded: np.ndarray | None = None
    """For each column, whether its bounds are the simulator's, and not made up for `random`. Unset: all are."""
    is_switch: np.ndarray | None = None
    """For each column, whether it makes a choice, such as open or closed, and so gets no noise. Unset: none does."""
    closing_sign: np.ndarray | None = None
    """For each column, the sign of the values that close a gripper, or 0. Unset: none is known to move one."""

    @cached_property
    def true_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `high`, with infinities where the bounds are made up."""
        if self.is_bounded is None:
            return self.low, self.high
        return np.where(self.is_bounded, self.low, -np.inf), np.where(self.is_bounded, self.high, np.inf)

    @property
    def is_finite(self) -> np.ndarray:
        """For each column, whether `low` and `high` are both numbers that an action can reach."""
        return (np.abs(self.low) < _NO_BOUND) & (np.abs(self.high) < _NO_BOUND)

    def random_range(self, still: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The bounds of random actions. A column that is not finite stays within 1 of the `still` action."""
        centre = np.clip(still, self.low, self.high)
        lowest = np.where(self.is_finite, self.low, np.maximum(self.low, centre - 1))
        highest = np.where(self.is_finite, self.high, np.minimum(self.high, centre + 1))
        return lowest, highest


@dataclass(frozen=True)
class Sensors:
    """What an observation includes besides the robot's own state."""

    cameras: bool = True
    depth: bool = False
    state: bool = False
    image_size: tuple[int, int] | None = None
    """The width and height of the images. Unset: the world's own."""
    cameras_demanded: bool = False
    """Whether the policy has asked for images itself. `cameras` is also true for one that says nothing."""
    as_features: bool = False
    """Whether the policy reads only `HasFeatures.lerobot_features`. A world need not draw what is no feature."""


@dataclass(frozen=True)
class Evaluation:
    """The present state, judged. Each array has one value per slot; those of empty slots are ignored."""

    success: np.ndarray
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    """Metrics. NaN means that one does not apply."""
    stages: dict[str, np.ndarray] = field(default_factory=dict)
    """Steps on the way to success, in order. A trial has reached a stage if its flag was ever true.

    NaN in place of a flag means that the slot's task has no such stage.
    """
    disturbed: np.ndarray | None = None
    """How many objects have so far been moved that should have stayed. `None` if this is not tracked."""
    over: np.ndarray | None = None
    """Whether the simulator has ended the episode. Its trial is then scored, and the slot is not stepped again."""
    reward: np.ndarray | None = None
    """The environment's own reward for the last step. `None` if it has none."""


class InvalidAction(str):
    """A reason from `World.step` that blames the policy: the environment has rejected its action.

    The trial is scored as a failure. Any other reason makes it an error.
    """


class World(ReleasedWorldMethods, ABC):
    """`num_envs` slots, each running one episode. Nothing in one slot may affect another, or a later episode.

    What only some worlds can do, such as verifying a scene, is in `robotrial.core.capabilities`.
    """

    num_envs: int
    action_space: ActionSpace

    @abstractmethod
    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str] | None:
        """Start `episodes[i]` in `slots[i]`. May return the reason for each slot whose scene is not as it should be.

        The reason for one that a variation has spoilt is an `InvalidScene`.
        """

    @abstractmethod
    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Advance only these slots by one control step. Returns the reason for each slot that broke down.

        Every action is finite. The reason for one that is rejected as outside the space is an `InvalidAction`.
        """

    @abstractmethod
    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """What a policy sees of these slots: nested arrays and lists, with one row per entry of `slots`."""

    @abstractmethod
    def evaluate(self) -> Evaluation:
        """Judge all slots. The loop calls this after every reset and step. A second call must change nothing."""

    @abstractmethod
    def record(self) -> np.ndarray:
        """The states that are stored, hashed and drawn, as (num_envs, width). Shorter rows end in NaN."""

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """The actions that keep the robots still."""
        return np.zeros((len(slots), len(self.action_space.low)))

    def report(self, slot: int) -> dict[str, Any]:
        """Further keys for the record of a slot's trial, when it ends. The texts under `notes` go into the summary."""
        return {}

    def vacate(self, slot: int) -> None:
        """Free what a slot holds, if that is worth it. Its trial has ended, and its next call is a reset."""

    def close(self) -> None:
        """Free what the slots hold. A worker calls this before it builds the world of another task."""


@dataclass(frozen=True)
class WorldOptions:
    """What a worker tells a task about the world that it is to build."""

    num_envs: int
    threads: int = 1
    """This worker's share of the cores."""
    control_mode: ControlMode | None = None
    """How the policy wants its actions to be read. Unset: the world's default."""
    gpu_lock: Path | None = None
    """With GPU physics: a file that the run's workers on this worker's card can lock, to take turns."""
