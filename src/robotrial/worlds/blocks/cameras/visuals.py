"""The model that is drawn: the robot's shells, the room, the cubes' looks and the cameras. Lengths are in metres."""

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras import glyphs
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.physics import kinematics, scene
from robotrial.worlds.blocks.physics.indices import FINGER, RECORDED_QPOS, ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import POSE_SIZE, Camera, Vector

BACKGROUND = (0.80, 0.83, 0.87, 1.0)
MODEL_FIELDS = ("geom_size", "geom_rgba", "geom_matid", "cam_intrinsic")
"""The fields of the model that `VisualModel.show` changes and that the ray tracer reads."""
DATA_FIELDS = ("geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat")
"""The fields of the data that `VisualModel.show` changes and that the ray tracer reads."""

_WHITE = (1, 1, 1)
_FLOOR_COLOR = (0.58, 0.61, 0.66)
_PEDESTAL_COLOR = (0.33, 0.35, 0.38)
_TABLE_COLOR = (0.78, 0.69, 0.57)
_LEG_COLOR = (0.25, 0.25, 0.27)
_NO_MATERIAL = -1

_TABLE_THICKNESS = 0.02
_LEG_LENGTH = 1.3
_LEG_INSET = 0.04
_CUBES_PER_ROW = 8

_KNUCKLE_JOINTS = [FINGER, 9]
"""The left and the right knuckle in `qpos`. The fingers' inner links, which are only drawn, turn as these do."""


class VisualModel:
    """The drawn model of a scene with `count` cubes, which `show` poses as a recorded state has it.

    Attributes:
        model: The MuJoCo model. It is never simulated.
        data: The poses of its bodies, geoms and cameras after the last call of `show`.
        camera_ids: The model's ids of the workcell's cameras, in their order.
    """

    def __init__(self, count: int) -> None:
        self.model = _build(count)
        self.data = mujoco.MjData(self.model)
        self.camera_ids = [self.model.camera(camera.name).id for camera in workcell.CAMERAS]
        self._cubes = slice(self.model.geom("cube0").id, None)

    def show(self, episode: BlocksEpisode, state: np.ndarray) -> None:
        """Give the model an episode's cubes and cameras, and pose it as `state`, a row of `BlocksWorld.record`."""
        qpos = state[RECORDED_QPOS]
        robot = qpos[:ROBOT_JOINTS]
        inner_links = qpos[_KNUCKLE_JOINTS]
        blocks = qpos[ROBOT_JOINTS : ROBOT_JOINTS + POSE_SIZE * len(episode.blocks)]
        self.data.qpos[:] = np.concatenate([robot, inner_links, blocks])
        self.data.mocap_pos[0] = episode.table_top

        self.model.geom_size[self._cubes] = episode.edge / 2
        self.model.geom_rgba[self._cubes] = [_rgba_of(block) for block in episode.blocks]
        self.model.geom_matid[self._cubes] = [_material_of(block) for block in episode.blocks]
        for camera_id, camera in zip(self.camera_ids, episode.cameras, strict=True):
            self._place_camera(camera_id, camera, episode)

        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)

    def camera(self, name: str) -> Camera:
        """The camera of this name as it is posed now, in the base frame."""
        posed = self.data.camera(name)
        optical_axes = posed.xmat.reshape(3, 3) * (1, -1, -1)
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, optical_axes.ravel())

        width, height = workcell.IMAGE_SIZE
        fx, fy, left, up = self.model.cam_intrinsic[self.model.camera(name).id]
        intrinsics = (fx, fy, width / 2 - left, height / 2 - up)
        return Camera(name, tuple(posed.xpos), tuple(quaternion), intrinsics)

    def _place_camera(self, camera_id: int, camera: Camera, episode: BlocksEpisode) -> None:
        position, quaternion = _pose_on_mount(camera, episode)
        w, x, y, z = quaternion
        self.model.cam_pos[camera_id] = position
        self.model.cam_quat[camera_id] = (-x, w, z, -y)  # MuJoCo's cameras look along -z, with y up.

        width, height = workcell.IMAGE_SIZE
        fx, fy, cx, cy = camera.intrinsics
        self.model.cam_intrinsic[camera_id] = (fx, fy, width / 2 - cx, height / 2 - cy)


def _rgba_of(block: Block) -> Vector:
    """A block's colour. A lettered one is white, which leaves its texture as it is."""
    color = _WHITE if block.glyph else block.color
    return (*color, 1)


def _material_of(block: Block) -> int:
    if block.glyph:
        return glyphs.GLYPHS.index(block.glyph)
    return _NO_MATERIAL


def _pose_on_mount(camera: Camera, episode: BlocksEpisode) -> tuple[np.ndarray, np.ndarray]:
    """A camera's position and unit quaternion on the body that carries it."""
    position = np.array(camera.position)
    quaternion = np.array(camera.quaternion)
    if camera.name == workcell.WRIST_CAMERA.name and not camera.in_hand_frame:
        hand_position, hand_axes = kinematics.hand_pose(np.array(episode.joints))
        position = (position - hand_position) @ hand_axes
        axes_in_hand = hand_axes.T @ workcell.rotation(quaternion).as_matrix()
        mujoco.mju_mat2Quat(quaternion, axes_in_hand.ravel())
    return position, quaternion / np.linalg.norm(quaternion)


def _build(count: int) -> mujoco.MjModel:
    spec = scene.robot_spec()
    _add_room(spec.worldbody)
    _add_table(spec.worldbody)
    for index in range(count):
        _add_cube(spec.worldbody, index)
    for glyph in glyphs.GLYPHS:
        _add_glyph_material(spec, glyph)

    spec.worldbody.add_camera(name=workcell.FRONT_CAMERA.name)  # The wrist camera is part of the robot.
    for camera in spec.cameras:
        # With a sensor as large as the image, lengths on it are in pixels.
        camera.resolution = workcell.IMAGE_SIZE
        camera.sensor_size = workcell.IMAGE_SIZE
        camera.focal_length = (1, 1)
    return spec.compile()


def _add_box(body: mujoco.MjsBody, half_size: Vector, pos: Vector, color: Vector) -> mujoco.MjsGeom:
    return body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX, size=half_size, pos=pos, rgba=(*color, 1), group=scene.DRAWN_GROUP, contype=0
    )


def _add_room(world: mujoco.MjsBody) -> None:
    """Add the light, the floor, and the pedestal that the robot stands on."""
    # `SparseRender` relies on light that is the same all over a flat face.
    directional = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    world.add_light(type=directional, dir=(-0.35, -0.3, -1), diffuse=(1, 1, 1), specular=(0, 0, 0))

    floor = workcell.FLOOR
    _add_box(world, half_size=(12, 12, 0.01), pos=(0, 0, floor - 0.01), color=_FLOOR_COLOR)
    _add_box(world, half_size=(0.14, 0.16, -floor / 2), pos=(-0.02, 0, floor / 2 - 0.001), color=_PEDESTAL_COLOR)


def _add_table(world: mujoco.MjsBody) -> None:
    table = world.add_body(mocap=True, pos=(*workcell.TABLE_CENTER, workcell.TABLE_TOP))
    half_x, half_y = workcell.TABLE_HALF_SIZE
    half_z = _TABLE_THICKNESS / 2
    _add_box(table, half_size=(half_x, half_y, half_z), pos=(0, 0, -half_z), color=_TABLE_COLOR)

    leg_x = half_x - _LEG_INSET
    leg_y = half_y - _LEG_INSET
    leg_z = -_LEG_LENGTH / 2 - half_z
    for x, y in ((leg_x, leg_y), (leg_x, -leg_y), (-leg_x, leg_y), (-leg_x, -leg_y)):
        _add_box(table, half_size=(0.02, 0.02, _LEG_LENGTH / 2), pos=(x, y, leg_z), color=_LEG_COLOR)


def _add_cube(world: mujoco.MjsBody, index: int) -> None:
    # The ray tracer's tree takes its shape from these places, so they are typical ones.
    row, column = divmod(index, _CUBES_PER_ROW)
    cube = world.add_body(pos=(0.4 + 0.06 * row, 0.07 * column - 0.25, 0.03))
    cube.add_freejoint()
    cube.explicitinertial = True
    cube.mass = 1
    cube.inertia = (1, 1, 1)

    geom = _add_box(cube, half_size=(0.02, 0.02, 0.02), pos=(0, 0, 0), color=_WHITE)
    geom.name = f"cube{index}"
    geom.quat = (0, 0, 0, 1)  # In the orientation o2, the top reads upright from the front.


def _add_glyph_material(spec: mujoco.MjSpec, glyph: str) -> None:
    texture = spec.add_texture(name=glyph, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
    texture.width = glyphs.SIZE
    texture.height = glyphs.SIZE
    texture.data = glyphs.face(glyph).tobytes()

    material = spec.add_material(name=glyph)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = glyph
