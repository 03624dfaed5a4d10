"""Where the hand can take a block and let go of it. A grip is the hand's pose in the frame of the block."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.commands import FLIPS
from robotrial.worlds.blocks.oracle.clearance import cube_gaps, robot_gaps
from robotrial.worlds.blocks.oracle.orientations import AFTER, AXES, MATRICES
from robotrial.worlds.blocks.oracle.snapshot import Snapshot, poses_of
from robotrial.worlds.blocks.oracle.spots import free_spots, is_over_table
from robotrial.worlds.blocks.physics import kinematics

_DROP = 0.001
_TIP_GAP = 0.004
_LEAST_GAP, _AMPLE_GAP = 0.001, 0.012
_DOWN = np.array([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
"""The hand's axes at home."""
_PICK_TILTS = (20, -20, 40, -40)
_FLIP_TILTS = (45, 33, 57)
"""Degrees against the turn at the grasp. At the release the hand tilts the other way, by the rest of 90."""
_FLIP_SPOTS = [0, 2, 5, 10, 20, 40]
"""Ranks among the free spots. The best few lie side by side."""


@dataclass(frozen=True)
class Transfer:
    grasp: np.ndarray
    """The joints."""
    destination: np.ndarray
    """The block's pose."""


def grasp_distance(edge: float, tilt: float = 0.0) -> float:
    """From the gripper's base to the centre of a cube, so that the tilted pads stay clear of what is under it."""
    spare = edge / 2 - _TIP_GAP - kinematics.PAD_HALF_WIDTH * np.sin(tilt)
    depth = kinematics.pad_depth(kinematics.finger_angle(edge))
    return float(depth + max(0.0, kinematics.PAD_HALF_LENGTH - spare / np.cos(tilt)))


def choose_grasp(scene: Snapshot, block: int, obstacles: Snapshot | None = None) -> np.ndarray | None:
    """The joints for a pick: from straight above if there is room, or else tilted."""
    for tilts in ((0,), _PICK_TILTS) if scene.is_level(block) else ((0, *_PICK_TILTS),):
        hands = scene.poses[block] @ _grips(scene, block, tilts)
        joints, scores = _rate(obstacles or scene.without(block), hands)
        if np.isfinite(scores.max()):
            return joints[(scores - 0.03 * hands[:, 2, 2]).argmax()]
    return None


def is_in_reach(scene: Snapshot, block: int) -> bool:
    """Whether it could be picked if it were alone. A tilted block may be toppling, so it is taken as level."""
    pose = scene.poses[block] if scene.is_level(block) else poses_of(scene.positions[block], np.eye(3))
    return choose_grasp(replace(scene, poses=pose[None]), 0) is not None


def choose_release(scene: Snapshot, block: int, destinations: np.ndarray, cost: float) -> np.ndarray | None:
    """The joints that put the held block at one of the poses. Each pose counts `cost` less room than the one before."""
    joints, scores = _rate_releases(scene.without(block), destinations, scene.grip(block)[None])
    scores = scores[:, 0] - cost * np.arange(len(destinations))
    return joints[scores.argmax()] if np.isfinite(scores.max()) else None


def rate_destinations(scene: Snapshot, block: int, destinations: np.ndarray, obstacles: Snapshot) -> np.ndarray:
    """How well the block can be put at each pose, given the best grip from above. Minus infinity if it cannot."""
    return _rate_releases(obstacles, destinations, _grips(scene, block, (0,)))[1].max(axis=1)


def choose_transfer(scene: Snapshot, block: int, destinations: np.ndarray) -> Transfer | None:
    """A grasp that also suits one of the destinations."""
    return _transfer(scene, block, _grips(scene, block, (0, *_PICK_TILTS)), destinations)


def choose_turn(scene: Snapshot, block: int, skill: str) -> Transfer | None:
    """A flip or a rotation with one grasp. The block goes back where it was, or else to a free spot."""
    axes = MATRICES[AFTER[skill][scene.orientation(block)]]
    if skill in FLIPS:
        # The fingers lie along the axis of the turn, either way round.
        sides = _hand_axes((0,))[:, :, 0] @ AXES[skill]
        tilted = [
            (quarter, -round(sides[quarter]) * tilt)
            for quarter in np.flatnonzero(sides.round())
            for tilt in _FLIP_TILTS
        ]
        hands = np.array([_hand_axes((tilt,))[quarter] for quarter, tilt in tilted])
        distance = max(grasp_distance(scene.edge, np.radians(tilt)) for tilt in _FLIP_TILTS)
        grips = _in_block_frame(scene, block, hands, np.array(distance))
    else:
        grips = _grips(scene, block, (0,))
    here = scene.positions[block]
    if scene.is_level(block) and (transfer := _transfer(scene, block, grips, poses_of(here[None], axes))):
        return transfer
    return _transfer(scene, block, grips, poses_of(free_spots(scene, block, for_turning=True)[_FLIP_SPOTS], axes))


def _transfer(scene: Snapshot, block: int, grips: np.ndarray, destinations: np.ndarray) -> Transfer | None:
    others = scene.without(block)
    grasps, before = _rate(others, scene.poses[block] @ grips)
    if not (usable := np.isfinite(before)).any():
        return None
    scores = before[usable] + _rate_releases(others, destinations, grips[usable])[1]
    place, grip = np.unravel_index(scores.argmax(), scores.shape)
    return Transfer(grasps[usable][grip], destinations[place]) if np.isfinite(scores.max()) else None


@cache
def _hand_axes(tilts: tuple[int, ...]) -> np.ndarray:
    """For each tilt about the fingers' axis, in degrees, the hand at four yaws."""
    yaws = Rotation.from_euler("z", [[0], [90], [-90], [180]], degrees=True).as_matrix()
    tilted = Rotation.from_euler("x", np.array(tilts)[:, None], degrees=True).as_matrix()
    return (yaws @ _DOWN @ tilted[:, None]).reshape(-1, 3, 3)


def _grips(scene: Snapshot, block: int, tilts: tuple[int, ...]) -> np.ndarray:
    distances = np.repeat([grasp_distance(scene.edge, np.radians(abs(tilt))) for tilt in tilts], 4)
    return _in_block_frame(scene, block, _hand_axes(tilts), distances[:, None])


def _in_block_frame(scene: Snapshot, block: int, hands: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """`hands` are the axes that the hand would have if the block were square with the table."""
    axes = MATRICES[scene.orientation(block)].T @ hands
    return poses_of(-distances * axes[:, :, 2], axes)


def _rate_releases(others: Snapshot, destinations: np.ndarray, grips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints, and the scores as (destinations, grips)."""
    raised = destinations.copy()
    raised[:, 2, 3] += _DROP
    joints, scores = _rate(others, (raised[:, None] @ grips).reshape(-1, 4, 4))
    free = (cube_gaps(others, raised)[0] > 0).all(axis=1)
    free &= is_over_table(others, raised[:, :3, 3]) | (raised[:, 2, 3] > others.standing_height + others.edge / 2)
    return joints, np.where(free[:, None], scores.reshape(len(raised), -1), -np.inf)


def _rate(others: Snapshot, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints for each pose of the open hand, and its room less a little for a twisted arm."""
    joints, reached = kinematics.solve(hands)
    # A small neighbour fits between the open pads, which would push it as they move.
    to_blocks, to_table = robot_gaps(others, kinematics.frames(joints), holding=False, sweeping=others.shrink < 1)
    twist = np.abs(joints[:, 6] - joints[:, 0]) + np.abs(joints[:, 2]) + np.abs(joints[:, 4])
    stretch = np.maximum(0, joints[:, 3] + 1.1)
    scores = np.minimum(to_blocks, _AMPLE_GAP) - 0.002 * twist - 0.005 * stretch
    return joints, np.where(reached & (to_blocks > _LEAST_GAP) & (to_table > 0), scores, -np.inf)
