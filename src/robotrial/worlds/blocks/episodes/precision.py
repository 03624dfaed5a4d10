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
    """Applying it again changes nothing."""
    x, y, z = episode.table_top
    scalars = (
        x,
        y,
        z - workcell.TABLE_TOP,
        episode.edge,
        episode.block_friction,
        episode.table_friction,
        episode.finger,
    )
    x, y, table_origin, edge, block_friction, table_friction, finger = _single(scalars)
    if isinstance(episode, TwoModeEpisode):
        episode = replace(episode, other_gains=_gains(episode.other_gains))
    return replace(
        episode,
        blocks=tuple(map(_block, episode.blocks)),
        edge=edge,
        block_friction=block_friction,
        table_friction=table_friction,
        table_top=(x, y, table_origin + workcell.TABLE_TOP),
        joints=_single(episode.joints),
        finger=finger,
        gains=_gains(episode.gains),
    )


def unit(quaternion: Vector) -> Vector:
    length = math.hypot(*quaternion)
    return quaternion if abs(length - 1) < UNIT_TOLERANCE else tuple(value / length for value in quaternion)


def _single(values: Iterable[float]) -> Vector:
    return tuple(array("f", values))


def _block(block: Block) -> Block:
    return replace(block, position=_single(block.position), quaternion=_single(unit(block.quaternion)))


@lru_cache(maxsize=64)
def _gains(gains: Gains) -> Gains:
    """`finger_closed` is no column: it follows from the robot's id."""
    per_joint = (gains.stiffness, gains.damping, gains.effort_limit, gains.velocity_limit)
    stiffness, damping, effort_limit, velocity_limit = map(_single, per_joint)
    return Gains(stiffness, damping, effort_limit, velocity_limit, gains.finger_closed)
