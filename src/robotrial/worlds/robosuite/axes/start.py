"""The axes that change where the arms and the objects start."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.directions import first_valid, unit_vector
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene

_SINK_M = 0.001
"""An object is lowered by this much to find what it stands on, as its resting contacts are only micrometres deep."""


class RobotStart(BuiltSceneAxis, shared.RobotStart):
    """Moves the joints of the arms. A torso, a mobile base and the fingers stay."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Move them in the first direction that keeps within their limits, and runs into nothing."""
        model = scene.model
        joints = scene.arm_joints()
        addresses = model.jnt_qposadr[joints]
        rehearsal = scene.rehearsal()
        overlaps = rehearsal.overlaps(rehearsal.start)

        limits = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-np.inf, np.inf])
        lowest = np.minimum(limits[:, 0], rehearsal.start[addresses])
        highest = np.maximum(limits[:, 1], rehearsal.start[addresses])
        rng = change.rng()

        def attempt() -> tuple[np.ndarray, np.ndarray]:
            offset = change.level * unit_vector(rng, len(joints))
            qpos = rehearsal.start.copy()
            qpos[addresses] += offset
            if (qpos[addresses] < lowest).any() or (qpos[addresses] > highest).any():
                raise InvalidSceneError("A joint of the arm would be past its limit.")
            rehearsal.check_overlaps(overlaps, rehearsal.overlaps(qpos))
            rehearsal.check_rest(qpos, rehearsal.at_rest)
            return qpos, offset

        qpos, offset = first_valid(attempt)
        offsets = qpos - rehearsal.start
        scene.data.qpos[:] = qpos
        for arm in scene.arms:
            _aim_at_present_pose(arm, offsets[arm.qpos_index])
        scene.start_from(qpos)
        change.drawn["offset_rad"] = offset.tolist()


def _aim_at_present_pose(controller: Any, offset: np.ndarray) -> None:
    """Keep an arm's controller from pulling it back to where it was, before it was moved by `offset`."""
    controller.update_initial_joints(controller.initial_joint + offset)
    controller.reset_goal()
    if getattr(controller, "input_ref_frame", None) == "base":
        # That goal is in the world's frame. Without one, the first action finds it in the base's.
        controller.goal_pos = None
        controller.goal_ori = None


class ObjectPlace(BuiltSceneAxis, shared.ObjectPlace):
    """Moves the loose objects, each in a direction of its own. Objects that touch move as one."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Move the goal's objects, and then each other object for which there is room.

        An object by which the prompt describes a fixed place stays, as the plate does in "to the right of the plate".
        """
        scene.require_objects()
        placer = _Placer(scene, change)
        roles = scene.roles
        of_goal = {*roles.bodies, *scene.model.body_rootid[scene.model.site_bodyid[roles.sites]].tolist()}
        stacks = [stack for stack in placer.stacks if set(roles.landmarks).isdisjoint(stack)]

        for stack in stacks:
            if not of_goal.isdisjoint(stack):
                placer.move(stack)
        for stack in stacks:
            if of_goal.isdisjoint(stack):
                with suppress(InvalidSceneError):
                    placer.move(stack)
        if not placer.shifts:
            raise InvalidSceneError("No object has room to be moved.")

        scene.start_from(placer.start)
        change.drawn["shifts_m"] = {scene.name_of(body): placer.shifts[body] for body in sorted(placer.shifts)}


class _Placer:
    """Moves stacks of objects one after the other, so that the scene is valid after each move.

    Attributes:
        stacks: The loose objects that move as one.
        start: The qpos of the start, with the moves so far.
        shifts: The shift of each object that has been moved, by the id of its body.
    """

    def __init__(self, scene: "BuiltScene", change: Change) -> None:
        self._scene = scene
        self._change = change
        self._sight = scene.sight()
        self._rehearsal = scene.rehearsal()
        self._old_positions = scene.data.xpos.copy()
        self._at_rest = self._rehearsal.at_rest

        self.stacks = self._rehearsal.stacks()
        self.start = self._rehearsal.start
        self.shifts: dict[int, list[float]] = {}

    def move(self, stack: list[int]) -> None:
        """Move a stack in the first valid direction of its stream. Raises `InvalidSceneError` if there is none."""
        scene = self._scene
        rehearsal = self._rehearsal
        name = scene.name_of(stack[0])
        rng = self._change.rng(name)
        old_overlaps = rehearsal.overlaps(self._shifted(self._at_rest, stack, (0, 0, -_SINK_M)))
        old_supports = rehearsal.supports(stack, old_overlaps)

        def attempt() -> None:
            x, y = (self._change.level * unit_vector(rng, 2)).tolist()
            overlaps = rehearsal.overlaps(self._shifted(self._at_rest, stack, (x, y, -_SINK_M)))
            rehearsal.check_overlaps(old_overlaps, overlaps)
            supports = rehearsal.supports(stack, overlaps)
            if not supports or not supports <= old_supports:
                raise InvalidSceneError(f"{name} would no longer stand on the same thing.")

            start = self._shifted(self.start, stack, (x, y, 0))
            at_rest = self._shifted(self._at_rest, stack, (x, y, 0))
            rehearsal.pose(start)
            scene.roles.check_prompt(self._old_positions, rehearsal.data.xpos)
            self._sight.check(rehearsal.data, scene.look)
            rehearsal.check_rest(start, at_rest)

            self.start = start
            self._at_rest = at_rest
            self.shifts |= {body: [x, y] for body in stack}

        first_valid(attempt)

    def _shifted(self, qpos: np.ndarray, stack: list[int], shift: tuple[float, float, float]) -> np.ndarray:
        shifted = qpos.copy()
        for body in stack:
            address = self._scene.qpos_of(body)
            shifted[address : address + 3] += shift
        return shifted
