"""The axis that shoves an object of the goal just before the hand gets to it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.core.rules import Rules
from robotrial.core.variation import Change, InvalidSceneError
from robotrial.variations import scene as shared
from robotrial.variations.directions import first_valid, unit_vector
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis
from robotrial.worlds.robosuite.geoms import can_collide

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene
    from robotrial.worlds.robosuite.axes.rehearsal import Rehearsal

_LATEST_S = 8.0
"""If the hand has not come near by then, the shove comes anyway. Under a short time limit it comes half way."""
_TRIES = 8
"""Each direction takes a rehearsal of the whole slide, so few are tried."""


class Shove(BuiltSceneAxis, shared.Shove):
    """Shoves one of the objects that the goal asks to be moved, together with those that it touches."""

    def apply(self, scene: "BuiltScene", change: Change) -> None:
        """Draw a direction for each of those objects that can take a shove, and have the scene wait for the moment."""
        if not scene.targets:
            raise InvalidSceneError("The goal has no loose object to shove.")

        rehearsal = scene.rehearsal()
        stacks = rehearsal.stacks()
        pushes = {}
        velocities = {}
        refusals = []
        for body in scene.targets:
            stack = next(stack for stack in stacks if body in stack)
            try:
                velocity = _draw_velocity(scene, rehearsal, change, body, stack)
            except InvalidSceneError as error:
                refusals.append(error)
                continue
            pushes[body] = _as_qvel(scene, stack, velocity)
            velocities[scene.name_of(body)] = velocity.tolist()
        if not pushes:
            raise refusals[0]

        control_hz = scene.env.control_freq
        step_limit = Rules.of(self._config, control_hz).step_limit(scene.episode)
        latest_step = min(round(_LATEST_S * control_hz), step_limit // 2)
        scene.shove = PendingShove(scene, pushes, latest_step)
        change.drawn["velocities_m_s"] = velocities


def _draw_velocity(
    scene: "BuiltScene", rehearsal: "Rehearsal", change: Change, body: int, stack: list[int]
) -> np.ndarray:
    """(2,): the first velocity of an object's stream after which, from the start, the scene is still valid."""
    name = scene.name_of(body)
    rng = change.rng(name)
    sight = scene.sight()
    supports = rehearsal.supports(stack, rehearsal.overlaps(rehearsal.at_rest))

    def attempt() -> np.ndarray:
        velocity = change.level * unit_vector(rng, 2)
        shoved = rehearsal.settle(rehearsal.at_rest, _as_qvel(scene, stack, velocity))
        if not rehearsal.supports(stack, rehearsal.overlaps(shoved)) & supports:
            raise InvalidSceneError(f"The shove would throw {name} off what it stands on.")
        rehearsal.check_goal(shoved)
        sight.check(rehearsal.data, scene.look)
        return velocity

    return first_valid(attempt, _TRIES)


def _as_qvel(scene: "BuiltScene", stack: list[int], velocity: np.ndarray) -> np.ndarray:
    """A qvel in which only the objects of a stack move, with this velocity along the table."""
    model = scene.model
    qvel = np.zeros(model.nv)
    for address in model.body_dofadr[stack]:
        qvel[address : address + 2] = velocity
    return qvel


class PendingShove:
    """Waits for the moment of a trial's shove, and then gives it to the object that is nearest to a hand."""

    def __init__(self, scene: "BuiltScene", pushes: dict[int, np.ndarray], latest_step: int) -> None:
        """`pushes` has what is added to qvel, by the id of each object that may be shoved."""
        model = scene.model
        self._data = scene.data
        self._pushes = pushes
        self._latest_step = latest_step
        self._names = {body: scene.name_of(body) for body in pushes}
        self._hands = scene.hand_sites()

        self._geom_roots = model.body_rootid[model.geom_bodyid]
        self._geoms = np.flatnonzero(np.isin(self._geom_roots, list(pushes)) & can_collide(model))

        self._step = 0
        self._shoved: int | None = None

    def before_step(self) -> None:
        """Shove if the moment has come. Call this before each control step."""
        if self._shoved is not None:
            return
        self._step += 1
        offsets = self._data.geom_xpos[self._geoms, None] - self._data.site_xpos[self._hands]
        distances = np.linalg.norm(offsets, axis=2).min(axis=1)
        if distances.min() < Shove.trigger_distance or self._step >= self._latest_step:
            self._shoved = int(self._geom_roots[self._geoms[distances.argmin()]])
            self._data.qvel[:] += self._pushes[self._shoved]

    def report(self) -> dict[str, Any]:
        """The keys of the trial's record: the control step with which the shove came, from 1, and its object."""
        if self._shoved is None:
            return {"shove_step": None, "shove_object": None}
        return {"shove_step": self._step, "shove_object": self._names[self._shoved]}
