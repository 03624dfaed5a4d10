"""Playing a policy's chunks in a world that steps at another rate, so that each lasts as long as it should."""

import math
from fractions import Fraction

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.helpers.errors import InputError

_ARM = slice(0, 7)
_LARGEST_CHANGE: dict[str, float] = {
    "arm_raw_relative_joint_gripper_binary": math.inf,
    "arm_relative_joint_target_gripper_binary": 1.0,
}
"""The control modes that add each action to the last target, with the size to which they clip it.

The other relative modes set the target ahead of where the joint is now, which makes their actions velocities.
"""
_SAME_RATE = 1e-4
"""A rate that is computed from a time step is often off by a rounding."""
_FINEST_RATIO = 10_000


def is_same_rate(policy_hz: float, world_hz: float) -> bool:
    return math.isclose(policy_hz, world_hz, rel_tol=_SAME_RATE)


class Resampler:
    """Spreads a chunk's actions evenly over the world's steps. It remembers nothing between chunks.

    The policy's action number `n` of a trial is due `n / policy_hz` seconds after its start. A chunk ends at the
    first step at which the action after its last is due, so roundings never add up.
    """

    def __init__(self, policy_hz: float, world_hz: float, control_mode: ControlMode | None) -> None:
        self._policy_hz = policy_hz
        self._world_hz = world_hz
        self._steps_per_action = Fraction(world_hz / policy_hz).limit_denominator(_FINEST_RATIO)
        self._has_control_mode = control_mode is not None
        self._largest_change = _LARGEST_CHANGE.get(control_mode or "")

    @property
    def note(self) -> str:
        """What a reader of the results should know."""
        note = (
            f"The policy acts at {self._policy_hz:g} Hz, and the world steps at {self._world_hz:g} Hz. "
            "Its chunks were resampled, so that each lasts as long as it should."
        )
        if self._has_control_mode:
            return note
        return f"{note} Actions were held or skipped, which is right for targets, velocities and forces."

    def resample(self, actions: np.ndarray, step: int) -> np.ndarray:
        """One trial's (T, D) actions, which begin at its `step`, as one action for each step of the world.

        A step is NaN if an action that falls into it is not finite.
        """
        count = len(actions)
        steps = self._steps_for(count, step)
        is_finite = np.isfinite(actions).all(axis=1)
        first_steps = np.arange(count) * steps // count
        latest = np.searchsorted(first_steps, np.arange(steps), side="right") - 1
        played = actions[latest]
        if self._largest_change is not None:
            changes = np.where(is_finite[:, None], actions[:, _ARM], 0.0)
            played[:, _ARM] = _spread(changes.clip(-self._largest_change, self._largest_change), steps)
        played[first_steps[~is_finite]] = np.nan
        return played

    def _steps_for(self, count: int, step: int) -> int:
        if count * self._steps_per_action < 1:
            raise InputError(
                f"The policy acts at {self._policy_hz:g} Hz, so its chunk of {count} is shorter than one step of this "
                f"world, at {self._world_hz:g} Hz. Make its chunks and its action_horizon at least "
                f"{math.ceil(1 / self._steps_per_action)} long."
            )
        first = math.floor(step / self._steps_per_action)
        # A faster policy has several actions that are due at this step. Equal chunks begin with a multiple of `count`.
        whole_chunks = first - first % count
        if self._due_at(whole_chunks) == step:
            first = whole_chunks
        return self._due_at(first + count) - step

    def _due_at(self, action: int) -> int:
        return math.ceil(action * self._steps_per_action)


def _spread(changes: np.ndarray, steps: int) -> np.ndarray:
    """Changes for `steps` steps that trace the same path as these, at the same pace."""
    count = len(changes)
    edges = np.arange(steps + 1) * count / steps
    starts = np.maximum(edges[:-1, None], np.arange(count))
    ends = np.minimum(edges[1:, None], np.arange(count) + 1)
    shares = (ends - starts).clip(min=0)
    return (shares[:, :, None] * changes).sum(axis=1)
