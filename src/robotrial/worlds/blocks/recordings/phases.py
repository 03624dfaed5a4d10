"""The phase of its skill that each row is in, under the names of ToyBlocks' low-level actions.

A phase is read from what the robot does, so the rows of a learned low level have them as the oracle's do.
"""

import json
from collections.abc import Mapping

import numpy as np

from robotrial.core.columns import Column, Repeated, rows_of
from robotrial.core.commands import DONE, FLIPS, PICK, PLACE, PLACE_ON_TABLE, PUSH, PUSHES, ROTATIONS
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.physics.control import FULLY_OPEN_BELOW_RAD
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.trials import Trials
from robotrial.worlds.blocks.workcell import CONTROL_HZ

LIFTING = "grasp_delta_traj"
"""The phase of a pick in which the fingers have closed."""

_FIRST_OPENING = "init_gripper_open_traj"
_CLOSING = "gripper_close_traj"
_OPENING = "gripper_open_traj"
_SECONDARY = {"": "", _FIRST_OPENING: "gripper_open", _OPENING: "gripper_open", _CLOSING: "gripper_close"}
"""`goal.action_secondary` in the phases in which it is not `move_robot`."""

_FINGER_STILL_BELOW_RAD_S = 0.1
_ABOVE_RELEASE_M = 0.01


def phase_columns(trials: Trials, actions: Mapping[str, Column]) -> dict[str, Column]:
    """Build the columns of the low-level actions. They are empty in a row without a command that names a skill.

    Args:
        trials: The trials.
        actions: Their columns of actions.
    """
    starts, skills = _commands(trials)
    command_lengths = np.diff(starts, append=trials.lengths.sum())
    command_starts = np.repeat(starts, command_lengths)
    command_ends = np.repeat(starts + command_lengths, command_lengths)

    def during(*wanted: str) -> np.ndarray:
        return np.repeat([skill in wanted for skill in skills], command_lengths)

    rows = np.arange(len(command_starts))
    before, after = trials.step_rows
    finger = trials.robot_states[:, state_layout.FINGER_ANGLE]
    finger_speeds = (finger[after] - finger[before]) * CONTROL_HZ
    is_closed = rows_of(actions[column_names.GRIPPER_TARGET]) > 0
    is_closing = is_closed & (finger_speeds > _FINGER_STILL_BELOW_RAD_S)
    is_opening = ~is_closed & (finger_speeds < -_FINGER_STILL_BELOW_RAD_S) & (finger > FULLY_OPEN_BELOW_RAD)
    has_closed = np.maximum.accumulate(np.where(is_closed, rows, -1)) >= command_starts

    is_lowering = _is_lowering(trials, is_closed, command_ends)

    # The first phase whose condition holds is the row's.
    picks = during(PICK)
    places = during(PLACE, PLACE_ON_TABLE)
    pushes = during(PUSH, *PUSHES)
    conditions = {
        _FIRST_OPENING: is_opening & (picks | (during(*FLIPS, *ROTATIONS) & ~has_closed)),
        _CLOSING: picks & is_closing,
        LIFTING: picks & is_closed,
        "grasp_traj": picks,
        _OPENING: (places | pushes) & is_opening,
        "lift_traj": places & ~is_closed,
        "place_delta_traj": places & is_lowering,
        "place_traj": places,
        "push_traj": pushes,
        "noop_traj": during(DONE),
    }
    for name, turns in (("reorient", during(*FLIPS)), ("rotate", during(*ROTATIONS))):
        conditions[f"{name}_start_traj"] = turns & ~has_closed
        conditions[f"{name}_traj"] = turns & (is_closed | is_opening)
        conditions[f"{name}_retract_traj"] = turns

    names = [*conditions, ""]
    phases = np.select(list(conditions.values()), range(len(conditions)), default=len(conditions))
    phase_starts = np.flatnonzero(np.diff(phases, prepend=-1))
    counts = np.diff(phase_starts, append=len(phases))

    def column(texts: list[str]) -> Repeated:
        return Repeated([texts[phase] for phase in phases[phase_starts].tolist()], counts)

    return {
        column_names.LOW_LEVEL_ACTION: column(names),
        column_names.LOW_LEVEL_ARGUMENTS: column([_arguments(name) for name in names]),
        column_names.SECONDARY_COMMAND: column([_SECONDARY.get(name, "move_robot") for name in names]),
    }


def _is_lowering(trials: Trials, is_closed: np.ndarray, command_ends: np.ndarray) -> np.ndarray:
    """Whether each row's hand stays above one point from then on, until it lets go there within the same command."""
    positions, _ = trials.hand_pose
    release_rows = _next_rows(~is_closed)
    to_release = positions[release_rows.clip(max=len(positions) - 1), :2] - positions[:, :2]
    is_away = np.linalg.norm(to_release, axis=1) > _ABOVE_RELEASE_M
    return release_rows < np.minimum(command_ends, _next_rows(is_away))


def _next_rows(flags: np.ndarray) -> np.ndarray:
    """For each row, the first from it on whose flag is set. It is the number of rows if there is none."""
    flagged_rows = np.where(flags, np.arange(len(flags)), len(flags))
    return np.minimum.accumulate(flagged_rows[::-1])[::-1]


def _commands(trials: Trials) -> tuple[np.ndarray, list[str]]:
    """The first row and the skill of each command. Each trial begins with one without a skill, of any length."""
    starts = []
    skills = []
    for rollout, first_row, length in zip(trials.rollouts, trials.first_rows, trials.lengths, strict=True):
        starts.append(first_row)
        skills.append("")
        for command in rollout.record.get("commands", ()):
            starts.append(first_row + min(command["step"], length))
            skills.append(command["skill"])
    return np.array(starts), skills


def _arguments(phase: str) -> str:
    """A phase's arguments, which in ToyBlocks only repeat its name."""
    if not phase:
        return ""
    return json.dumps({"ll_action_name": phase})
