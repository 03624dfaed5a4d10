"""Trying a change in a copy of a scene's data, which leaves no trace in the trial.

Each check raises `InvalidSceneError` with its reason. It holds against a change only what the scene did not have
before, as a saved start may be in any state.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from unittest.mock import patch

import mujoco
import numpy as np

from robotrial.core.variation import InvalidSceneError
from robotrial.worlds.robosuite import snapshot

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene

Overlaps = Mapping[tuple[int, int], float]
"""How deep two bodies are within each other, in metres, for each pair that touches."""

_NEW_DEPTH_M = 0.0005
_DRIFT_M = 0.01
_MAX_TILT_DEGREES = 10
_TOPPLING_DEGREES = 45
"""An object that leans this far does not stand up again."""
_REST_SPEED = 0.02
"""An object is at rest if none of its velocities is greater, in metres or radians per second."""
_STEPS_BETWEEN_LOOKS = 10
_MAX_SETTLING_S = 0.6


class Rehearsal:
    """A scene's start, with only the loose objects free to move.

    Attributes:
        data: The copy of MuJoCo's data, as the last method has left it.
        start: The qpos of the start.
        at_rest: The qpos once the objects have come to rest. Some tasks start with them in the air.
    """

    def __init__(self, scene: "BuiltScene") -> None:
        self._scene = scene
        self._state = snapshot.integration_state(scene.env)
        model = scene.model
        self.data = mujoco.MjData(model)
        self.start = scene.data.qpos.copy()

        is_loose = np.isin(model.body_rootid, scene.objects)
        self._loose_dofs = np.flatnonzero(is_loose[model.dof_bodyid])
        self._held_dofs = np.flatnonzero(~is_loose[model.dof_bodyid])
        joint_of_qpos = np.searchsorted(model.jnt_qposadr, np.arange(model.nq), side="right") - 1
        self._held_qpos = np.flatnonzero(~is_loose[model.jnt_bodyid[joint_of_qpos]])

        self._ups: np.ndarray | None = None
        self.at_rest = self.settle(self.start)
        self._held_conjuncts = self._conjuncts_at(self.start) | self._conjuncts_at(self.at_rest)
        self._ups = self._present_ups()

    def settle(self, qpos: np.ndarray, added_qvel: np.ndarray | float = 0.0) -> np.ndarray:
        """The qpos in which the objects come to rest from this start, or in which they are after a while.

        Raises:
            InvalidSceneError: If one of them then does not stand as it does in `at_rest`.
        """
        model = self._scene.model
        data = self.data
        mujoco.mj_setState(model, data, self._state, mujoco.mjtState.mjSTATE_INTEGRATION)
        data.qpos[:] = qpos
        data.qvel[:] += added_qvel
        held_positions = qpos[self._held_qpos]

        with self._scene.contact_changes():
            for step in range(1, int(_MAX_SETTLING_S / model.opt.timestep)):
                mujoco.mj_step(model, data)
                data.qpos[self._held_qpos] = held_positions
                data.qvel[self._held_dofs] = 0
                if step % _STEPS_BETWEEN_LOOKS == 0:
                    self._check_upright(_TOPPLING_DEGREES)
                    if self._is_at_rest():
                        break
        self._check_upright(_MAX_TILT_DEGREES)
        return data.qpos.copy()

    def pose(self, qpos: np.ndarray) -> None:
        """Give `data` the poses and the contacts of these positions."""
        model = self._scene.model
        self.data.qpos[:] = qpos
        mujoco.mj_kinematics(model, self.data)
        mujoco.mj_collision(model, self.data)

    def overlaps(self, qpos: np.ndarray) -> Overlaps:
        """The bodies that touch at these positions."""
        model = self._scene.model
        self.pose(qpos)
        bodies = np.sort(model.geom_bodyid[self.data.contact.geom], axis=1)

        depths: dict[tuple[int, int], float] = {}
        for (first, second), distance in zip(bodies.tolist(), self.data.contact.dist.tolist(), strict=True):
            depths[first, second] = max(-distance, depths.get((first, second), 0.0))
        return depths

    def stacks(self) -> list[list[int]]:
        """The loose objects, with those in one list that touch when at rest, as a bowl and what is in it."""
        roots = self._scene.model.body_rootid
        stack_of = {body: [body] for body in self._scene.objects}
        for first, second in self.overlaps(self.at_rest):
            if roots[first] in stack_of and roots[second] in stack_of:
                joined = sorted({*stack_of[roots[first]], *stack_of[roots[second]]})
                stack_of |= dict.fromkeys(joined, joined)
        return [stack for body, stack in stack_of.items() if body == stack[0]]

    def supports(self, stack: Sequence[int], overlaps: Overlaps) -> set[int]:
        """The bodies other than its own that a stack touches."""
        roots = self._scene.model.body_rootid
        touched = set()
        for first, second in overlaps:
            if (roots[first] in stack) != (roots[second] in stack):
                touched.add(second if roots[first] in stack else first)
        return touched

    def check_overlaps(self, before: Overlaps, after: Overlaps) -> None:
        """No two bodies may be deeper within each other than they were."""
        for pair, depth in after.items():
            if depth > before.get(pair, 0.0) + _NEW_DEPTH_M:
                first, second = map(self._scene.name_of, pair)
                raise InvalidSceneError(f"{second} would run into {'itself' if first == second else first}.")

    def check_rest(self, qpos: np.ndarray, expected: np.ndarray) -> None:
        """From the start `qpos`, each object must come to rest as in `expected`, with no more of the goal met."""
        settled = self.settle(qpos)
        for body in self._scene.objects:
            address = self._scene.qpos_of(body)
            drift = settled[address : address + 3] - expected[address : address + 3]
            if not np.linalg.norm(drift) < _DRIFT_M:
                raise InvalidSceneError(f"{self._scene.name_of(body)} would slide or fall by itself.")
        self.check_goal(settled)

    def check_goal(self, qpos: np.ndarray) -> None:
        """No part of the goal may hold at these positions that did not at the start."""
        if self._conjuncts_at(qpos) - self._held_conjuncts:
            raise InvalidSceneError("The goal, or a part of it, would be met without the policy.")

    def _conjuncts_at(self, qpos: np.ndarray) -> set[int]:
        self.pose(qpos)
        with patch.object(self._scene.env.sim.data, "_data", self.data):
            return self._scene.roles.held_conjuncts()

    def _present_ups(self) -> np.ndarray:
        """(objects, 3): the direction that is up in `data`, in each object's own frame."""
        return self.data.xmat[self._scene.objects, 6:]

    def _check_upright(self, max_degrees: float) -> None:
        if self._ups is None:
            return
        cosines = (self._present_ups() * self._ups).sum(axis=1)
        for body, cosine in zip(self._scene.objects, cosines, strict=True):
            if cosine < np.cos(np.radians(max_degrees)):
                raise InvalidSceneError(f"{self._scene.name_of(body)} would tip over.")

    def _is_at_rest(self) -> bool:
        return np.abs(self.data.qvel[self._loose_dofs]).max(initial=0) < _REST_SPEED
