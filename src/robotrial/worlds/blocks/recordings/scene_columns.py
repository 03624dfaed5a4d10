"""The columns in ToyBlocks' layout that say what an episode is: its goal, its scene and its origin."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import STIFF, TwoModeEpisode
from robotrial.worlds.blocks.episodes.look import PLAIN

PARKED_POSE = (0, 0, -10, 1, 0, 0, 0)
"""The pose of a block that an episode lacks. As in ToyBlocks, it is under the floor."""

_TABLE_QUATERNION = (0.5**0.5, 0, 0, -(0.5**0.5))
"""ToyBlocks' table is turned by a quarter about the vertical."""
_UNSCALED = (1, 1, 1)
"""A cube is built at its size, and is no scaled copy of a mesh. ToyBlocks records the same."""
_NO_PROFILE = -1
"""ToyBlocks' value for a scene that has its own size and friction, and not those of one of a few profiles."""
_WHOLE_NUMBERS = (column_names.PROFILE_ID, column_names.INSTANCE_ID)


def constant_columns(
    records: Sequence[dict[str, Any]], episodes: Sequence[BlocksEpisode], lengths: np.ndarray
) -> dict[str, Column]:
    """The columns that have the same value in all rows of an episode, given the record of each one's trial."""
    cells_by_episode = []
    for record, episode in zip(records, episodes, strict=True):
        cells_by_episode.append(_constant_cells(episode, record))

    columns: dict[str, Column] = {}
    for name in cells_by_episode[0]:
        values = [cells[name] for cells in cells_by_episode]
        if isinstance(values[0], str):
            columns[name] = Repeated(values, lengths)
        else:
            dtype = np.int64 if name in _WHOLE_NUMBERS else np.float32
            columns[name] = Repeated(np.array(values, dtype=dtype), lengths)
    return columns


def _constant_cells(episode: BlocksEpisode, record: dict[str, Any]) -> dict[str, Any]:
    table_x, table_y, table_top = episode.table_top
    table_z = table_top - workcell.TABLE_TOP
    looks = _block_variable_map(episode)
    glyphs = {name: look["glyph"] for name, look in looks.items() if "glyph" in look}
    return {
        column_names.PROFILE_ID: _NO_PROFILE,
        column_names.GOAL: episode.pddl_goal,
        column_names.PROMPT: episode.prompt,
        column_names.BLOCK_VARIABLE_MAP: json.dumps(looks),
        column_names.GLYPH_MAP: json.dumps(glyphs) if glyphs else "",
        column_names.OWN_SCENE: json.dumps(_own_scene(episode, record)),
        column_names.SCENE_ID: episode.preset,
        column_names.ROBOT_ID: record.get("robot_id") or _nearest_robot_id(episode.gains),
        column_names.SOURCE_PROBLEM: record.get("source_problem") or "",
        column_names.INSTANCE_ID: record.get("episode_index", episode.index),
        column_names.TABLE_POSE: (table_x, table_y, table_z, *_TABLE_QUATERNION),
        column_names.TABLE_HEIGHT_DELTA: table_z,
        column_names.CUBE_EDGE: episode.edge,
        column_names.BLOCK_SCALE: _UNSCALED,
        column_names.BLOCK_FRICTION: (episode.block_friction, episode.block_friction, 0),
        column_names.TABLE_FRICTION: episode.table_friction,
    }


def _own_scene(episode: BlocksEpisode, record: dict[str, Any]) -> dict[str, Any]:
    """What ToyBlocks' columns cannot say about an episode."""
    own_scene: dict[str, Any] = {"blocks": {block.name: block.types for block in episode.blocks}}

    if episode.unsettled or episode.gripper_closed is not None:
        own_scene["unsettled"] = episode.unsettled
        own_scene["gripper_closed"] = episode.gripper_closed

    if column_names.RECORDED_BY in record:
        own_scene[column_names.RECORDED_BY] = record[column_names.RECORDED_BY]
    if episode.added_mass:
        own_scene["added_mass"] = episode.added_mass
    if episode.friction_scale != 1:
        own_scene["friction_scale"] = episode.friction_scale
    if episode.look != PLAIN:
        own_scene["look"] = asdict(episode.look)
    if episode.shove is not None:
        own_scene["shove"] = asdict(episode.shove)
        own_scene["shove_step"] = record.get("shove_step")

    if isinstance(episode, TwoModeEpisode):
        gains_by_mode = [vars(episode.gains), vars(episode.other_gains)]
        if episode.pd_mode == STIFF:
            gains_by_mode.reverse()
        own_scene["pd_mode"] = episode.pd_mode
        own_scene["gains"] = gains_by_mode
    return own_scene


def _block_variable_map(episode: BlocksEpisode) -> dict[str, Any]:
    """The look of each block that does not look as its name says."""
    looks = {}
    for block in episode.blocks:
        look = _unusual_look(block.name, block.color, block.glyph)
        if look:
            looks[block.name] = look
    return looks


@lru_cache(maxsize=1024)
def _unusual_look(name: str, color: workcell.Vector, glyph: str | None) -> dict[str, Any] | None:
    """A block's entry in `block_variable_map`, or `None` if it looks as its name says."""
    as_named = Block.named(name, position=(), quaternion=())
    if color == as_named.color and glyph == as_named.glyph:
        return None
    if glyph:
        return {"from": name, "kind": "glyph", "glyph": glyph}
    return {"from": name, "kind": "cuboid", "rgb": color}


@lru_cache(maxsize=64)
def _nearest_robot_id(gains: workcell.Gains) -> str:
    """The robot with these gains, or else one with this gripper.

    The reader takes only the gripper from the id, as the arm's gains have columns.
    """
    for robot_id, robot_gains in workcell.ROBOTS.items():
        if robot_gains == gains:
            return robot_id
    for robot_id, robot_gains in workcell.ROBOTS.items():
        if robot_gains.finger_closed == gains.finger_closed:
            return robot_id
    return workcell.DEFAULT_ROBOT
