"""Paths for the arm that touch nothing. Each leaves in a straight line, swings across, and goes straight down."""

from collections.abc import Iterator
from itertools import islice, pairwise, product

import numpy as np

from robotrial.worlds.blocks.oracle import detours, trajectory
from robotrial.worlds.blocks.oracle.clearance import cube_gaps, robot_gaps
from robotrial.worlds.blocks.oracle.poses import HAND_FRAME, hand_poses
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.trajectory import OVERLAP, UP
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import HOME

_HOVER_GAP = 0.03
"""The least height between the blocks and what passes over them."""
_EXTRA_HEIGHTS = np.array([0.0, 0.05, 0.1, 0.18, 0.28])
"""How far above the lowest height a swing is tried, in this order."""
_BACK_OFF_DISTANCES = (0, 0.1)
"""How far the hand draws back along its fingers as it leaves. It first tries straight upwards."""
_VIAS: tuple[list[np.ndarray], ...] = ([], [np.array(HOME)])
"""The joints that the arm passes through on its swing: none at first, and then the home pose."""
_DETOURS_TRIED = 12
_FINGER_LENGTH = 0.155
"""From the gripper's base to about where it holds a block."""
_LOW_EDGES = 6
"""A held block that is fewer edges than this above the table is lifted before the swing."""

_SWING_GAP = 0.012
"""The room that the robot and the held block need while the arm swings."""
_DETOUR_GAP = 0.025
"""The room that a detour keeps if it can. Its corners are then rounded off."""
_CUBE_SLACK = 0.002
"""Is added to the gaps of a held cube, which starts and ends in contact."""
_LEAVING_SLACK = 0.001
"""How much deeper than at its start the hand may get into anything as it leaves."""


def route(scene: Snapshot, end: np.ndarray, descend: bool = True) -> np.ndarray | None:
    """The lowest free path from the present joints to others, with the block that is held.

    Args:
        scene: The present state.
        end: (7,) The joints to go to.
        descend: Whether the hand comes straight down onto its target.

    Returns:
        The joints (steps, 7), or `None` if every path that was tried collides.
    """
    path = _first_free(scene, _candidates(scene, end, descend))
    if path is None and descend:
        path = _first_free(scene, islice(_detours(scene, end), _DETOURS_TRIED))
    return path


def _first_free(scene: Snapshot, candidates: Iterator[list[np.ndarray]]) -> np.ndarray | None:
    """The first path that touches nothing, among those that the candidates' moves blend to."""
    last_resort = None
    for moves in candidates:
        path = trajectory.blend(moves)
        frames = kinematics.frames(path)
        gaps = _gaps(scene, frames)

        leaving_steps = len(moves[0])
        too_close = gaps < _needed_gaps(frames, leaving_steps, arriving_steps=len(moves[-1]))
        if too_close[leaving_steps:].any():
            continue

        leaves_cleanly = gaps[:leaving_steps].min() >= min(0, gaps[0]) - _LEAVING_SLACK
        if leaves_cleanly:
            return path
        starts_in_contact = gaps[0] < _CUBE_SLACK / 2
        if starts_in_contact and last_resort is None:  # An arm that was left touching a block has to brush past.
            last_resort = path
    return last_resort


def rise(scene: Snapshot) -> np.ndarray:
    """The path (steps, 7) straight up, until the fingers are clear of a block that was between them."""
    top = trajectory.shifted(scene.joints, (scene.edge + _HOVER_GAP) * UP)
    return trajectory.line(scene.joints, top, scene.episode.gains)


def _candidates(scene: Snapshot, end: np.ndarray, descend: bool) -> Iterator[list[np.ndarray]]:
    """The moves of each path to try: the direct and low ones first, and those through the home pose last."""
    start = scene.joints
    hands = hand_poses(np.array([start, end]))
    start_height, end_height = hands[:, 2, 3] + _FINGER_LENGTH * hands[:, 2, 2]
    finger_direction = hands[0, :3, 2]

    height_to_clear = end_height if descend else scene.standing_height
    lowest_swing = height_to_clear + scene.edge + _HOVER_GAP
    if scene.held is not None and start_height < scene.standing_height + _LOW_EDGES * scene.edge:
        lowest_swing = max(lowest_swing, start_height + _HOVER_GAP)

    for via, back_off, height in product(_VIAS, _BACK_OFF_DISTANCES, lowest_swing + _EXTRA_HEIGHTS):
        lift = max(0, height - start_height)
        swing_start = trajectory.shifted(start, lift * UP - back_off * finger_direction)
        swing_end = end
        if descend:
            swing_end = trajectory.shifted(end, (height - end_height) * UP)
        yield _moves(scene, [swing_start, *via, swing_end], end)


def _detours(scene: Snapshot, end: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The moves of paths around a tall tower."""
    swing_start, start_gap = _raised(scene, scene.joints)
    swing_end, end_gap = _raised(scene, end)
    needed_gap = min(start_gap, end_gap, _DETOUR_GAP) - _LEAVING_SLACK
    if needed_gap <= 0:
        return

    def is_free(joints: np.ndarray) -> np.ndarray:
        return _gaps(scene, kinematics.frames(joints)) >= needed_gap

    for vias in detours.vias(swing_start, swing_end, scene.table_height, is_free):
        yield _moves(scene, [swing_start, *vias, swing_end], end)


def _raised(scene: Snapshot, joints: np.ndarray) -> tuple[np.ndarray, float]:
    """The joints straight above these from which a detour can swing, and the gap that the arm has there.

    They are the lowest with ample room, or else those with the most.
    """
    lifts = scene.edge + _HOVER_GAP + _EXTRA_HEIGHTS
    raised = np.array([trajectory.shifted(joints, lift * UP) for lift in lifts])
    gaps = _gaps(scene, kinematics.frames(raised))
    best = np.minimum(gaps, _DETOUR_GAP).argmax()
    return raised[best], float(gaps[best])


def _moves(scene: Snapshot, waypoints: list[np.ndarray], end: np.ndarray) -> list[np.ndarray]:
    """A straight line to the first waypoint, swings through the others, and a straight line to the end."""
    gains = scene.episode.gains
    leaving = trajectory.line(scene.joints, waypoints[0], gains)
    swings = [trajectory.swing(first, second, gains) for first, second in pairwise(waypoints)]
    arriving = trajectory.line(waypoints[-1], end, gains)
    return [leaving, *swings, arriving]


def _needed_gaps(frames: np.ndarray, leaving_steps: int, arriving_steps: int) -> np.ndarray:
    """The room needed at each step. The hand may come close to a block only where it moves straight up or down."""
    hand_xy = frames[:, HAND_FRAME, :2, 3]
    to_nearer_end = np.linalg.norm(hand_xy[:, None] - hand_xy[[0, -1]], axis=-1).min(axis=1)
    needed = np.minimum(to_nearer_end / 2, _SWING_GAP)

    swing_begins = leaving_steps + OVERLAP
    swing_ends = len(frames) - arriving_steps - OVERLAP
    needed[swing_begins:swing_ends] = _SWING_GAP
    return needed


def _gaps(scene: Snapshot, frames: np.ndarray) -> np.ndarray:
    """At each step, the least gap between the robot or its block, and the table or any other block."""
    if scene.held is None:
        to_blocks, to_table = robot_gaps(scene, frames, holding=False)
        return np.minimum(to_blocks, to_table)

    obstacles = scene.without(scene.held)
    robot_to_blocks, robot_to_table = robot_gaps(obstacles, frames, holding=True)

    cube_poses = frames[:, HAND_FRAME] @ np.linalg.inv(scene.grip(scene.held))
    cube_to_blocks, cube_to_table = cube_gaps(obstacles, cube_poses)
    cube_to_any = np.minimum(cube_to_blocks.min(axis=1, initial=np.inf), cube_to_table)
    return np.min([cube_to_any + _CUBE_SLACK, robot_to_blocks, robot_to_table], axis=0)
