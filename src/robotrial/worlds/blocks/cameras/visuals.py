"""The model that is drawn: the robot's shells, the room, the cubes' looks and the cameras. Lengths are in metres."""

from functools import lru_cache, partial

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras import flat_room, glyphs
from robotrial.worlds.blocks.cameras.lab import room as lab_room
from robotrial.worlds.blocks.cameras.scenery import Surface, add_box, add_material
from robotrial.worlds.blocks.cameras.styles import style_of
from robotrial.worlds.blocks.episodes.episode import Block, BlocksEpisode
from robotrial.worlds.blocks.episodes.look import PLAIN
from robotrial.worlds.blocks.physics import kinematics, scene
from robotrial.worlds.blocks.physics.indices import FINGER, RECORDED_QPOS, ROBOT_JOINTS
from robotrial.worlds.blocks.workcell import POSE_SIZE, Camera, Vector

BACKGROUND = (0.80, 0.83, 0.87, 1.0)
MODEL_FIELDS = ("geom_size", "geom_rgba", "geom_matid", "cam_intrinsic")
"""The fields of the model that `VisualModel.show` changes and that the ray tracer reads."""
DATA_FIELDS = ("geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat")
"""The fields of the data that `VisualModel.show` changes and that the ray tracer reads."""
LAB_MODEL_FIELDS = (*MODEL_FIELDS, "light_specular")
LAB_DATA_FIELDS = (*DATA_FIELDS, "light_xpos")

_WHITE = (1, 1, 1)
_NO_MATERIAL = -1
_MAX_STYLES = 4096
"""How many looks a model remembers its style for."""
_CUBES_PER_ROW = 8

_KNUCKLE_JOINTS = [FINGER, 9]
"""The left and the right knuckle in `qpos`. The fingers' inner links, which are only drawn, turn as these do."""


class VisualModel:
    """The drawn model of a scene with `count` cubes, which `show` poses as a recorded state has it.

    Args:
        count: The number of cubes.
        preset: The room.
        has_lamp: For the flat room: whether a light that can be turned shines in place of the headlight.

    Attributes:
        model: The MuJoCo model. It is never simulated.
        data: The poses of its bodies, geoms and cameras after the last call of `show`.
        camera_ids: The model's ids of the workcell's cameras, in their order.
        surfaces: The geoms that can have a texture.
        style: What the look of the last episode has made of the model.
    """

    def __init__(self, count: int, preset: str = workcell.DEFAULT_PRESET, has_lamp: bool = False) -> None:
        self._is_lab = preset == workcell.LAB
        self._spec = scene.robot_spec()  # The surfaces' geoms live as long as it does.
        self.surfaces: list[Surface]
        if self._is_lab:
            self.surfaces = lab_room.add_room(self._spec)
        else:
            self.surfaces = flat_room.add_room(self._spec, has_lamp)
        _add_cubes_and_cameras(self._spec, count)

        self.model = self._spec.compile()
        self.data = mujoco.MjData(self.model)
        self.camera_ids = [self.model.camera(camera.name).id for camera in workcell.CAMERAS]
        self._cubes = slice(self.model.geom("cube0").id, None)

        self._own_specular = self.model.light_specular.copy()
        self._style_of = lru_cache(_MAX_STYLES)(
            partial(style_of, own_rgba=self.model.geom_rgba.copy(), surfaces=self.surfaces)
        )
        self.style = self._style_of(PLAIN)

    def show(self, episode: BlocksEpisode, state: np.ndarray) -> None:
        """Give the model an episode's look, cubes and cameras, and pose it as a row of `BlocksWorld.record`."""
        qpos = state[RECORDED_QPOS]
        robot = qpos[:ROBOT_JOINTS]
        inner_links = qpos[_KNUCKLE_JOINTS]
        blocks = qpos[ROBOT_JOINTS : ROBOT_JOINTS + POSE_SIZE * len(episode.blocks)]
        self.data.qpos[:] = np.concatenate([robot, inner_links, blocks])
        self.data.mocap_pos[0] = episode.table_top

        self.style = self._style_of(episode.look)
        self.model.geom_rgba[:] = self.style.geom_rgba
        if self._is_lab:
            self.model.light_pos[0] = lab_room.light_position(self.style.to_light)
            self.model.light_specular[:] = self._own_specular * self.style.gain[:3]

        self.model.geom_size[self._cubes] = episode.edge / 2
        self.model.geom_rgba[self._cubes] = self.style.gain * [_rgba_of(block) for block in episode.blocks]
        self.model.geom_matid[self._cubes] = [_material_of(block) for block in episode.blocks]
        for camera_id, camera in zip(self.camera_ids, episode.cameras, strict=True):
            self._place_camera(camera_id, camera, episode)

        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)

    def lamp_directions(self) -> np.ndarray:
        """(cameras, 3): where the flat room's lamp shines for each camera. Plain, that is where the camera looks."""
        return self.data.cam_xmat[self.camera_ids].reshape(-1, 3, 3) @ -self.style.to_light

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


def _add_cubes_and_cameras(spec: mujoco.MjSpec, count: int) -> None:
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


def _add_cube(world: mujoco.MjsBody, index: int) -> None:
    # The ray tracer's tree takes its shape from these places, so they are typical ones.
    row, column = divmod(index, _CUBES_PER_ROW)
    cube = world.add_body(pos=(0.4 + 0.06 * row, 0.07 * column - 0.25, 0.03))
    cube.add_freejoint()
    cube.explicitinertial = True
    cube.mass = 1
    cube.inertia = (1, 1, 1)

    geom = add_box(cube, half_size=(0.02, 0.02, 0.02), pos=(0, 0, 0), color=_WHITE)
    geom.name = f"cube{index}"
    geom.quat = (0, 0, 0, 1)  # In the orientation o2, the top reads upright from the front.


def _add_glyph_material(spec: mujoco.MjSpec, glyph: str) -> None:
    texture = spec.add_texture(name=glyph, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
    texture.width = glyphs.SIZE
    texture.height = glyphs.SIZE
    texture.data = glyphs.face(glyph).tobytes()

    material = add_material(spec, glyph)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = glyph
