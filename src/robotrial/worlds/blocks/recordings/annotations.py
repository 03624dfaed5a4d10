"""A trial's commands in ToyBlocks' columns: skills with their points, and the PDDL actions that they make up."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.columns import Column, Repeated
from robotrial.core.commands import FLIPS, PICK, PLACE, ROTATIONS, Command
from robotrial.core.trial import Rollout
from robotrial.goals import domain
from robotrial.worlds.blocks import pushes
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.recordings import state_layout
from robotrial.worlds.blocks.recordings.symbolic_state import describe_state, nearest_orientations
from robotrial.worlds.blocks.scoring.predicates import stacked_pairs

_TABLE = domain.TABLES[0]
_NO_POINT = (np.nan, np.nan)

_SubGoal = Mapping[str, Any]
"""An entry of `sub_goals` in a trial's record."""


class _Span(NamedTuple):
    """A command or a PDDL action, which lasts until the next one starts."""

    start: int
    """The first row."""
    name: str
    argument: Any
    """The point and the target of a command, or the arguments of a PDDL action as JSON."""


def annotations(rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode]) -> dict[str, Column]:
    """Build the columns that say which command and PDDL action each row belongs to, and from which facts.

    Empty text and points that are not finite stand where there was no command.

    Args:
        rollouts: The trials, whose rows follow each other in the columns.
        episodes: The episode of each trial.
    """
    commands = []
    actions = []
    symbolic_states = []
    for rollout, episode in zip(rollouts, episodes, strict=True):
        row_count = len(rollout.states)
        commands += _with_lengths(list(_command_spans(rollout, episode)), row_count)

        start = 0
        for name, arguments, length in _with_lengths(list(_action_spans(rollout, episode)), row_count):
            actions.append((name, arguments, length))
            symbolic_states.append(describe_state(rollout.states[start], episode))
            start += length

    skills, pixels, command_lengths = zip(*commands, strict=True)
    points, targets = np.array(pixels, dtype=np.float32).swapaxes(0, 1)
    action_names, action_arguments, action_lengths = zip(*actions, strict=True)
    return {
        column_names.COMMAND: Repeated(list(skills), np.array(command_lengths)),
        column_names.POINT: Repeated(points, np.array(command_lengths)),
        column_names.TARGET_POINT: Repeated(
            np.nan_to_num(targets, nan=column_names.NO_POINT), np.array(command_lengths)
        ),
        column_names.HIGH_LEVEL_ACTION: Repeated(list(action_names), np.array(action_lengths)),
        column_names.HIGH_LEVEL_ARGUMENTS: Repeated(list(action_arguments), np.array(action_lengths)),
        column_names.SYMBOLIC_STATE: Repeated(symbolic_states, np.array(action_lengths)),
    }


def _with_lengths(spans: list[_Span], row_count: int) -> list[tuple[str, Any, int]]:
    """The name, the argument and the number of rows of each span of a trial that has any rows."""
    ends = [span.start for span in spans[1:]]
    ends.append(row_count)

    runs = []
    for span, end in zip(spans, ends, strict=True):
        if end > span.start:
            runs.append((span.name, span.argument, end - span.start))
    return runs


def _command_spans(rollout: Rollout, episode: BlocksEpisode) -> Iterator[_Span]:
    """A span for each command. As in ToyBlocks, the points of a push follow its two blocks, so each row is a span."""
    yield _Span(0, "", (_NO_POINT, _NO_POINT))  # The rows before the first command.

    entries = rollout.record.get("commands", ())
    ends = [entry["step"] for entry in entries[1:]]
    ends.append(len(rollout.states))
    for entry, end in zip(entries, ends, strict=False):
        command = Command.from_json(entry)
        start = entry["step"]
        push = None
        if command.is_push:
            push = pushes.push_meant(episode, _positions(rollout.states[start], episode), command)
        if push is None:
            yield _Span(start, command.skill, (command.point or _NO_POINT, command.target or _NO_POINT))
            continue

        positions = _positions(rollout.states[start:end], episode)[:, [push.block, push.neighbour]]
        for row, pixels in enumerate(episode.cameras[0].project(positions), start):
            yield _Span(row, command.skill, pixels)


def _action_spans(rollout: Rollout, episode: BlocksEpisode) -> Iterator[_Span]:
    """A pick and the place after it are one action. A pick or a place on its own is named as its skill."""
    yield _Span(0, "", "")  # The rows before the first action.

    pending = list(rollout.record.get("sub_goals", ()))
    while pending:
        sub_goal = pending.pop(0)
        skill = sub_goal["skill"]

        if pending and _is_pick_and_place(sub_goal, pending[0]):
            name, arguments = _pick_and_place(sub_goal, pending.pop(0), rollout.states, episode)
        elif skill in FLIPS or skill in ROTATIONS:
            name, arguments = _turn(sub_goal, rollout.states, episode)
        elif "neighbour" in sub_goal:
            name, arguments = _push(sub_goal, episode)
        else:
            name = skill
            arguments = []
        yield _Span(sub_goal["start_step"], name, json.dumps(["robot", sub_goal["block"], *arguments]))


def _is_pick_and_place(first: _SubGoal, second: _SubGoal) -> bool:
    return first["skill"] == PICK and second["skill"].startswith(PLACE) and second["block"] == first["block"]


def _pick_and_place(
    pick: _SubGoal, place: _SubGoal, states: np.ndarray, episode: BlocksEpisode
) -> tuple[str, list[str]]:
    """The action's name, as in `pnp_table_block`, and its arguments after the robot and the block."""
    block = _index_of(pick["block"], episode)
    source = _TABLE
    if pick["from_block"]:
        source = _support_of(block, states[pick["start_step"]], episode)
    destination = place["name"].split()[-1]

    # ToyBlocks lists the blocks first, and then the table if there are fewer than two.
    supports = [support for support in (source, destination) if support != _TABLE]
    if len(supports) < 2:
        supports.append(_TABLE)

    name = f"pnp_{_kind_of(source)}_{_kind_of(destination)}"
    orientations = _orientations(states, block, pick["start_step"], place["end_step"])
    return name, [*supports, *orientations]


def _turn(sub_goal: _SubGoal, states: np.ndarray, episode: BlocksEpisode) -> tuple[str, list[str]]:
    """The action's name for a flip or a rotation, and its arguments after the robot and the block."""
    skill = sub_goal["skill"]
    name = "reorient" if skill in FLIPS else "rotate"
    _, direction = skill.split()
    if direction in ("left", "right"):
        direction += "_flip"  # As the domain names them.

    block = _index_of(sub_goal["block"], episode)
    orientations = _orientations(states, block, sub_goal["start_step"], sub_goal["end_step"])
    return name, [direction, *orientations, _TABLE]


def _push(sub_goal: _SubGoal, episode: BlocksEpisode) -> tuple[str, list[str]]:
    """The action's name for a push, and its arguments after the robot and the block."""
    block = _index_of(sub_goal["block"], episode)
    neighbour = _index_of(sub_goal["neighbour"], episode)
    return pushes.action_name(episode, sub_goal["skill"], block, neighbour), [sub_goal["neighbour"], _TABLE]


def _positions(states: np.ndarray, episode: BlocksEpisode) -> np.ndarray:
    """The centres (..., blocks, 3) of the blocks in recorded states (..., width)."""
    return state_layout.all_block_poses(states, len(episode.blocks))[..., :3]


def _index_of(block_name: str, episode: BlocksEpisode) -> int:
    return [block.name for block in episode.blocks].index(block_name)


def _kind_of(support: str) -> str:
    return "table" if support == _TABLE else "block"


def _support_of(block: int, state: np.ndarray, episode: BlocksEpisode) -> str:
    """The name of what a block stands on in one state."""
    below = dict(stacked_pairs(_positions(state, episode), episode.edge))
    if block not in below:
        return _TABLE
    return episode.blocks[below[block]].name


def _orientations(states: np.ndarray, block: int, start: int, end: int) -> list[str]:
    """The nearest of o1 to o24 to a block's orientation, in the rows `start` and `end`."""
    return nearest_orientations(state_layout.block_poses(states, block)[[start, end], 3:])
