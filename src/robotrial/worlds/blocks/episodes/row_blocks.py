"""Reading the blocks of a row in ToyBlocks' columns: their poses, their order and their looks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from robotrial.goals import domain
from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import column_names
from robotrial.worlds.blocks.episodes.cells import JSON_FAULTS, Cells, missing_column, reading_own_scene
from robotrial.worlds.blocks.episodes.episode import Block

_Look = dict[str, Any]
"""The fields of a `Block` that say how it looks: its `glyph`, and perhaps its `color`."""


def read_blocks(row: Cells) -> tuple[tuple[Block, ...], dict[str, str]]:
    """Read the blocks of a row as they were rendered.

    A dataset may show a block with another look than its column's name says. Its goal then names the block after
    the look.

    Returns:
        The blocks under the names of their columns, and that name for each name that the goal uses in its place.
    """
    blocks = _read_poses(row)
    blocks = _as_listed(row, blocks)
    looks, recorded_names = _read_looks(row)
    rendered = tuple(replace(block, **looks.get(block.name, {})) for block in blocks)
    return rendered, recorded_names


def _read_poses(row: Cells) -> list[Block]:
    """The blocks that are in the scene, in the order of their names, each looking as its name says."""
    if not column_names.with_prefix(column_names.OBJECT_POSE_PREFIX, row.columns):
        raise missing_column(column_names.OBJECT_POSE_PREFIX + "<block>")

    blocks = []
    for column in sorted(column_names.block_pose_columns(row.columns), key=str.lower):
        pose = row.pose(column)
        if pose and pose[2] > workcell.FLOOR:  # ToyBlocks parks unused blocks under the floor.
            blocks.append(Block.named(column_names.object_of(column), pose[:3], pose[3:]))
    return blocks


def _as_listed(row: Cells, blocks: list[Block]) -> list[Block]:
    """Give the blocks the types and the order that robotrial recorded. The order changes the solver's arithmetic."""
    with reading_own_scene():
        types_by_name = row.json_object(column_names.OWN_SCENE).get("blocks", {})
        ranks = {name: rank for rank, name in enumerate(types_by_name)}

        typed_blocks = []
        for block in blocks:
            types = types_by_name.get(block.name, ())
            typed_blocks.append(replace(block, types=tuple(map(str, types))))

    unlisted_rank = len(ranks)
    return sorted(typed_blocks, key=lambda block: ranks.get(block.name, unlisted_rank))


def _read_looks(row: Cells) -> tuple[dict[str, _Look], dict[str, str]]:
    """The looks that differ from the blocks' names, and the recorded name of each block that was renamed for one."""
    looks: dict[str, _Look] = {}
    recorded_names = {}
    try:
        for name, glyph in row.json_object(column_names.GLYPH_MAP).items():
            looks[name.lower()] = _glyph_look(glyph)

        for name, entry in row.json_object(column_names.BLOCK_VARIABLE_MAP).items():
            shown_name = name.lower()
            recorded_name = _recorded_name(entry)
            recorded_names[shown_name] = recorded_name
            looks[recorded_name] = _entry_look(shown_name, entry)
    except JSON_FAULTS as error:
        raise InputError(
            f"glyph_map or block_variable_map cannot be read ({describe(error)}). They hold JSON such as "
            '{"block_a": "X"} and {"block_x": {"from": "block_a", "kind": "glyph", "glyph": "X"}}.'
        ) from error
    return looks, recorded_names


def _recorded_name(entry: Mapping[str, Any]) -> str:
    """The name of the block that an entry of `block_variable_map` is about."""
    if entry.get("from"):
        return entry["from"].lower()
    return column_names.object_of(entry["pose_column"])


def _entry_look(shown_name: str, entry: Mapping[str, Any]) -> _Look:
    """The look that an entry of `block_variable_map` describes. What it leaves out follows from the name."""
    if entry.get("kind") != "cuboid":
        glyph = entry.get("glyph") or domain.glyph_of(shown_name)
        if glyph:
            return _glyph_look(glyph)

    color_text = str(entry.get("color") or shown_name).lower()
    color_name = domain.color_of(color_text) or "gray"
    red, green, blue = map(float, entry.get("rgb") or domain.COLORS[color_name])
    full_scale = 255 if max(red, green, blue) > 1 else 1
    return {"glyph": None, "color": (red / full_scale, green / full_scale, blue / full_scale)}


def _glyph_look(glyph: Any) -> _Look:
    if not re.fullmatch("[A-Za-z0-9]", str(glyph)):
        raise unknown("glyph", glyph, ["A to Z", "0 to 9"])
    return {"glyph": str(glyph).upper()}
