"""The ways on which a block can be pushed beside another.

The shut hand points down, and pushes the middle of a face with the flat back of one pad. The block then slides straight
ahead and does not turn. So a way is up to three straight strokes, at right angles, along the block's own axes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from robotrial.goals.goal import Literal
from robotrial.worlds.blocks.oracle.clearance import cube_gaps, robot_gaps
from robotrial.worlds.blocks.oracle.needs import satisfies
from robotrial.worlds.blocks.oracle.poses import poses_of
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.spots import is_over_table
from robotrial.worlds.blocks.oracle.trajectory import UP
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.pushes import LEFT, RIGHT, SIDES
from robotrial.worlds.blocks.scoring.predicates import Predicates
from robotrial.worlds.blocks.workcell import FRONT_CAMERA

RUN_UP = 0.01
"""The hand comes down this far behind the block."""

_TIP_GAP = 0.005
"""The fingertips stay this far above the table."""
_FREE_FINGER_LENGTH = 0.04
"""The finger's link juts out above this height over its tip, so the tip pushes a larger cube higher up."""

_NEIGHBOUR_GAP = 0.005
"""The room that is left between the block and its neighbour."""
_DISTANCES_EDGES = np.linspace(1, 1.6, 61)
"""The distances between their centres that are tried. Cubes that meet corner to corner are 1.41 edges apart."""

_FIRST_LENGTHS = np.linspace(-0.4, 0.4, 41)
"""The lengths that are tried for the first of three strokes."""
_SHORTEST_STROKE = 0.004
_STROKE_COST = 0.2
"""To set the hand down anew takes about as long as to push this far."""
_LAST_STROKE_COST = 0.01
"""For each metre of the last stroke. Of two ways, that with the shorter one is better, as it makes up for the drift."""

_CHECK_SPACING = 0.01
"""The distance between the places along a stroke at which there must be room."""
_MIN_GAP = 0.002
"""The least room that the block and the hand must have."""
_AMPLE_GAP = 0.02
"""The room that allows for the block's drift."""
_GAP_PER_METRE = 0.2
"""On a roomy way, the gaps grow at least so fast with the distance from its nearer end, until they are ample."""
_TIGHT_COST = 0.3
"""A roomy way may be this much longer than a tight one."""
_JOINT_MARGIN = 0.06
_STRAIGHTEST_ELBOW = -0.65


@dataclass(frozen=True)
class Stroke:
    """One straight push."""

    direction: np.ndarray
    """(3,) A horizontal unit vector."""
    length: float
    """How far the block goes."""
    contact: np.ndarray
    """(3,) Where the gripper's base is when the pad first touches the block."""
    yaw: float
    """The hand's turn about the vertical, from where it is at home."""

    def joints_at(self, distances: np.ndarray) -> np.ndarray:
        """The joints (n, 7) with the hand at these distances (n,) past the contact. NaN where it is out of reach."""
        return kinematics.point_down(self.contact + distances[:, None] * self.direction, self.yaw)


class _Way(NamedTuple):
    """Strokes for which there is room."""

    strokes: list[Stroke]
    is_roomy: bool
    """Whether there is room to spare, and the block stays where the usual front camera sees it."""


def choose_side(
    scene: Snapshot, predicates: Predicates, block: int, neighbour: int, relations: Sequence[Literal]
) -> str | None:
    """The skill that pushes a block to a side of its neighbour where all these relations hold, or `None`.

    For `on_right` that is ToyBlocks' right side, if it will do. Otherwise it is the side with the shortest way.
    """
    costs = {}
    for skill in SIDES:
        spot = spot_beside(scene, block, neighbour, skill)
        if not satisfies(predicates, relations, block, spot[None], scene.positions, scene.edge)[0]:
            continue
        strokes = way_to(scene, block, spot)
        if strokes:
            costs[skill] = sum(stroke.length + _STROKE_COST for stroke in strokes)

    if RIGHT in costs and Literal("on_right", block, neighbour) in relations:
        return RIGHT
    if LEFT in costs and Literal("on_right", neighbour, block) in relations:
        return LEFT
    return min(costs, key=lambda skill: costs[skill], default=None)


def spot_beside(scene: Snapshot, block: int, neighbour: int, skill: str) -> np.ndarray:
    """Where a block's centre is when it stands, turned as it is, close to that side of its neighbour."""
    spots = scene.positions[neighbour] + scene.edge * _DISTANCES_EDGES[:, None] * SIDES[skill]
    spots[:, 2] = scene.standing_height
    gaps, _ = cube_gaps(scene.keeping([neighbour]), poses_of(spots, scene.poses[block, :3, :3]))
    has_room = gaps[:, 0] >= _NEIGHBOUR_GAP * scene.shrink
    return spots[has_room.argmax()]


def way_to(scene: Snapshot, block: int, spot: np.ndarray) -> list[Stroke] | None:
    """The quickest strokes that take a block, which stands on the table, to a spot. `None` if every way is barred."""
    obstacles = replace(scene.without(block), pushing=True)
    axes = scene.poses[block, :3, :3]
    if _gaps(obstacles, spot[None], axes)[0] <= 0:
        return None

    best = None
    best_cost = inf
    for corners in sorted(_ways(scene, block, spot), key=_cost):
        cost = _cost(corners)
        if cost >= best_cost:
            break
        way = _checked_way(obstacles, corners, axes)
        if way is None:
            continue
        if not way.is_roomy:
            cost += _TIGHT_COST
        if cost < best_cost:
            best = way.strokes
            best_cost = cost
    return best


def _ways(scene: Snapshot, block: int, spot: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The ways along a block's axes to a spot, each as the block's position before and after every stroke."""
    start = scene.positions[block]
    normals = scene.poses[block, :3, :3].T
    ahead = np.cross(normals[np.abs(normals[:, 2]).argmin()], UP)
    ahead /= np.linalg.norm(ahead)
    across = np.cross(UP, ahead)

    for outer, middle in ((ahead, across), (across, ahead)):
        outer_length = (spot - start) @ outer
        middle_length = (spot - start) @ middle
        for first_length in (outer_length, *_FIRST_LENGTHS):
            corners = [start]
            for shift in (first_length * outer, middle_length * middle, (outer_length - first_length) * outer):
                if np.linalg.norm(shift) >= _SHORTEST_STROKE * scene.shrink:
                    corners.append(corners[-1] + shift)
            yield corners


def _cost(corners: list[np.ndarray]) -> float:
    lengths = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    return float((lengths + _STROKE_COST).sum() + _LAST_STROKE_COST * lengths[-1:].sum())


def _checked_way(obstacles: Snapshot, corners: list[np.ndarray], axes: np.ndarray) -> _Way | None:
    """The strokes that take a block with these axes through these positions, if it and the hand have room."""
    way_ends = np.array([corners[0], corners[-1]])
    strokes = []
    is_roomy = True
    for start, end in pairwise(corners):
        check_count = int(np.linalg.norm(end - start) / _CHECK_SPACING) + 2
        positions = np.linspace(start, end, check_count)
        block_gaps = _gaps(obstacles, positions, axes)
        if block_gaps[1:].min() < _MIN_GAP * obstacles.shrink:  # It may have been left touching another.
            return None
        stroke, hand_gaps = _stroke_through(obstacles, positions)
        if stroke is None:
            return None
        strokes.append(stroke)

        to_nearer_end = np.linalg.norm(positions[:, None] - way_ends, axis=-1).min(axis=1)
        wanted_gaps = np.minimum(_GAP_PER_METRE * to_nearer_end, _AMPLE_GAP)
        has_wanted_gaps = np.minimum(block_gaps, hand_gaps) >= wanted_gaps
        is_roomy &= bool((has_wanted_gaps & FRONT_CAMERA.has_in_picture(positions)).all())
    return _Way(strokes, is_roomy)


def _stroke_through(obstacles: Snapshot, positions: np.ndarray) -> tuple[Stroke | None, np.ndarray]:
    """The stroke that takes a block through positions (n, 3) on a line, or `None`, and the hand's gap at each."""
    distances = np.linalg.norm(positions - positions[0], axis=1)
    length = float(distances[-1])
    direction = (positions[-1] - positions[0]) / length
    contact = _contact(obstacles, positions[0], direction)
    distances[0] = -RUN_UP

    for yaw in _yaws(direction, positions.mean(axis=0)):
        stroke = Stroke(direction, length, contact, yaw)
        joints = stroke.joints_at(distances)
        if not _is_reachable(joints):
            continue
        hand_gaps, _ = robot_gaps(obstacles, kinematics.frames(joints), holding=False)
        if hand_gaps.min() > _MIN_GAP:
            return stroke, hand_gaps
    return None, np.zeros(len(positions))


def _gaps(obstacles: Snapshot, positions: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The room (n,) around a block with these axes at each position (n, 3). It has none past the table's rim."""
    gaps, _ = cube_gaps(obstacles, poses_of(positions, axes))
    return np.where(is_over_table(obstacles, positions), gaps.min(axis=1), 0.0)


def _contact(scene: Snapshot, position: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Where the gripper's base is when the back of a pad touches the rear face of a block at this position."""
    finger = scene.episode.gains.finger_closed
    to_back_of_pad = kinematics.finger_gap(finger) / 2 + kinematics.PAD_THICKNESS
    to_tip = kinematics.pad_depth(finger) + kinematics.PAD_HALF_LENGTH
    tip_height = max(_TIP_GAP * scene.shrink, scene.edge - _FREE_FINGER_LENGTH)

    contact = position - (scene.edge / 2 + to_back_of_pad) * direction
    contact[2] = scene.table_height + tip_height + to_tip
    return contact


def _yaws(direction: np.ndarray, position: np.ndarray) -> tuple[float, float]:
    """The two yaws at which a pad faces in a direction. The one that twists the wrist less there is first."""
    bearing = np.arctan2(position[1], position[0])
    heading = np.arctan2(direction[1], direction[0])
    twist = (heading - bearing) % np.pi - np.pi / 2  # At home, the pads face along y.
    return bearing + twist, bearing + twist - np.copysign(np.pi, twist)


def _is_reachable(joints: np.ndarray) -> bool:
    """Whether all of the joints (n, 7) are well inside their limits, and short of the stretched elbow."""
    is_bent = joints[:, kinematics.ELBOW_JOINT] < _STRAIGHTEST_ELBOW
    return bool((is_bent & kinematics.within_limits(joints, _JOINT_MARGIN)).all())
