"""A trial's actions in ToyBlocks' columns, with the gains that each was carried out under."""

from collections.abc import Sequence

import numpy as np

from robotrial.core.columns import Column, Repeated, joined
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.physics.control import ABSOLUTE, targets_of
from robotrial.worlds.blocks.physics.gain_switch import modes_of
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.workcell import ARM_JOINTS, Gains

# The parts of a step. The first three are also those of a policy's action.
_JOINT_TARGETS = slice(0, ARM_JOINTS)
_GRIPPER = ARM_JOINTS
_MODE = _GRIPPER + 1
_HAS_ACTION = _MODE + 1
_STEP_WIDTH = _HAS_ACTION + 1

_LEAST_STIFF_GAIN = 200
"""An arm with fixed gains is recorded as stiff if its first four joints have at least this stiffness."""


def action_columns(
    rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode], joints: np.ndarray
) -> dict[str, Column]:
    """Build the columns of the actions and the gains. The last row of each trial has zeros for its action.

    Args:
        rollouts: The trials, whose rows follow each other in the columns.
        episodes: The episode of each trial.
        joints: The arm's angles in all those rows, with shape (rows, 7). The column `action` is relative to them.
    """
    steps_by_trial = []
    gains: list[Gains] = []
    rows_per_gains: list[int] = []
    for rollout, episode in zip(rollouts, episodes, strict=True):
        steps = _steps(rollout, episode)
        steps_by_trial.append(steps)

        trial_gains, row_counts = _gains_in_turn(episode, steps[:, _MODE], len(rollout.states))
        gains += trial_gains
        rows_per_gains += row_counts

    rows = joined(steps_by_trial, _STEP_WIDTH, closing_row=True)
    joint_changes = (rows[:, _JOINT_TARGETS] - joints) * rows[:, _HAS_ACTION, None]
    columns: dict[str, Column] = {
        "action": np.column_stack([joint_changes, rows[:, _GRIPPER], rows[:, _MODE]]),
        column_names.JOINT_TARGET: rows[:, _JOINT_TARGETS],
        column_names.GRIPPER_TARGET: rows[:, _GRIPPER],
        column_names.PD_MODE: rows[:, _MODE],
    }

    for field, column in column_names.GAINS.items():
        values = np.array([getattr(run_gains, field) for run_gains in gains], dtype=np.float32)
        columns[column] = Repeated(values, np.array(rows_per_gains))
    return columns


def _steps(rollout: Rollout, episode: BlocksEpisode) -> np.ndarray:
    """A trial's absolute targets and modes, with shape (steps, `_STEP_WIDTH`)."""
    control_mode = rollout.record.get("control_mode", ABSOLUTE)
    angles_before = rollout.states[:-1, state_layout.ARM_AND_FINGER_ANGLES]

    steps = np.empty((len(rollout.actions), _STEP_WIDTH))
    steps[:, :_MODE] = targets_of(control_mode, episode, angles_before, rollout.actions)
    steps[:, _MODE] = _modes(episode, rollout.actions)
    steps[:, _HAS_ACTION] = 1
    return steps


def _modes(episode: BlocksEpisode, actions: np.ndarray) -> np.ndarray | int:
    """The mode that each action was carried out in, or a single one for an arm with fixed gains."""
    if not isinstance(episode, TwoModeEpisode):
        is_stiff = min(episode.gains.stiffness[:4]) >= _LEAST_STIFF_GAIN
        return STIFF if is_stiff else COMPLIANT

    if actions.shape[1] > _MODE:
        return modes_of(episode.pd_mode, actions[:, _MODE])
    no_requests = np.full(len(actions), np.nan)
    return modes_of(episode.pd_mode, no_requests)


def _gains_in_turn(episode: BlocksEpisode, modes: np.ndarray, row_count: int) -> tuple[list[Gains], list[int]]:
    """The gains that a trial had one after the other, and the number of rows that each lasted."""
    # The only row of a trial without actions has the gains that it starts with.
    if not isinstance(episode, TwoModeEpisode) or len(modes) == 0:
        return [episode.gains], [row_count]

    starts = np.flatnonzero(np.diff(modes, prepend=-1))
    gains = [episode.gains if mode == episode.pd_mode else episode.other_gains for mode in modes[starts]]
    row_counts = np.diff(starts, append=row_count).tolist()
    return gains, row_counts
