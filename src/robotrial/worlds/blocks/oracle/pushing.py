"""The low-level oracle's push. It looks at the block during every stroke, and plans the rest of the way after each."""

import math
from contextlib import suppress

import numpy as np

from robotrial.core.commands import PUSH
from robotrial.worlds.blocks.oracle import routes, strokes
from robotrial.worlds.blocks.oracle.arm import Arm, SkillError, Ticks, needed
from robotrial.worlds.blocks.oracle.clearance import cube_gaps
from robotrial.worlds.blocks.oracle.poses import poses_of
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.strokes import RUN_UP, Stroke
from robotrial.worlds.blocks.physics.control import CLOSE
from robotrial.worlds.blocks.pushes import Push
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.workcell import CONTROL_HZ

_MAX_STROKES = 8
"""A way has at most three strokes. The others make up for slips."""
_MAX_ADVANCES = 3
"""How often the hand moves on in one stroke. A soft arm yields to the block's friction, and so falls short."""
_MAX_CLOSING_TICKS = 6

_NEAR_SPOT = 0.008
"""A block that is this near to its spot is not worth another stroke."""
_NEAR_END = 0.002
"""A stroke is complete when the block is this near to its end."""
_MAX_DRIFT = 0.008
"""A stroke is broken off when the block is this far to one side of the pad."""
_LOOK_AHEAD = 0.02
_MAX_BRUSH = 0.002
"""It is also broken off when the block, after going on for `_LOOK_AHEAD`, would be this deep in another."""

_SPEED = 0.08
"""In m/s. A block that is pushed faster hops, and drifts to one side."""
_RAMP_STEPS = 5
"""The control steps in which the hand gets up to that speed, and in which it stops."""
_SHUT_TOLERANCE = 0.02  # rad


def push(arm: Arm, meant: Push, predicates: Predicates) -> Ticks:
    """Push a block beside its neighbour, from an open and empty hand. The hand ends raised and open again.

    Raises:
        SkillError: If one of the two does not stand on the table, no way is free, or the block does not arrive.
    """
    scene = arm.look()
    if not scene.stands_on_table(meant.neighbour):
        raise SkillError
    if meant.skill == PUSH:
        side = strokes.choose_side(scene, predicates, meant.block, meant.neighbour, [meant.relation])
        meant = meant._replace(skill=needed(side))

    stroke = _next_stroke(scene, meant, predicates)
    if stroke is None:
        return
    yield from _shut_hand(arm)

    with suppress(SkillError):  # The hand must open in any case.
        for _ in range(_MAX_STROKES):
            yield from _make_stroke(arm, meant.block, stroke)
            stroke = _next_stroke(arm.look(), meant, predicates)
            if stroke is None:
                break

    yield from arm.follow(routes.rise(arm.look()), CLOSE)
    yield from arm.get_ready()
    if not meant.has_arrived(predicates, arm.look().positions, scene.edge):
        raise SkillError


def _next_stroke(scene: Snapshot, meant: Push, predicates: Predicates) -> Stroke | None:
    """The first stroke of the rest of the way, or `None` if the block is there. Raises `SkillError` without a way."""
    if not scene.stands_on_table(meant.block):
        raise SkillError

    spot = strokes.spot_beside(scene, meant.block, meant.neighbour, meant.skill)
    is_near = np.linalg.norm(spot - scene.positions[meant.block]) < _NEAR_SPOT * scene.shrink
    if is_near and meant.has_arrived(predicates, scene.positions, scene.edge):
        return None

    way = strokes.way_to(scene, meant.block, spot)
    if not way:
        raise SkillError
    return way[0]


def _shut_hand(arm: Arm) -> Ticks:
    """Close the fingers, high enough that they catch no block."""
    yield from arm.withdraw()
    for _ in range(_MAX_CLOSING_TICKS):
        yield from arm.stay(CLOSE)
        scene = arm.look()
        if scene.finger > scene.episode.gains.finger_closed - _SHUT_TOLERANCE:
            return


def _make_stroke(arm: Arm, block: int, stroke: Stroke) -> Ticks:
    """Set the hand down behind a block, push until it is at the stroke's end or off its course, and draw back."""
    end = arm.look().positions[block] + stroke.length * stroke.direction
    (behind_block,) = stroke.joints_at(np.array([-RUN_UP]))
    yield from arm.go(behind_block, pushing=True)
    yield from _push_to(arm, block, stroke, end)

    hand_distance = (arm.look().hand[:3, 3] - stroke.contact) @ stroke.direction
    yield from arm.follow(_advance(stroke, hand_distance, hand_distance - RUN_UP), CLOSE)


def _push_to(arm: Arm, block: int, stroke: Stroke, end: np.ndarray) -> Ticks:
    """Move the hand on from behind a block, until that has come as far as `end` or is off its course."""
    hand_aim = -RUN_UP
    to_go = RUN_UP + stroke.length
    for _ in range(_MAX_ADVANCES):
        for tick in arm.follow(_advance(stroke, hand_aim, hand_aim + to_go), CLOSE):
            yield tick
            if not _is_on_course(arm.look(), block, stroke.direction, end):
                return

        scene = arm.look()
        hand_aim += to_go
        to_go = (end - scene.positions[block]) @ stroke.direction
        if to_go < _NEAR_END * scene.shrink:
            return


def _is_on_course(scene: Snapshot, block: int, direction: np.ndarray, end: np.ndarray) -> bool:
    """Whether a block is still in line with the hand that pushes it, and is not about to run into another."""
    position = scene.positions[block]
    drift = np.cross(direction, position - scene.hand[:3, 3])[2]
    if abs(drift) > _MAX_DRIFT:
        return False

    way_ahead = np.clip((end - position) @ direction, 0, _LOOK_AHEAD)
    pose_ahead = poses_of(position + way_ahead * direction, scene.poses[block, :3, :3])
    gaps, _ = cube_gaps(scene.without(block), pose_ahead[None])
    return bool(gaps.min() > -_MAX_BRUSH * scene.shrink)


def _advance(stroke: Stroke, start: float, end: float) -> np.ndarray:
    """The path (steps, 7) from rest to rest between two distances along a stroke. Raises `SkillError` out of reach."""
    steps_at_full_speed = math.ceil(abs(end - start) / _SPEED * CONTROL_HZ)
    speeds = np.convolve(np.ones(max(1, steps_at_full_speed)), np.ones(_RAMP_STEPS))
    progress = np.append(0, speeds.cumsum() / speeds.sum())

    path = stroke.joints_at(start + progress * (end - start))
    if np.isnan(path).any():
        raise SkillError
    return path
