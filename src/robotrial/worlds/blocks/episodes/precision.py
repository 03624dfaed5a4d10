"""An episode at the precision of a dataset's columns. The world runs this one, so that a recording replays exactly."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.gain_modes import TwoModeEpisode
from robotrial.worlds.blocks.workcell import Gains, Vector

UNIT_TOLERANCE = 1e-6
"""A quaternion this near to length 1 is left alone: scaling it and rounding it again could change it."""


def as_recorded(episode: BlocksEpisode) -> BlocksEpisode:
    """Round an episode to float32, as a dataset stores it. Rounding it again changes nothing."""
    if isinstance(episode, TwoModeEpisode):
        episode = replace(episode, other_gains=_round_gains(episode.other_gains))

    return replace(
        episode,
        blocks=tuple(map(_round_block, episode.blocks)),
        edge=_round_number(episode.edge),
        block_friction=_round_number(episode.block_friction),
        table_friction=_round_number(episode.table_friction),
        table_top=_round_table_top(episode.table_top),
        joints=_round_vector(episode.joints),
        finger=_round_number(episode.finger),
        gains=_round_gains(episode.gains),
    )


def unit(quaternion: Vector) -> Vector:
    """Scale a quaternion to length 1, unless it is within `UNIT_TOLERANCE` of that."""
    length = math.hypot(*quaternion)
    if abs(length - 1) < UNIT_TOLERANCE:
        return quaternion
    return tuple(value / length for value in quaternion)


def _round_vector(values: Iterable[float]) -> Vector:
    return tuple(array("f", values))


def _round_number(value: float) -> float:
    return array("f", [value])[0]


def _round_table_top(table_top: Vector) -> Vector:
    """A dataset stores the table's origin and not its top, so the origin is what gets rounded."""
    x, y, top = table_top
    origin_height = _round_number(top - workcell.TABLE_TOP)
    return _round_number(x), _round_number(y), origin_height + workcell.TABLE_TOP


def _round_block(block: Block) -> Block:
    return replace(block, position=_round_vector(block.position), quaternion=_round_vector(unit(block.quaternion)))


@lru_cache(maxsize=64)
def _round_gains(gains: Gains) -> Gains:
    return Gains(
        stiffness=_round_vector(gains.stiffness),
        damping=_round_vector(gains.damping),
        effort_limit=_round_vector(gains.effort_limit),
        velocity_limit=_round_vector(gains.velocity_limit),
        finger_closed=gains.finger_closed,  # It is no column: it follows from the robot's id.
    )
