"""The axis that changes where the objects start."""

from typing import TYPE_CHECKING

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.directions import first_valid, unit_vector
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis
from robotrial.worlds.robosuite.geoms import can_collide, distances_from, top_heights

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene
    from robotrial.worlds.robosuite.axes.rehearsal import Overlaps

_LAYOUTS = 5
"""How many times all objects are moved anew if the others have left no room for one of the goal."""
_SINK_M = 0.001
"""An object is lowered by this much to find what it stands on, as its resting contacts are only micrometres deep."""
_PALM_OFFSET_M = (0, 0, 0.03)
_ROOM_FOR_HAND_M = 0.11
"""Half the width of a hand, which must fit around a point just above an object that is to be picked up."""
_SHARE_OF_ROOM_KEPT = 0.9
"""A thing that was nearer than that already keeps this share of its distance."""


class ObjectPlace(BuiltSceneAxis, shared.ObjectPlace):
    """Moves the loose objects, each in a direction of its own. Objects that touch move as one."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Move the goal's objects, and each other object for which there is room.

        An object by which the prompt describes a fixed place stays, as the plate does in "to the right of the plate".
        """
        scene.require_objects()
        placer = _Placer(scene, change)
        for _ in range(_LAYOUTS):
            refusal = placer.lay_out()
            if refusal is None:
                break
        else:
            raise InvalidSceneError(refusal)

        scene.start_from(placer.start)
        change.drawn["shifts_m"] = {scene.name_of(body): placer.shifts[body] for body in sorted(placer.shifts)}


class _Placer:
    """Moves stacks of objects one after the other, so that the scene is valid after each move.

    Attributes:
        start: The qpos of the start, with the moves so far.
        shifts: The shift of each object that has been moved, by the id of its body.
    """

    def __init__(self, scene: "BuiltScene", change: Change) -> None:
        self._scene = scene
        self._distance = change.level
        self._sight = scene.sight()
        self._rehearsal = scene.rehearsal()
        self._old_positions = scene.data.xpos.copy()
        self._stacks = self._rehearsal.stacks()
        self._streams = {stack[0]: change.rng(scene.name_of(stack[0])) for stack in self._stacks}

        self._at_rest = self._rehearsal.at_rest
        self.start = self._rehearsal.start
        self.shifts: dict[int, list[float]] = {}

        overlaps = self._rehearsal.overlaps(self._at_rest)
        self._obstacles = {target: self._obstacles_of(target, overlaps) for target in scene.targets}
        self._least_room = {}
        for target in scene.targets:
            room = self._room_at(target)
            self._least_room[target] = np.where(room < _ROOM_FOR_HAND_M, _SHARE_OF_ROOM_KEPT * room, _ROOM_FOR_HAND_M)

    def lay_out(self) -> str | None:
        """Move the stacks from their own places, those of the goal last. Returns the reason if that has failed."""
        self._at_rest = self._rehearsal.at_rest
        self.start = self._rehearsal.start
        self.shifts = {}

        roles = self._scene.roles
        model = self._scene.model
        of_goal = {*roles.bodies, *model.body_rootid[model.site_bodyid[roles.sites]].tolist()}
        movable = [stack for stack in self._stacks if set(roles.landmarks).isdisjoint(stack)]
        for stack in sorted(movable, key=lambda stack: not of_goal.isdisjoint(stack)):
            try:
                self._move(stack)
            except InvalidSceneError as error:
                if not of_goal.isdisjoint(stack):
                    return str(error)
        return None if self.shifts else "No object has room to be moved."

    def _move(self, stack: list[int]) -> None:
        """Move a stack in the first valid direction of its stream. Raises `InvalidSceneError` if there is none."""
        scene = self._scene
        rehearsal = self._rehearsal
        name = scene.name_of(stack[0])
        rng = self._streams[stack[0]]
        old_overlaps = rehearsal.overlaps(self._shifted(self._at_rest, stack, (0, 0, -_SINK_M)))
        old_supports = rehearsal.supports(stack, old_overlaps)

        def attempt() -> None:
            x, y = (self._distance * unit_vector(rng, 2)).tolist()
            overlaps = rehearsal.overlaps(self._shifted(self._at_rest, stack, (x, y, -_SINK_M)))
            rehearsal.check_overlaps(old_overlaps, overlaps)
            supports = rehearsal.supports(stack, overlaps)
            if not supports or not supports <= old_supports:
                raise InvalidSceneError(f"{name} would no longer stand on the same thing.")

            start = self._shifted(self.start, stack, (x, y, 0))
            at_rest = self._shifted(self._at_rest, stack, (x, y, 0))
            rehearsal.pose(at_rest)
            self._check_room()
            rehearsal.pose(start)
            scene.roles.check_prompt(self._old_positions, rehearsal.data.xpos)
            self._sight.check(rehearsal.data, scene.look)
            rehearsal.check_rest(start, at_rest)

            self.start = start
            self._at_rest = at_rest
            self.shifts |= {body: [x, y] for body in stack}

        first_valid(attempt)

    def _obstacles_of(self, target: int, overlaps: "Overlaps") -> np.ndarray:
        """The mask of the geoms that can be in the way of a hand that takes an object. Its support is not."""
        model = self._scene.model
        data = self._rehearsal.data
        stack = next(stack for stack in self._stacks if target in stack)
        is_own_or_robot = np.isin(model.body_rootid[model.geom_bodyid], [*stack, *self._scene.robots])
        is_support = np.isin(model.geom_bodyid, list(self._rehearsal.supports(stack, overlaps)))
        is_below = top_heights(model, data) < data.xipos[target, 2]
        return can_collide(model) & ~(is_own_or_robot | is_support | is_below)

    def _room_at(self, target: int) -> np.ndarray:
        """The distance from a point above an object to each thing, by its root body, as the rehearsal is posed."""
        model = self._scene.model
        data = self._rehearsal.data
        obstacles = self._obstacles[target]
        distances = distances_from(data.xipos[target] + _PALM_OFFSET_M, model, data)

        room = np.full(model.nbody, np.inf)
        np.minimum.at(room, model.body_rootid[model.geom_bodyid[obstacles]], distances[obstacles])
        return room

    def _check_room(self) -> None:
        for target, least_room in self._least_room.items():
            if (self._room_at(target) < least_room).any():
                raise InvalidSceneError(f"The hand would have no room to take {self._scene.name_of(target)}.")

    def _shifted(self, qpos: np.ndarray, stack: list[int], shift: tuple[float, float, float]) -> np.ndarray:
        shifted = qpos.copy()
        for body in stack:
            address = self._scene.qpos_of(body)
            shifted[address : address + 3] += shift
        return shifted
