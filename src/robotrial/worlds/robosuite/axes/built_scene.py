"""An environment at its start, as the axes read and change it."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import mujoco
import numpy as np

from robotrial.core.variation import Change, InvalidSceneError
from robotrial.worlds.robosuite import snapshot
from robotrial.worlds.robosuite.axes.base import BuiltSceneAxis
from robotrial.worlds.robosuite.axes.rehearsal import Rehearsal
from robotrial.worlds.robosuite.axes.shove import PendingShove
from robotrial.worlds.robosuite.axes.sight import Sight
from robotrial.worlds.robosuite.episodes.episode import RobosuiteEpisode
from robotrial.worlds.robosuite.families import Family
from robotrial.worlds.robosuite.look import PLAIN

_PARKED_BEYOND_M = 8.0
"""robosuite parks the objects that a task does not use 10 m from the origin along each axis."""


class BuiltScene:
    """The scene of an episode that has changes.

    Attributes:
        env: The robosuite environment.
        episode: The episode that it plays.
        roles: The parts that its things play in the task.
        arms: The controller of each arm.
        robots: The ids of the robots' root bodies.
        objects: The ids of the loose objects' bodies.
        targets: Those of them that the goal asks to be moved.
        look: How its images differ from those of the environment as it is.
        contact_changes: Gives a context in which physics steps have the changes that the model cannot hold.
        shove: Its shove, if it is to have one.
    """

    def __init__(self, env: Any, family: Family, episode: RobosuiteEpisode) -> None:
        self.env = env
        self.episode = episode
        self.roles = family.roles(env)
        self.arms = [controller for robot in env.robots for controller in _arm_controllers(robot)]
        self.robots: list[int] = self.model.body_rootid[self.model.jnt_bodyid[self.arm_joints()]].tolist()
        self.objects = self._find_objects()
        self.targets = [body for body in self.objects if body in self.roles.targets]
        self.look = PLAIN
        self.contact_changes: Callable[[], AbstractContextManager[None]] = nullcontext
        self.shove: PendingShove | None = None
        self._family = family

    @property
    def model(self) -> mujoco.MjModel:
        """MuJoCo's model. One that several trials share holds this trial's values until another trial runs."""
        return self.env.sim.model._model

    @property
    def data(self) -> mujoco.MjData:
        """MuJoCo's data."""
        return self.env.sim.data._data

    def apply(self, changes: Iterable[Change]) -> None:
        """Apply the changes in turn. Raises `InvalidSceneError` if the scene would be no fair test."""
        for change in changes:
            change.drawn.clear()
            cast(BuiltSceneAxis, change.axis).apply(self, change)

    def rehearsal(self) -> Rehearsal:
        """A copy of the scene as it is now, in which changes can be tried."""
        return Rehearsal(self)

    def sight(self) -> Sight:
        """What the policy's scene cameras see of the goal now."""
        return Sight(self, self._family)

    def start_from(self, qpos: np.ndarray) -> None:
        """Give the start other positions."""
        self.data.qpos[:] = qpos
        snapshot.set_integration_state(self.env, snapshot.integration_state(self.env))
        self._family.resample()

    def require_objects(self) -> None:
        """Raise `InvalidSceneError` if the scene has no loose object."""
        if not self.objects:
            raise InvalidSceneError("The scene has no loose object.")

    def name_of(self, body: int) -> str:
        """The task's name for the thing that a body is part of."""
        model = self.model
        name = model.body(model.body_rootid[body]).name
        return name.removesuffix("_main").removesuffix("_root")

    def qpos_of(self, body: int) -> int:
        """Where the position and the quaternion of a loose object begin in qpos."""
        model = self.model
        return model.jnt_qposadr[model.body_jntadr[body]]

    def arm_joints(self) -> np.ndarray:
        """The ids of the joints of all arms."""
        dofs = np.concatenate([arm.qvel_index for arm in self.arms])
        return self.model.dof_jntid[dofs]

    def hand_sites(self) -> list[int]:
        """The ids of the sites between the fingertips of each hand."""
        sites: list[int] = []
        for robot in self.env.robots:
            site = robot.eef_site_id
            sites += site.values() if isinstance(site, dict) else [site]
        return sites

    def _find_objects(self) -> list[int]:
        model = self.model
        free_bodies = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
        hand = self.data.site_xpos[self.hand_sites()[0]]
        is_near = np.linalg.norm(self.data.xpos[free_bodies] - hand, axis=1) < _PARKED_BEYOND_M
        return free_bodies[is_near & ~np.isin(free_bodies, self.robots)].tolist()


def _arm_controllers(robot: Any) -> list[Any]:
    if hasattr(robot, "composite_controller"):
        return [robot.part_controllers[arm] for arm in robot.arms]
    return [robot.controller]
