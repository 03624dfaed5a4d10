"""The contract of a task: episodes, and the world that runs them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from robotrial.config.common import CommonOptions
from robotrial.config.options import Options
from robotrial.core.columns import Columns
from robotrial.core.episode import EpisodeSource
from robotrial.core.released import ReleasedTaskMethods
from robotrial.core.world import World, WorldOptions

StepCost = Literal["per_slot", "batched", "fixed"]
"""How the time of a world's step grows with the number of slots that take it.

per_slot: In proportion, as the slots are stepped one after another.
batched: A part of it is paid once, however few they are.
fixed: Not at all. The world simulates all of its slots, and discards what was not asked for.
"""


class Task(ReleasedTaskMethods, ABC):
    """Episodes, and the world that runs them. It is built in every process, so building it must be cheap.

    What only some tasks can do, such as drawing videos, is in `robotrial.core.capabilities`.
    """

    control_hz: float
    """How many control steps make a simulated second."""
    options_class: type[Options] = Options
    """The task's own options. They become flags of its runs, and attributes of `self.config`."""
    repeats: bool = True
    """Whether the same episode and actions always give the same trajectory."""
    action_horizon: int | None = None
    """How many actions of a chunk are played if no flag, policy or transform says. Unset: all."""
    max_envs: int = 50
    """How many trials a worker can hold at once. Without `--num-envs` it gets as many of them as are of use."""
    step_cost: StepCost = "batched"
    """It decides how many trials are of use, and in how many groups they take turns at a server."""

    def __init__(self, config: CommonOptions) -> None:
        """A task may replace `self.config` with one that has its own defaults filled in."""
        self.config: Any = config

    @abstractmethod
    def source(self) -> EpisodeSource:
        """The task's episodes. Only the coordinator calls this: workers are sent their episodes."""

    @abstractmethod
    def make_world(self, options: WorldOptions) -> World:
        """Build the simulator for one worker."""

    def protocol(self) -> dict[str, Any]:
        """The simulator, its version and every rule of this task that affects a score, as JSON values."""
        return {}

    def protocol_of_episodes(self, episodes: Sequence[Any]) -> dict[str, Any]:
        """Further keys of `protocol`, for what the run's first episodes have that their hashes leave out."""
        return {}

    def notes(self, episodes: Sequence[Any]) -> list[str]:
        """What a reader of the results should know, given the first episodes of the run."""
        return []

    def columns(self) -> Columns:
        """How the task's rollouts are written as a dataset."""
        return Columns()
