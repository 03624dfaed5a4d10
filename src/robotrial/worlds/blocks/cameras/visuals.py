"""The model that is drawn: the robot's shells, the room, the cubes' looks and the cameras."""

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras import glyphs
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics, scene

DRAWN_GROUP = 1
BACKGROUND = (0.80, 0.83, 0.87, 1.0)
MODEL_FIELDS = ("geom_size", "geom_rgba", "geom_matid", "cam_intrinsic")
DATA_FIELDS = ("geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat")
"""The fields that `Stage.show` changes and that the ray tracer reads."""

_TABLE_THICKNESS = 0.02
_LEG_LENGTH = 1.3


class Stage:
    """Poses the model of a scene with `count` cubes as a recorded state has it."""

    def __init__(self, count: int) -> None:
        self.model = _build(count)
        self.data = mujoco.MjData(self.model)
        self._cubes = slice(self.model.geom("cube0").id, None)
        self.camera_ids = [self.model.camera(camera.name).id for camera in workcell.CAMERAS]

    def show(self, episode: BlocksEpisode, state: np.ndarray) -> None:
        """`state` is a row of `BlocksWorld.record`."""
        model, data, robot = self.model, self.data, scene.ROBOT_JOINTS
        qpos = state[7 : 7 + robot + 7 * len(episode.blocks)]
        data.qpos[:] = np.concatenate([qpos[:robot], qpos[[7, 9]], qpos[robot:]])  # With the inner links.
        data.mocap_pos[0] = episode.table_top
        blocks = episode.blocks
        model.geom_size[self._cubes] = episode.edge / 2
        model.geom_rgba[self._cubes] = [(1, 1, 1, 1) if block.glyph else (*block.color, 1) for block in blocks]
        model.geom_matid[self._cubes] = [glyphs.GLYPHS.index(b.glyph) if b.glyph else -1 for b in blocks]
        for index, camera in zip(self.camera_ids, episode.cameras, strict=True):
            model.cam_pos[index], (w, x, y, z) = _mount(camera, episode)
            model.cam_quat[index] = (-x, w, z, -y)  # MuJoCo's cameras look along -z, with y up.
            (fx, fy, cx, cy), (width, height) = camera.intrinsics, workcell.IMAGE_SIZE
            model.cam_intrinsic[index] = (fx, fy, width / 2 - cx, height / 2 - cy)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)

    def camera(self, name: str) -> workcell.Camera:
        """As it is posed now, in the base frame."""
        placed, (fx, fy, left, up) = self.data.camera(name), self.model.cam_intrinsic[self.model.camera(name).id]
        quaternion, (width, height) = np.empty(4), workcell.IMAGE_SIZE
        mujoco.mju_mat2Quat(quaternion, (placed.xmat.reshape(3, 3) * (1, -1, -1)).ravel())
        return workcell.Camera(name, tuple(placed.xpos), tuple(quaternion), (fx, fy, width / 2 - left, height / 2 - up))


def _mount(camera: workcell.Camera, episode: BlocksEpisode) -> tuple[np.ndarray, np.ndarray]:
    """A camera's pose on the body that carries it."""
    position, quaternion = np.array(camera.position), np.array(camera.quaternion)
    if camera.name == workcell.WRIST_CAMERA.name and not camera.in_hand_frame:
        origin, axes = kinematics.hand_pose(np.array(episode.joints))
        position = (position - origin) @ axes
        mujoco.mju_mat2Quat(quaternion, (axes.T @ workcell.rotation(quaternion).as_matrix()).ravel())
    return position, quaternion / np.linalg.norm(quaternion)


def _build(count: int) -> mujoco.MjModel:
    spec = scene.robot_spec()
    world = spec.worldbody

    def add_box(body: mujoco.MjsBody, size: tuple, pos: tuple, color: tuple = (1, 1, 1)) -> mujoco.MjsGeom:
        box = mujoco.mjtGeom.mjGEOM_BOX
        return body.add_geom(type=box, size=size, pos=pos, rgba=(*color, 1), group=DRAWN_GROUP, contype=0)

    directional = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    world.add_light(type=directional, dir=(-0.35, -0.3, -1), diffuse=(1, 1, 1), specular=(0, 0, 0))
    add_box(world, (12, 12, 0.01), (0, 0, workcell.FLOOR - 0.01), (0.58, 0.61, 0.66))
    add_box(world, (0.14, 0.16, -workcell.FLOOR / 2), (-0.02, 0, workcell.FLOOR / 2 - 0.001), (0.33, 0.35, 0.38))
    table = world.add_body(mocap=True, pos=(*workcell.TABLE_CENTER, workcell.TABLE_TOP))
    x, y = workcell.TABLE_HALF_SIZE
    add_box(table, (x, y, _TABLE_THICKNESS / 2), (0, 0, -_TABLE_THICKNESS / 2), (0.78, 0.69, 0.57))
    for side_x, side_y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        place = (side_x * (x - 0.04), side_y * (y - 0.04), -_LEG_LENGTH / 2 - _TABLE_THICKNESS / 2)
        add_box(table, (0.02, 0.02, _LEG_LENGTH / 2), place, (0.25, 0.25, 0.27))
    for index in range(count):
        # The ray tracer's tree takes its shape from these places, so they are typical ones.
        cube = world.add_body(pos=(0.4 + 0.06 * (index // 8), 0.07 * (index % 8) - 0.25, 0.03))
        cube.add_freejoint()
        cube.explicitinertial, cube.mass, cube.inertia = True, 1, (1, 1, 1)
        geom = add_box(cube, (0.02, 0.02, 0.02), (0, 0, 0))
        geom.name, geom.quat = f"cube{index}", (0, 0, 0, 1)  # In o2 the top reads upright from the front.
    for glyph in glyphs.GLYPHS:
        texture = spec.add_texture(name=glyph, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
        texture.width = texture.height = glyphs.SIZE
        texture.data = glyphs.face(glyph).tobytes()
        spec.add_material(name=glyph).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = glyph
    world.add_camera(name=workcell.FRONT_CAMERA.name)
    for camera in spec.cameras:  # With a sensor as large as the image, lengths on it are in pixels.
        camera.resolution = camera.sensor_size = workcell.IMAGE_SIZE
        camera.focal_length = (1, 1)
    return spec.compile()
