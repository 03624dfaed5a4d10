"""The motions of LIBERO's arm. Each is a generator of actions, which sees a new observation after every one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

Actions = Iterator[np.ndarray]

OPEN = -1.0
CLOSED = 1.0
DOWN = Rotation.from_euler("x", np.pi)
"""The hand points down, and its fingers close along the world's y axis."""

_POSITION_GAIN = 15.0
_ROTATION_GAIN = 1.5
_ANGLE_TOLERANCE = 0.08
_GRIPPER_STEPS = 10


def yawed(angle: float) -> Rotation:
    """The hand pointing down, turned about the vertical by `angle`."""
    return Rotation.from_euler("z", angle) * DOWN


class Arm:
    """Steers the hand of one trial.

    Attributes:
        obs: The latest observation, which the policy sets before it asks for an action.
        rotation: The orientation towards which the hand turns.
    """

    def __init__(self, obs: dict[str, Any]) -> None:
        self.obs = obs
        self.rotation = DOWN
        self._gripper = OPEN
        self._target = self.position

    @property
    def position(self) -> np.ndarray:
        """The point between the fingertips."""
        return np.array(self.obs["agent"]["eef_pos"], dtype=float)

    def move(self, target: np.ndarray, tolerance: float = 0.015, max_steps: int = 45, speed: float = 1.0) -> Actions:
        """Move in a straight line until the hand is within `tolerance` of `target`, or `max_steps` have passed."""
        self._target = np.array(target, dtype=float)
        for _ in range(max_steps):
            distance = np.linalg.norm(self._target - self.position)
            if distance < tolerance and np.linalg.norm(self._turn_left()) < _ANGLE_TOLERANCE:
                return
            yield self._action(speed)

    def move_to_height(self, height: float) -> Actions:
        """Move straight up or down."""
        yield from self.move(np.array([*self.position[:2], height]), tolerance=0.02)

    def grip(self, command: float) -> Actions:
        """Open or close the fingers, and wait until they have moved."""
        self._gripper = command
        self._target = self.position
        for _ in range(_GRIPPER_STEPS):
            yield self._action()

    def hold(self) -> np.ndarray:
        """The action that keeps the hand where it was last sent."""
        return self._action()

    def _turn_left(self) -> np.ndarray:
        """The rotation vector from the hand's orientation to the one that it should have."""
        present = Rotation.from_quat(np.array(self.obs["agent"]["eef_quat"]))
        return (self.rotation * present.inv()).as_rotvec()

    def _action(self, speed: float = 1.0) -> np.ndarray:
        shift = _POSITION_GAIN * (self._target - self.position)
        shift /= max(1.0, np.abs(shift).max() / speed)
        turn = _ROTATION_GAIN * self._turn_left()
        turn /= max(1.0, np.abs(turn).max() / 0.5)
        return np.array([*shift, *turn, self._gripper])
