"""A trial's actions as the world takes them and in ToyBlocks' columns, with the gains in force for each."""

import numpy as np

from robotrial.core.columns import Column, Repeated
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.physics.control import ABSOLUTE, CLOSE, OPEN, targets_of
from robotrial.worlds.blocks.physics.gain_switch import modes_of
from robotrial.worlds.blocks.physics.state import FINGER_OPEN_BELOW
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.gain_columns import with_gripper
from robotrial.worlds.blocks.recordings.trials import Trials
from robotrial.worlds.blocks.workcell import ARM_JOINTS, Gains

# The parts of a step. They are also those of a policy's action.
_JOINT_TARGETS = slice(0, ARM_JOINTS)
_GRIPPER = ARM_JOINTS
_MODE = _GRIPPER + 1
_STEP_WIDTH = _MODE + 1

_LEAST_STIFF_GAIN = 200
"""An arm with fixed gains is recorded as stiff if its first four joints have at least this stiffness."""


def action_columns(trials: Trials, with_mode: bool, with_gripper_gains: bool = False) -> dict[str, Column]:
    """Build the columns of the actions and the gains. The closing row of each trial repeats its last action.

    Args:
        trials: The trials.
        with_mode: Give `action` a ninth column, which switches the gains.
        with_gripper_gains: Give the gains of all 13 joints, and not only of the arm's.
    """
    steps_by_trial = []
    gains: list[Gains] = []
    rows_per_gains: list[int] = []
    for rollout, episode in zip(trials.rollouts, trials.episodes, strict=True):
        steps = _steps(rollout, episode)
        steps_by_trial.append(steps)

        trial_gains, row_counts = _gains_in_turn(episode, steps[:, _MODE])
        gains += trial_gains
        rows_per_gains += row_counts

    rows = np.concatenate(steps_by_trial, dtype=np.float32)
    actions = rows.copy()
    actions[:, _GRIPPER] = np.where(rows[:, _GRIPPER], CLOSE, OPEN)
    if not with_mode:
        actions = actions[:, :_MODE]

    closed_angles = np.array([episode.gains.finger_closed for episode in trials.episodes], dtype=np.float32)
    columns: dict[str, Column] = {
        "action": actions,
        column_names.JOINT_TARGET: rows[:, _JOINT_TARGETS],
        column_names.RELATIVE_JOINT_TARGET: rows[:, _JOINT_TARGETS] - trials.joints,
        column_names.GRIPPER_TARGET: rows[:, _GRIPPER],
        column_names.GRIPPER_RAW: rows[:, _GRIPPER] * np.repeat(closed_angles, trials.lengths),
        column_names.PD_MODE: rows[:, _MODE],
    }

    for field, column in column_names.GAINS.items():
        values = np.array([getattr(run_gains, field) for run_gains in gains], dtype=np.float32)
        if with_gripper_gains:
            values = with_gripper(field, values)
        columns[column] = Repeated(values, np.array(rows_per_gains))
    return columns


def switches_gains(rollout: Rollout, episode: BlocksEpisode) -> bool:
    """Whether any of a trial's actions was carried out under other gains than the trial started with."""
    if not isinstance(episode, TwoModeEpisode):
        return False
    return bool(np.any(_modes(episode, rollout.actions) != episode.pd_mode))


def _steps(rollout: Rollout, episode: BlocksEpisode) -> np.ndarray:
    """A trial's absolute targets and modes, with shape (rows, `_STEP_WIDTH`). One without actions holds still."""
    if not len(rollout.actions):
        return _holding_step(episode)[None]

    control_mode = rollout.record.get("control_mode", ABSOLUTE)
    angles_before = rollout.states[:-1, state_layout.ARM_AND_FINGER_ANGLES]

    steps = np.empty((len(rollout.actions), _STEP_WIDTH))
    steps[:, :_MODE] = targets_of(control_mode, episode, angles_before, rollout.actions)
    steps[:, _MODE] = _modes(episode, rollout.actions)
    return np.vstack([steps, steps[-1]])


def _holding_step(episode: BlocksEpisode) -> np.ndarray:
    """The step that keeps the arm, the gripper and the gains as they are at an episode's start."""
    is_closed = episode.gripper_closed
    if is_closed is None:
        is_closed = episode.finger >= FINGER_OPEN_BELOW
    return np.array([*episode.joints, is_closed, _start_mode(episode)], dtype=float)


def _start_mode(episode: BlocksEpisode) -> int:
    if isinstance(episode, TwoModeEpisode):
        return episode.pd_mode
    is_stiff = min(episode.gains.stiffness[:4]) >= _LEAST_STIFF_GAIN
    return STIFF if is_stiff else COMPLIANT


def _modes(episode: BlocksEpisode, actions: np.ndarray) -> np.ndarray | int:
    """The mode that each action was carried out in, or a single one if it cannot have changed."""
    if isinstance(episode, TwoModeEpisode) and actions.shape[1] > _MODE:
        return modes_of(episode.pd_mode, actions[:, _MODE])
    return _start_mode(episode)


def _gains_in_turn(episode: BlocksEpisode, modes: np.ndarray) -> tuple[list[Gains], list[int]]:
    """The gains that a trial had one after the other, and the number of rows that each lasted."""
    row_count = len(modes)
    if not isinstance(episode, TwoModeEpisode):
        return [episode.gains], [row_count]

    starts = np.flatnonzero(np.diff(modes, prepend=-1))
    gains = [episode.gains if mode == episode.pd_mode else episode.other_gains for mode in modes[starts]]
    row_counts = np.diff(starts, append=row_count).tolist()
    return gains, row_counts
