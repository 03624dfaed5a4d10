"""What a world can tell, or do for, a model that was made for its benchmark's own evaluation loop."""

from abc import abstractmethod
from typing import Any

import numpy as np

from robotrial.core.capabilities import Capability


class NamesTasks(Capability):
    """A world that knows how its benchmark names the task in each slot."""

    @abstractmethod
    def benchmark_task(self, slot: int) -> dict[str, Any]:
        """A slot's `name` and `episode_idx`, and its `suite` and `task_id` where the benchmark has those."""


class TakesHandPoses(Capability):
    """A world whose arm can be sent to absolute poses of its hand, in place of being moved by differences."""

    @abstractmethod
    def use_hand_poses(self) -> None:
        """From now on, read an action as a position, a rotation vector and the gripper's command."""

    @abstractmethod
    def hand_poses(self, slots: np.ndarray) -> np.ndarray:
        """(slots, 6): each hand's position and rotation vector, as the controller that takes those poses has them."""
