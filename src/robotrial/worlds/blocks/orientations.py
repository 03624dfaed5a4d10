"""The 24 orientations of a cube, by their index from 0 to 23, and the quarter turns between them."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.commands import FLIPS, ROTATIONS
from robotrial.worlds.blocks.workcell import ORIENTATION_QUATERNIONS, rotation

MATRICES = rotation(ORIENTATION_QUATERNIONS).as_matrix().round()
"""(24, 3, 3) The rotation matrix of each orientation."""

AXES = {
    "rotate cw": np.array([0, 0, -1]),
    "rotate ccw": np.array([0, 0, 1]),
    "flip forward": np.array([0, -1, 0]),
    "flip backward": np.array([0, 1, 0]),
    "flip left": np.array([1, 0, 0]),
    "flip right": np.array([-1, 0, 0]),
}
"""The axis of each skill's quarter turn, in the base frame."""

TURNS: tuple[str, ...] = (*ROTATIONS, *reversed(FLIPS))
"""The skills that turn a block, the easiest first.

A flip to the side needs less reach than one towards the robot or away from it.
"""


def nearest(axes: np.ndarray) -> int:
    """The orientation that is nearest to a rotation matrix (3, 3)."""
    similarity = (MATRICES * axes).sum(axis=(1, 2))
    return int(similarity.argmax())


def _after_quarter_turn(axis: np.ndarray) -> list[int]:
    quarter_turn = Rotation.from_rotvec(np.pi / 2 * axis).as_matrix()
    return [nearest(turned) for turned in quarter_turn @ MATRICES]


AFTER = {skill: _after_quarter_turn(axis) for skill, axis in AXES.items()}
"""`AFTER[skill][orientation]` is the orientation that a block has after that skill."""


def shortest_turns(start: int, wanted: Collection[int], skills: Sequence[str] = TURNS) -> tuple[str, ...] | None:
    """The fewest quarter turns that take a cube from one orientation to any of the wanted ones.

    Args:
        start: The orientation that the cube has.
        wanted: The orientations that it may end in.
        skills: The turns that may be used. Of two equally short sequences, the one with the earlier skills wins.

    Returns:
        The skills in order, or `None` if no sequence of them gets there.
    """
    turns_to: dict[int, tuple[str, ...]] = {start: ()}
    queue = deque([start])
    while queue:
        orientation = queue.popleft()
        if orientation in wanted:
            return turns_to[orientation]

        for skill in skills:
            turned = AFTER[skill][orientation]
            if turned not in turns_to:
                turns_to[turned] = (*turns_to[orientation], skill)
                queue.append(turned)
    return None
