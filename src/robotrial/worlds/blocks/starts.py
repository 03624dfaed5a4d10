"""The factors of a start in the blocks world. Its target is the first block that the goal has moved."""

import math

import numpy as np

from robotrial.core.factors import Factor, Values, place_factors
from robotrial.goals.goal import Goal, Literal, literals
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.scoring.at_start import conjuncts_in, start_state
from robotrial.worlds.blocks.scoring.movable import movable_blocks
from robotrial.worlds.blocks.scoring.predicates import Predicates

_BLOCK_COUNT = Factor("blocks", "the scene has", positive="blocks")
_MOVABLE_COUNT = Factor("blocks_to_move", "there are", positive="blocks to move")
_EDGE = Factor("edge", "the blocks are", "m", "wide")
_FRICTION = Factor("block_friction", "the blocks' friction is")
_TABLE = Factor("table_z", "the table is", "m", "higher than usual", "lower than usual")
_TARGET = Factor("target", "the target is")
_REACH = Factor("target_reach", "the target is", "m", "from the robot's base")
_YAW = Factor("target_yaw", "the target is turned", "degrees", "to the left", "to the right")
_SKEW = Factor("target_skew", "the target is turned", "degrees", "either way")
_NEIGHBOUR = Factor("target_neighbour", "the target is", "m", "from the nearest block beside it")
_CARRY = Factor("target_to_destination", "the target is", "m", "from its destination")


def describe_start(episode: BlocksEpisode, predicates: Predicates) -> Values:
    """The scene's sizes, and where the target and its destination are. Distances are between centres, from above."""
    positions = np.array([block.position for block in episode.blocks])
    holding = conjuncts_in(start_state(episode), episode.goal, predicates)
    movable = movable_blocks(episode.goal, holding, positions, episode.edge)
    values: dict[Factor, float | str] = {
        _BLOCK_COUNT: len(episode.blocks),
        _MOVABLE_COUNT: len(movable),
        _EDGE: episode.edge,
        _FRICTION: episode.block_friction,
        _TABLE: episode.table_top[2] - workcell.TABLE_TOP,
    }
    fact = _first_open_fact(episode.goal, holding, movable)
    if fact is None:
        return values

    target = episode.blocks[fact.subject]
    x, y, _ = target.position
    yaw = _yaw_degrees(target.quaternion)
    values |= place_factors("target", "the target", x, y)
    values |= {_TARGET: target.name, _REACH: math.hypot(x, y), _YAW: yaw, _SKEW: abs(yaw)}

    distances = np.hypot(positions[:, 0] - x, positions[:, 1] - y)
    of_other_towers = distances[distances > episode.edge / 2]
    if of_other_towers.size:
        values[_NEIGHBOUR] = float(of_other_towers.min())

    if fact.positive and len(fact.blocks) == 2:
        destination_x, destination_y, _ = episode.blocks[fact.other].position
        values |= place_factors("destination", "the destination", destination_x, destination_y)
        values[_CARRY] = float(distances[fact.other])
    return values


def _first_open_fact(goal: Goal, holding: np.ndarray, movable: list[int]) -> Literal | None:
    """In the conjuncts that do not hold yet, the first literal about a block that may be moved."""
    for conjunct, holds in zip(goal.conjuncts, holding, strict=True):
        for literal in literals(conjunct):
            if not holds and literal.subject in movable:
                return literal
    return None


def _yaw_degrees(quaternion: workcell.Vector) -> float:
    """How far a cube's sides are turned from the robot's axes, from -45 to 45, anticlockwise as seen from above."""
    axes = workcell.rotation(quaternion).as_matrix().T
    x, y, _ = axes[np.argmin(np.abs(axes[:, 2]))]
    return (math.degrees(math.atan2(y, x)) + 45) % 90 - 45
