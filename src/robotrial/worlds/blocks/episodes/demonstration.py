"""The high-level actions that a dataset has recorded for an episode."""

import json
import re
from itertools import groupby
from typing import NamedTuple

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.row import text_of

_ACTION, _ARGUMENTS = "action.high_level_action", "action.high_level_args"
_NO_SKILL = ("", "init", "move_to", "nudge", "stop", "done", "reach-goal")
_LABELS = {"pnp_table_block": "stack", "pnp_block_table": "unstack", "pnp_table_table": "move on table"}
_TURNS = {"reorient": "flip", "rotate": "rotate"}


class Action(NamedTuple):
    name: str
    arguments: str
    """A JSON list, with the gripper first."""
    end: int
    """The row after its last."""


def read_actions(dataset: LeRobotDataset, index: int) -> list[Action]:
    """Empty for a dataset that records none."""
    table = dataset.rows(index, (_ACTION, _ARGUMENTS))
    if _ACTION not in table.column_names:
        return []
    arguments = table[_ARGUMENTS].to_pylist() if _ARGUMENTS in table.column_names else [""] * len(table)
    actions, end = [], 0
    for (name, cell), rows in groupby(zip(table[_ACTION].to_pylist(), arguments, strict=True)):
        end += len(list(rows))
        actions.append(Action(text_of(name).lower(), text_of(cell), end))
    return actions


def action_names(text: str) -> list[str]:
    """Those that `--init-after-hl-action` lists."""
    names = re.findall(r"[^\s,;|]+", text.lower())
    return [*names, "reorient"] if "flip" in names else names


def row_after(actions: list[Action], names: list[str]) -> int:
    """The row that follows the last action with one of these names, or 0 if there is none."""
    if not actions:
        raise InputError(f"--init-after-hl-action needs the column {_ACTION}. Export the dataset with it.")
    last = next((action for action in reversed(actions) if action.name in names), None)
    if last and last.end == actions[-1].end:
        raise InputError(
            f"--init-after-hl-action leaves nothing to do, as it ends with {last.name}. "
            "Name another action, or leave the episode out with --episode-indices."
        )
    return last.end if last else 0


def skill_label(actions: list[Action]) -> str | None:
    """As in ToyBlocks, repeats of an action count as one, whatever their arguments."""
    skills = (action for action in actions if action.name not in _NO_SKILL)
    distinct = [next(repeats) for _, repeats in groupby(skills, key=lambda action: action.name)]
    if len(distinct) != 1:
        return " + ".join(action.name for action in distinct) or None
    name, arguments, _ = distinct[0]
    if name not in _TURNS:
        return _LABELS.get(name, name)
    try:
        return f"{_TURNS[name]} {json.loads(arguments.lower())[2].removesuffix('_flip')}"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # No score needs the direction.
        return _TURNS[name]
