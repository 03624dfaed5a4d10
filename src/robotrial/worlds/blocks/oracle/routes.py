"""Ways for the arm that touch nothing: out of where it is, across, and straight down."""

from collections.abc import Iterator

import numpy as np

from robotrial.worlds.blocks.oracle import trajectory
from robotrial.worlds.blocks.oracle.clearance import cube_gaps, robot_gaps
from robotrial.worlds.blocks.oracle.snapshot import Snapshot
from robotrial.worlds.blocks.oracle.trajectory import OVERLAP, UP
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.workcell import HOME

_HOVER = 0.03
"""Between the blocks and what passes over them, at the least."""
_DETOURS = (0.0, 0.05, 0.1, 0.18, 0.28)
_SWING_GAP = 0.012
_CUBE_SLACK = 0.002
"""A held cube starts and ends in contact."""
_FINGERS = 0.155
_BACK_OFF = 0.1


def route(scene: Snapshot, end: np.ndarray, descend: bool = True) -> np.ndarray | None:
    """The lowest path to the joints `end`, with the block that is held, or `None`."""
    stuck = None
    for moves in _candidates(scene, end, descend):
        path = trajectory.blend(moves)
        frames, leaving = kinematics.frames(path), len(moves[0])
        gaps, hands = _gaps(scene, frames), frames[:, 7, :2, 3]
        # The hand may come close to a block only where it moves straight up or down.
        margins = np.minimum(np.linalg.norm(hands[:, None] - hands[[0, -1]], axis=-1).min(axis=1) / 2, _SWING_GAP)
        margins[leaving + OVERLAP : len(path) - len(moves[-1]) - OVERLAP] = _SWING_GAP
        if (gaps < margins)[leaving:].any():
            continue
        if gaps[:leaving].min() >= min(0, gaps[0]) - 0.001:
            return path
        if stuck is None and gaps[0] < _CUBE_SLACK / 2:  # An arm that was left touching a block has to brush past.
            stuck = path
    return stuck


def rise(scene: Snapshot) -> np.ndarray:
    """Straight up, until the fingers are clear of a block that was between them."""
    top = trajectory.shifted(scene.joints, (scene.edge + _HOVER) * UP)
    return trajectory.line(scene.joints, top, scene.episode.gains)


def _candidates(scene: Snapshot, end: np.ndarray, descend: bool) -> Iterator[list[np.ndarray]]:
    start, gains, home = scene.joints, scene.episode.gains, np.array(HOME)
    hands = kinematics.frames(np.array([start, end]))[:, 7]
    start_height, end_height = hands[:, 2, 3] + _FINGERS * hands[:, 2, 2]
    floor = (end_height if descend else scene.standing_height) + scene.edge + _HOVER
    if scene.held is not None and start_height < scene.standing_height + 6 * scene.edge:
        floor = max(floor, start_height + _HOVER)
    for backwards, via in ((0, []), (_BACK_OFF, []), (0, [home]), (_BACK_OFF, [home])):
        for height in floor + np.array(_DETOURS):
            out = trajectory.shifted(start, max(0, height - start_height) * UP - backwards * hands[0, :3, 2])
            above = trajectory.shifted(end, (height - end_height) * UP) if descend else end
            swings = [trajectory.swing(*ends, gains) for ends in zip([out, *via], [*via, above], strict=True)]
            yield [trajectory.line(start, out, gains), *swings, trajectory.line(above, end, gains)]


def _gaps(scene: Snapshot, frames: np.ndarray) -> np.ndarray:
    if scene.held is None:
        return np.minimum(*robot_gaps(scene, frames, holding=False))
    others = scene.without(scene.held)
    to_blocks, to_table = cube_gaps(others, frames[:, 7] @ np.linalg.inv(scene.grip(scene.held)))
    of_cube = np.minimum(to_blocks.min(axis=1, initial=np.inf), to_table) + _CUBE_SLACK
    return np.min([of_cube, *robot_gaps(others, frames, holding=True)], axis=0)
