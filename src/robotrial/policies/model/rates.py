"""Playing a policy's chunks in a world that steps at another rate, so that each lasts as long as it should."""

import math
from fractions import Fraction

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.helpers.errors import InputError

_ARM = slice(0, 7)
_LARGEST_CHANGE: dict[str | None, float] = {
    "arm_raw_relative_joint_gripper_binary": math.inf,
    "arm_relative_joint_target_gripper_binary": 1.0,
}
"""The control modes that add each action to the last target, with the size to which they clip it.

The other relative modes set the target ahead of where the joint is now, which makes their actions velocities.
"""
_RATE_TOLERANCE = 1e-4
"""The share by which two rates may differ and still be the same. One that comes from a time step is often rounded."""
_LARGEST_DENOMINATOR = 10_000
"""The limit for the fraction that stands for the ratio of two rates."""


def is_same_rate(policy_hz: float, world_hz: float) -> bool:
    """Whether two rates are equal but for a rounding."""
    return math.isclose(policy_hz, world_hz, rel_tol=_RATE_TOLERANCE)


class Resampler:
    """Spreads a chunk's actions evenly over the world's steps. It remembers nothing between chunks.

    The policy's action number `n` of a trial is due `n / policy_hz` seconds after its start. A chunk ends at the
    first step at which the action after its last is due, so roundings never add up.

    Args:
        policy_hz: How many of the policy's actions make a second.
        world_hz: How many of the world's steps make a second.
        control_mode: How the world reads the actions. Changes of a target are split or summed, and all else is held.
    """

    def __init__(self, policy_hz: float, world_hz: float, control_mode: ControlMode | None) -> None:
        self._policy_hz = policy_hz
        self._world_hz = world_hz
        self._steps_per_action = Fraction(world_hz / policy_hz).limit_denominator(_LARGEST_DENOMINATOR)
        self._has_control_mode = control_mode is not None
        self._largest_change = _LARGEST_CHANGE.get(control_mode)

    @property
    def note(self) -> str:
        """The note that tells a reader of the results about the resampling."""
        note = (
            f"The policy acts at {self._policy_hz:g} Hz, and the world steps at {self._world_hz:g} Hz. "
            "Its chunks were resampled, so that each lasts as long as it should."
        )
        if self._has_control_mode:
            return note
        return f"{note} Actions were held or skipped, which is right for targets, velocities and forces."

    def resample(self, actions: np.ndarray, step: int) -> np.ndarray:
        """Turn one trial's chunk into one action for each step of the world.

        Args:
            actions: The (T, D) actions at the policy's rate.
            step: The trial's step at which they begin.

        Returns:
            The (steps, D) actions. A step is NaN if an action that falls into it is not finite.
        """
        num_actions = len(actions)
        num_steps = self._steps_for(num_actions, step)
        is_finite = np.isfinite(actions).all(axis=1)

        # Each step plays the latest action that has begun.
        first_step_of_action = np.arange(num_actions) * num_steps // num_actions
        action_of_step = np.searchsorted(first_step_of_action, np.arange(num_steps), side="right") - 1
        played = actions[action_of_step]

        if self._largest_change is not None:
            changes = np.where(is_finite[:, None], actions[:, _ARM], 0.0)
            changes = changes.clip(-self._largest_change, self._largest_change)
            played[:, _ARM] = _spread(changes, num_steps)

        played[first_step_of_action[~is_finite]] = np.nan
        return played

    def _steps_for(self, num_actions: int, step: int) -> int:
        """For how many of the world's steps a chunk lasts that begins at this step."""
        if num_actions * self._steps_per_action < 1:
            raise InputError(
                f"The policy acts at {self._policy_hz:g} Hz, so its chunk of {num_actions} is shorter than one step of "
                f"this world, at {self._world_hz:g} Hz. Make its chunks and its action_horizon at least "
                f"{math.ceil(1 / self._steps_per_action)} long."
            )

        first_action = math.floor(step / self._steps_per_action)
        # A faster policy has several actions that are due at this step. Equal chunks begin at multiples of their size.
        start_of_equal_chunk = first_action - first_action % num_actions
        if self._due_step(start_of_equal_chunk) == step:
            first_action = start_of_equal_chunk
        return self._due_step(first_action + num_actions) - step

    def _due_step(self, action_number: int) -> int:
        return math.ceil(action_number * self._steps_per_action)


def _spread(changes: np.ndarray, num_steps: int) -> np.ndarray:
    """The (num_steps, joints) changes that trace the same path as these (T, joints) ones, at the same pace."""
    num_actions = len(changes)
    action_starts = np.arange(num_actions)
    step_edges = np.arange(num_steps + 1) * num_actions / num_steps

    # Time is counted in actions, so a step gets the share of each action that it overlaps.
    overlap_starts = np.maximum(step_edges[:-1, None], action_starts)
    overlap_ends = np.minimum(step_edges[1:, None], action_starts + 1)
    shares = (overlap_ends - overlap_starts).clip(min=0)
    return (shares[:, :, None] * changes).sum(axis=1)
