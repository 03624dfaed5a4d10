"""Whether the things that a goal names stay in the view of the policy's scene cameras."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np

from robotrial.core.variation import InvalidSceneError
from robotrial.worlds.robosuite.cameras import camera_sizes
from robotrial.worlds.robosuite.families import Family
from robotrial.worlds.robosuite.look import Look

if TYPE_CHECKING:
    from robotrial.worlds.robosuite.axes.built_scene import BuiltScene

_VISUAL_GROUP = np.array([0, 1, 0, 0, 0, 0], dtype=np.uint8)
_SURFACE_M = 0.03
"""A point that is no further than this behind a surface lies on it, as a region of the table does."""


class Sight:
    """What the cameras see of a scene before a change.

    A thing is seen if its centre is in the picture, and nothing but a robot is in between.

    Attributes:
        scene_cameras: The ids of the cameras that no joint of an arm moves. Those on a mobile base are among them.
        policy_cameras: The width over the height of each of those that the policy sees, by its id.
    """

    def __init__(self, scene: "BuiltScene", family: Family) -> None:
        self._scene = scene
        model = scene.model
        arm_bodies = model.jnt_bodyid[scene.arm_joints()]
        is_on_arm = np.isin(np.arange(model.nbody), arm_bodies)
        for body in range(1, model.nbody):  # A body comes after its parent.
            is_on_arm[body] |= is_on_arm[model.body_parentid[body]]
        self.scene_cameras: list[int] = np.flatnonzero(~is_on_arm[model.cam_bodyid]).tolist()

        self.policy_cameras: dict[int, float] = {}
        for name, (width, height) in camera_sizes(scene.episode.arguments, family.cameras, None).items():
            camera = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, name)
            if camera in self.scene_cameras:
                self.policy_cameras[camera] = width / height

        self._seen = [
            (camera, thing)
            for camera in self.policy_cameras
            for thing, (body, point) in enumerate(self._things(scene.data))
            if self._sees(scene.data, scene.look, camera, body, point)
        ]

    def check(self, data: mujoco.MjData, look: Look) -> None:
        """Raise `InvalidSceneError` if a camera loses sight of a thing, with these poses and this look."""
        things = self._things(data)
        for camera, thing in self._seen:
            body, point = things[thing]
            if not self._sees(data, look, camera, body, point):
                camera_name = self._scene.model.camera(camera).name
                raise InvalidSceneError(f"{self._scene.name_of(body)} would leave the view of {camera_name}.")

    def _things(self, data: mujoco.MjData) -> list[tuple[int, np.ndarray]]:
        """The body and the centre of each thing that the goal names."""
        roles = self._scene.roles
        site_bodies = self._scene.model.site_bodyid
        bodies = [(body, data.xipos[body]) for body in roles.bodies]
        return bodies + [(site_bodies[site], data.site_xpos[site]) for site in roles.sites]

    def _sees(self, data: mujoco.MjData, look: Look, camera: int, body: int, point: np.ndarray) -> bool:
        model = self._scene.model
        position, axes, fov_degrees = look.camera_pose(model, self._scene.data, camera)
        offset = point - position
        right, up, back = offset @ axes
        half_height = -back * np.tan(np.radians(fov_degrees) / 2)
        if not (abs(up) < half_height and abs(right) < half_height * self.policy_cameras[camera]):
            return False

        distance = np.linalg.norm(offset)
        hit = np.zeros(1, dtype=np.int32)
        hit_distance = mujoco.mj_ray(model, data, position, offset / distance, _VISUAL_GROUP, True, -1, hit)
        if hit_distance < 0 or hit_distance > distance - _SURFACE_M:
            return True
        hit_root = model.body_rootid[model.geom_bodyid[hit[0]]]
        return hit_root in self._scene.robots or hit_root == model.body_rootid[body]
