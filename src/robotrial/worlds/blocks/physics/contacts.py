"""The contacts of the robot's links, as both engines report them.

Every model of `scene.physics_model` has the same bodies in the same order: the floor, the links, the table, the cubes.
"""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

from robotrial.worlds.blocks.physics import scene
from robotrial.worlds.blocks.physics.indices import LINK_NAMES, ROBOT_JOINTS

TABLE = 1
"""The table's place among the things that a link can touch. The floor has 0."""
FIRST_BLOCK = 2
"""The first block's place among them. The others follow in their episode's order."""

_FIRST_LINK_BODY = 1
_TABLE_BODY = _FIRST_LINK_BODY + len(LINK_NAMES)


class Contacts(NamedTuple):
    """The points of contact in some slots, during the last step of the physics."""

    slots: np.ndarray
    """(contacts,)"""
    bodies: np.ndarray
    """(contacts, 2): the two bodies that touch."""
    forces: np.ndarray
    """(contacts, 3): the normal force on the second body, in newtons along the base's axes. Friction is left out."""

    def add_to(self, link_forces: np.ndarray) -> None:
        """Add the forces on the links to an array of (slots, links, things, 3)."""
        for side, sign in ((0, -1), (1, 1)):
            links = self.bodies[:, side] - _FIRST_LINK_BODY
            things = np.maximum(self.bodies[:, 1 - side] - _TABLE_BODY + TABLE, 0)
            on_link = (links >= 0) & (links < len(LINK_NAMES))
            places = (self.slots[on_link], links[on_link], things[on_link])
            np.add.at(link_forces, places, sign * self.forces[on_link])


class LinkOverlaps:
    """Finds the links that are inside each other. The physics lets them pass, so no force would tell."""

    def __init__(self) -> None:
        self._model = scene.physics_model(1)
        self._data = mujoco.MjData(self._model)

    def count(self, qpos: np.ndarray, pairs: list[tuple[int, int]]) -> int:
        """How many of these pairs of links overlap at one slot's `qpos`. Two that share a joint never count."""
        self._data.qpos[:ROBOT_JOINTS] = qpos[:ROBOT_JOINTS]
        mujoco.mj_kinematics(self._model, self._data)
        return sum(self._overlap(_FIRST_LINK_BODY + first, _FIRST_LINK_BODY + second) for first, second in pairs)

    def _overlap(self, first_body: int, second_body: int) -> bool:
        model = self._model
        inner, outer = sorted((first_body, second_body))
        if inner in (outer, model.body_parentid[outer]):
            return False

        geoms = product(np.flatnonzero(model.geom_bodyid == inner), np.flatnonzero(model.geom_bodyid == outer))
        return any(mujoco.mj_geomDistance(model, self._data, first, second, 0.0, None) < 0 for first, second in geoms)
