"""The high-level actions that a dataset has recorded for an episode."""

import json
import re
from itertools import groupby
from typing import NamedTuple

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.cells import JSON_FAULTS, text_of
from robotrial.worlds.blocks.episodes.column_names import COMMAND, HIGH_LEVEL_ACTION, HIGH_LEVEL_ARGUMENTS

_COLUMNS = (HIGH_LEVEL_ACTION, HIGH_LEVEL_ARGUMENTS, COMMAND)
_NO_SKILL = ("", "init", "move_to", "nudge", "stop", "done", "reach-goal")
"""The actions that do not count towards an episode's skill label."""
_MOVE_LABELS = {"pnp_table_block": "stack", "pnp_block_table": "unstack", "pnp_table_table": "move on table"}
_TURN_LABELS = {"reorient": "flip", "rotate": "rotate"}


class Action(NamedTuple):
    """One high-level action, which spans consecutive rows of an episode."""

    name: str
    arguments: str
    """The arguments as a JSON list, with the gripper first."""
    end: int
    """The row after the action's last."""


def read_actions(dataset: LeRobotDataset, index: int) -> list[Action]:
    """Read the high-level actions of an episode in their order. A dataset without their column has none."""
    rows = dataset.rows(index, _COLUMNS)
    if HIGH_LEVEL_ACTION not in rows.column_names:
        return []

    name_cells = rows[HIGH_LEVEL_ACTION].to_pylist()
    if HIGH_LEVEL_ARGUMENTS in rows.column_names:
        argument_cells = rows[HIGH_LEVEL_ARGUMENTS].to_pylist()
    else:
        argument_cells = [""] * len(rows)

    actions = []
    end = 0
    for (name, arguments), equal_rows in groupby(zip(name_cells, argument_cells, strict=True)):
        end += len(list(equal_rows))
        actions.append(Action(text_of(name).lower(), text_of(arguments), end))
    return actions


def count_commands(dataset: LeRobotDataset, index: int) -> int | None:
    """How many commands, such as `pick`, an episode's annotation has before `done`. `None` if it has no annotation."""
    rows = dataset.rows(index, _COLUMNS)
    if COMMAND not in rows.column_names:
        return None

    # A command that is given again within another action counts again.
    stretches = [cells for cells, _ in groupby(zip(*rows.to_pydict().values(), strict=True))]
    commands = [(*action, text_of(command).lower()) for *action, command in stretches]
    motions = [command for command in commands if command[-1] not in ("", "done")]
    return len(list(groupby(motions)))


def action_names(text: str) -> list[str]:
    """Split the value of `--init-after-hl-action` into names. `flip` also stands for `reorient`."""
    names = re.findall(r"[^\s,;|]+", text.lower())
    if "flip" in names:
        names.append("reorient")
    return names


def row_after(actions: list[Action], names: list[str]) -> int:
    """The row that follows the last action with one of these names, or 0 if there is none.

    Raises:
        InputError: If no actions are recorded, or if the episode ends with that action.
    """
    if not actions:
        raise InputError(f"--init-after-hl-action needs the column {HIGH_LEVEL_ACTION}. Export the dataset with it.")

    matching = [action for action in actions if action.name in names]
    if not matching:
        return 0

    last = matching[-1]
    if last.end == actions[-1].end:
        raise InputError(
            f"--init-after-hl-action leaves nothing to do, as it ends with {last.name}. "
            "Name another action, or leave the episode out with --episode-indices."
        )
    return last.end


def skill_label(actions: list[Action]) -> str | None:
    """Name the skill that these actions demonstrate, as in "stack" or "flip left". It is `None` if they show none.

    As in ToyBlocks, repeats of an action count as one, whatever their arguments.
    """
    skills = [action for action in actions if action.name not in _NO_SKILL]
    distinct = [next(repeats) for _, repeats in groupby(skills, key=lambda action: action.name)]
    if not distinct:
        return None
    if len(distinct) > 1:
        return " + ".join(action.name for action in distinct)

    skill = distinct[0]
    if skill.name in _TURN_LABELS:
        return _turn_label(skill)
    return _MOVE_LABELS.get(skill.name, skill.name)


def _turn_label(action: Action) -> str:
    """The label of a flip or a rotation, with its direction if the arguments give one."""
    label = _TURN_LABELS[action.name]
    try:
        arguments = json.loads(action.arguments.lower())
        direction = arguments[2].removesuffix("_flip")
    except JSON_FAULTS:  # No score needs the direction.
        return label
    return f"{label} {direction}"
