"""A trial's commands in ToyBlocks' columns: skills with their points, and the PDDL actions that they make up."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated
from robotrial.core.commands import FLIPS, PICK, PLACE, ROTATIONS
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics.scene import ROBOT_JOINTS
from robotrial.worlds.blocks.scoring.predicates import stacked_pairs

_TABLE = "workspace_table"
_NO_POINT = (np.nan, np.nan)
_Span = tuple[int, Any, Any]
"""The row at which two values begin."""


def annotations(rollouts: Sequence[Rollout], episodes: Sequence[BlocksEpisode]) -> dict[str, Column]:
    """Empty text and NaN stand where there was no command."""
    commands = [
        [(0, "", _NO_POINT), *((one["step"], one["skill"], one["point"] or _NO_POINT) for one in listed)]
        for listed in (rollout.record.get("commands", ()) for rollout in rollouts)
    ]
    actions = [[(0, "", ""), *_actions(*pair)] for pair in zip(rollouts, episodes, strict=True)]
    skills, points, per_command = _runs(rollouts, commands)
    names, arguments, per_action = _runs(rollouts, actions)
    return {
        "goal.action": Repeated(skills, per_command),
        "goal.position": Repeated(np.array(points, dtype=np.float32), per_command),
        "action.high_level_action": Repeated(names, per_action),
        "action.high_level_args": Repeated(arguments, per_action),
    }


def _runs(rollouts: Sequence[Rollout], spans: Sequence[list[_Span]]) -> tuple[list[Any], list[Any], np.ndarray]:
    runs = [
        (first, second, end - start)
        for rollout, own in zip(rollouts, spans, strict=True)
        for (start, first, second), (end, _, _) in pairwise([*own, (len(rollout.states), None, None)])
        if end > start
    ]
    firsts, seconds, counts = zip(*runs, strict=True)
    return list(firsts), list(seconds), np.array(counts)


def _actions(rollout: Rollout, episode: BlocksEpisode) -> Iterator[_Span]:
    """A pick and the place after it are one action. A pick or a place on its own is named as its skill."""
    goals, names = list(rollout.record.get("sub_goals", ())), [block.name for block in episode.blocks]
    poses = rollout.states[:, 7 + ROBOT_JOINTS :].reshape(len(rollout.states), -1, 7)
    while goals:
        first = last = goals.pop(0)
        skill, name, start = first["skill"], first["block"], first["start_step"]
        if skill == PICK and goals and goals[0]["skill"].startswith(PLACE) and goals[0]["block"] == name:
            last = goals.pop(0)
        block, arguments = names.index(name), []
        likeness = np.abs(poses[[start, last["end_step"]], block, 3:] @ workcell.ORIENTATION_QUATERNIONS.T)
        orientations = [f"o{number + 1}" for number in likeness.argmax(axis=1).tolist()]
        if last is not first:
            below = dict(stacked_pairs(poses[start, :, :3], episode.edge)) if first["from_block"] else {}
            ends = (names[below[block]] if block in below else _TABLE, last["name"].split()[-1])
            skill = "pnp_" + "_".join("table" if end == _TABLE else "block" for end in ends)
            arguments = [*[*(end for end in ends if end != _TABLE), _TABLE][:2], *orientations]
        elif skill in (*FLIPS, *ROTATIONS):
            arguments = [skill.split()[1], *orientations, _TABLE]
            skill = "reorient" if skill in FLIPS else "rotate"
        yield start, skill, json.dumps(["robot", name, *arguments])
