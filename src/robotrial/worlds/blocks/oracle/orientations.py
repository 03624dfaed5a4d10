"""The 24 orientations of a cube, and the quarter turns between them."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.commands import FLIPS, ROTATIONS
from robotrial.worlds.blocks.workcell import ORIENTATION_QUATERNIONS, rotation

MATRICES = rotation(ORIENTATION_QUATERNIONS).as_matrix().round()
AXES = dict(
    zip(
        (*ROTATIONS, *FLIPS),
        np.array([(0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0), (1, 0, 0), (-1, 0, 0)]),
        strict=True,
    )
)
"""The axis of each skill's quarter turn, in the base frame."""
TURNS: tuple[str, ...] = (*ROTATIONS, *FLIPS[::-1])
"""The easiest first: a flip to the side needs less reach than one towards the robot or away from it."""


def nearest(axes: np.ndarray) -> int:
    return int((MATRICES * axes).sum(axis=(1, 2)).argmax())


AFTER = {
    skill: [nearest(turned) for turned in Rotation.from_rotvec(np.pi / 2 * axis).as_matrix() @ MATRICES]
    for skill, axis in AXES.items()
}
"""The orientation that each skill makes of each orientation."""


def shortest_turns(start: int, wanted: Collection[int], skills: Sequence[str] = TURNS) -> tuple[str, ...] | None:
    ways: dict[int, tuple[str, ...]] = {start: ()}
    queue = [start]
    for orientation in queue:
        if orientation in wanted:
            return ways[orientation]
        for skill in skills:
            if (turned := AFTER[skill][orientation]) not in ways:
                ways[turned] = (*ways[orientation], skill)
                queue.append(turned)
    return None
