"""Where the hand can take a block and let go of it.

A grip is the hand's pose in the frame of the block. Each candidate pose of the hand gets a score: the room around the
hand in metres, less some costs. A pose that the arm cannot reach, or at which it collides, scores minus infinity.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.commands import FLIPS
from robotrial.worlds.blocks.oracle.clearance import cube_gaps, robot_gaps
from robotrial.worlds.blocks.oracle.poses import poses_of
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.spots import free_spots, is_over_table
from robotrial.worlds.blocks.orientations import AFTER, AXES, MATRICES
from robotrial.worlds.blocks.physics import kinematics

_DROP_HEIGHT = 0.001
"""A block is let go this far above its destination."""
_TIP_GAP = 0.004
"""The fingertips stay this far above the bottom of the block that they hold."""

_HOME_AXES = np.array([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
"""The hand's axes at home, where it points down."""
_YAWS_DEG = (0, 90, -90, 180)
_STRAIGHT_DOWN = (0,)
_PICK_TILTS_DEG = (20, -20, 40, -40)
_FLIP_TILTS_DEG = (45, 33, 57)
"""The tilts against the turn at the grasp. At the release the hand tilts the other way, by the rest of 90 degrees."""
_TURN_SPOT_RANKS = [0, 2, 5, 10, 20, 40]
"""Which of the free spots are tried for a turned block. The best few lie side by side, so some are skipped."""

_MIN_GAP = 0.001
"""The least room that the hand must have."""
_AMPLE_GAP = 0.012
"""More room than this adds nothing to a score."""
_TILT_COST = 0.03
"""What a pick loses in score as the hand tilts from straight down to horizontal."""
_TWIST_COST = 0.002
"""What a pose loses for each radian by which the arm is twisted out of its plane."""
_STRETCH_COST = 0.005
"""What a pose loses for each radian by which the elbow is straighter than `_STRETCHED_ELBOW`."""
_STRETCHED_ELBOW = -1.1


@dataclass(frozen=True)
class Transfer:
    """A way to move a block with one grasp."""

    grasp: np.ndarray
    """(7,) The joints at which the block is grasped."""
    destination: np.ndarray
    """(4, 4) The pose at which it is put down."""


def grasp_distance(edge: float, tilt: float = 0.0) -> float:
    """The distance from the gripper's base to the centre of a cube that it holds.

    The pads are centred on the cube, unless they must be drawn back to stay clear of what is under it.

    Args:
        edge: The cube's edge length.
        tilt: The angle between the fingers and the vertical, in radians.
    """
    room_below_centre = edge / 2 - _TIP_GAP - kinematics.PAD_HALF_WIDTH * np.sin(tilt)
    drawn_back = max(0.0, kinematics.PAD_HALF_LENGTH - room_below_centre / np.cos(tilt))
    return float(kinematics.pad_depth(kinematics.finger_angle(edge)) + drawn_back)


def best_of(candidates: np.ndarray, scores: np.ndarray) -> np.ndarray | None:
    """The candidate with the highest score, or `None` if none is possible."""
    if not np.isfinite(scores.max()):
        return None
    return candidates[scores.argmax()]


def choose_grasp(scene: Snapshot, block: int, obstacles: Snapshot | None = None) -> np.ndarray | None:
    """The joints for picking a block up: from straight above if there is room, or else tilted.

    Args:
        scene: The present state.
        block: The block to pick.
        obstacles: The blocks that the hand must stay clear of. Unset: all others.

    Returns:
        The joints (7,), or `None` if no grip fits.
    """
    if obstacles is None:
        obstacles = scene.without(block)
    tilts_by_round: list[tuple[int, ...]] = [_STRAIGHT_DOWN, _PICK_TILTS_DEG]
    if not scene.is_level(block):  # Tilts are relative to the block, so any of them may be the nearest to vertical.
        tilts_by_round = [_STRAIGHT_DOWN + _PICK_TILTS_DEG]

    for tilts in tilts_by_round:
        hands = scene.poses[block] @ _grips(scene, block, tilts)
        joints, scores = _rate_hands(obstacles, hands)
        upwardness = hands[:, 2, 2]  # -1 where the fingers point straight down.
        grasp = best_of(joints, scores - _TILT_COST * upwardness)
        if grasp is not None:
            return grasp
    return None


def is_in_reach(scene: Snapshot, block: int) -> bool:
    """Whether a block could be picked if it were alone. A tilted block may be toppling, so it is taken as level."""
    pose = scene.poses[block]
    if not scene.is_level(block):
        pose = poses_of(scene.positions[block], np.eye(3))
    alone = replace(scene, poses=pose[None])
    return choose_grasp(alone, block=0) is not None


def choose_release(scene: Snapshot, block: int, destinations: np.ndarray, cost: float) -> np.ndarray | None:
    """The joints that put the held block at one of the destinations, with the grip that the hand has on it.

    Args:
        scene: The present state.
        block: The held block.
        destinations: (n, 4, 4) Poses of the block, the preferred one first.
        cost: How much less each destination scores than the one before it.

    Returns:
        The joints (7,), or `None` if the hand fits at no destination.
    """
    joints, scores = _rate_releases(scene.without(block), destinations, scene.grip(block)[None])
    return best_of(joints, scores[:, 0] - cost * np.arange(len(destinations)))


def rate_destinations(scene: Snapshot, block: int, destinations: np.ndarray, obstacles: Snapshot) -> np.ndarray:
    """The scores (n,) of putting a block at each of the poses (n, 4, 4), with the best grip from above for each."""
    _, scores = _rate_releases(obstacles, destinations, _grips(scene, block, _STRAIGHT_DOWN))
    return scores.max(axis=1)


def choose_transfer(scene: Snapshot, block: int, destinations: np.ndarray) -> Transfer | None:
    """A grasp of a block that also suits one of the destinations (n, 4, 4), or `None`."""
    grips = _grips(scene, block, _STRAIGHT_DOWN + _PICK_TILTS_DEG)
    return _best_transfer(scene, block, grips, destinations)


def choose_turn(scene: Snapshot, block: int, skill: str) -> Transfer | None:
    """A way to flip or rotate a block with one grasp, or `None`. It goes back where it was, or else to a free spot."""
    turned_axes = MATRICES[AFTER[skill][scene.orientation(block)]]
    grips = _turn_grips(scene, block, skill)

    if scene.is_level(block):
        in_place = poses_of(scene.positions[block][None], turned_axes)
        transfer = _best_transfer(scene, block, grips, in_place)
        if transfer is not None:
            return transfer

    spots = free_spots(scene, block, for_turning=True)[_TURN_SPOT_RANKS]
    return _best_transfer(scene, block, grips, poses_of(spots, turned_axes))


def _best_transfer(scene: Snapshot, block: int, grips: np.ndarray, destinations: np.ndarray) -> Transfer | None:
    """The grip and the destination whose scores for the grasp and the release have the highest sum."""
    obstacles = scene.without(block)
    grasp_joints, grasp_scores = _rate_hands(obstacles, scene.poses[block] @ grips)
    usable = np.isfinite(grasp_scores)
    if not usable.any():
        return None

    _, release_scores = _rate_releases(obstacles, destinations, grips[usable])
    scores = grasp_scores[usable] + release_scores
    if not np.isfinite(scores.max()):
        return None
    best_destination, best_grip = np.unravel_index(scores.argmax(), scores.shape)
    return Transfer(grasp_joints[usable][best_grip], destinations[best_destination])


@cache
def _hand_axes(tilts_deg: tuple[int, ...]) -> np.ndarray:
    """(tilts * yaws, 3, 3): for each tilt about the line between the pads, the hand's axes at each of `_YAWS_DEG`."""
    yaws = Rotation.from_euler("z", np.array(_YAWS_DEG)[:, None], degrees=True).as_matrix()
    tilts = Rotation.from_euler("x", np.array(tilts_deg)[:, None], degrees=True).as_matrix()
    return (yaws @ _HOME_AXES @ tilts[:, None]).reshape(-1, 3, 3)


def _grips(scene: Snapshot, block: int, tilts_deg: tuple[int, ...]) -> np.ndarray:
    """The grips (tilts * yaws, 4, 4) on a block from above."""
    distances = [grasp_distance(scene.edge, np.radians(abs(tilt))) for tilt in tilts_deg]
    distance_of_each_grip = np.repeat(distances, len(_YAWS_DEG))[:, None]
    return _in_block_frame(scene, block, _hand_axes(tilts_deg), distance_of_each_grip)


def _turn_grips(scene: Snapshot, block: int, skill: str) -> np.ndarray:
    """The grips with which the hand can make a quarter turn."""
    if skill not in FLIPS:
        return _grips(scene, block, _STRAIGHT_DOWN)

    # The pads are on the axis of the flip, either way round, and the hand leans against the flip.
    opening_directions = _hand_axes(_STRAIGHT_DOWN)[:, :, 0]
    hand_axes = []
    for yaw_index, alignment in enumerate(opening_directions @ AXES[skill]):
        sign = round(alignment)
        if sign == 0:
            continue
        for tilt in _FLIP_TILTS_DEG:
            hand_axes.append(_hand_axes((-sign * tilt,))[yaw_index])

    distance = max(grasp_distance(scene.edge, np.radians(tilt)) for tilt in _FLIP_TILTS_DEG)
    return _in_block_frame(scene, block, np.array(hand_axes), np.array(distance))


def _in_block_frame(scene: Snapshot, block: int, hand_axes: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Grips that point at a block's centre from these distances.

    `hand_axes` are those that the hand would have if the block were square with the table.
    """
    axes = MATRICES[scene.orientation(block)].T @ hand_axes
    finger_directions = axes[:, :, 2]
    return poses_of(-distances * finger_directions, axes)


def _rate_releases(obstacles: Snapshot, destinations: np.ndarray, grips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints (destinations * grips, 7) and the scores (destinations, grips) for letting go of a block."""
    block_poses = destinations.copy()
    block_poses[:, 2, 3] += _DROP_HEIGHT
    hands = (block_poses[:, None] @ grips).reshape(-1, 4, 4)
    joints, scores = _rate_hands(obstacles, hands)

    gaps, _ = cube_gaps(obstacles, block_poses)
    has_room = (gaps > 0).all(axis=1)
    positions = block_poses[:, :3, 3]
    is_on_block = positions[:, 2] > obstacles.standing_height + obstacles.edge / 2
    possible = has_room & (is_on_block | is_over_table(obstacles, positions))
    return joints, np.where(possible[:, None], scores.reshape(len(destinations), -1), -np.inf)


def _rate_hands(obstacles: Snapshot, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints (n, 7) and the scores (n,) for poses (n, 4, 4) of the open hand."""
    joints, reached = kinematics.solve(hands)

    # A small neighbour fits between the open pads, which would push it as they move.
    has_small_cubes = obstacles.shrink < 1
    to_blocks, to_table = robot_gaps(obstacles, kinematics.frames(joints), holding=False, sweeping=has_small_cubes)
    possible = reached & (to_blocks > _MIN_GAP) & (to_table > 0)

    base, _, upper_arm_roll, elbow, forearm_roll, _, hand_roll = joints.T
    twist = np.abs(hand_roll - base) + np.abs(upper_arm_roll) + np.abs(forearm_roll)
    stretch = np.maximum(0, elbow - _STRETCHED_ELBOW)
    scores = np.minimum(to_blocks, _AMPLE_GAP) - _TWIST_COST * twist - _STRETCH_COST * stretch
    return joints, np.where(possible, scores, -np.inf)
