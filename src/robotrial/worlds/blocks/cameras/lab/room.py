"""The lab's floor, walls, table and lights, with all that is in it. Lengths are in metres."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.lab import furniture
from robotrial.worlds.blocks.cameras.lab.arm import add_arm
from robotrial.worlds.blocks.cameras.lab.finishes import MATTE, add_finishes
from robotrial.worlds.blocks.cameras.lab.gripper import add_gripper
from robotrial.worlds.blocks.cameras.scenery import FLOOR, TABLE, WALLS, Surface, add_box, add_table
from robotrial.worlds.blocks.physics.scene import DRAWN_GROUP

_BACK_WALL = -1.15
"""The x of the wall behind the robot, which is out of the arm's reach."""
_HALF_WIDTH = 2.2
"""Half the side of the square room. The front camera stays inside wherever `--vary camera` moves it."""
_CENTRE_X = _BACK_WALL + _HALF_WIDTH
_HALF_HEIGHT = 1.4
_HALF_THICKNESS = 0.01
_ANY_COLOR = (1, 1, 1)
"""The colour of a geom that always has a texture."""
_SKIRTING_COLOR = (0.25, 0.26, 0.28)

_LIGHT_TARGET = np.array([*workcell.TABLE_CENTER, 0])
_LIGHT_DISTANCE = 1.6
"""The main light keeps this distance from the table, so it stays in the room wherever it is moved."""
_LIGHT_AXES = Rotation.from_euler("ZX", (150, 38), degrees=True).as_matrix()
"""The frame of a style's `to_light`. The plain light is above the front camera's right."""


def add_room(spec: mujoco.MjSpec) -> list[Surface]:
    """Replace the robot's flat shells, add the room, and return its surfaces."""
    for geom in [geom for geom in spec.geoms if geom.group == DRAWN_GROUP]:
        spec.delete(geom)
    add_finishes(spec)
    add_arm(spec)
    add_gripper(spec)
    _add_lights(spec)

    world = spec.worldbody
    furniture.add_stand(world)
    furniture.add_workbench(world, _BACK_WALL)
    furniture.add_shelf(world, _BACK_WALL)
    furniture.add_controller(world, _BACK_WALL)

    surfaces = [_add_table(world), *_add_floor(world), *_add_walls(world), _add_pegboard(world)]
    for surface in surfaces:
        surface.geom.material = MATTE
    return surfaces


def light_position(to_light: np.ndarray) -> np.ndarray:
    """Where the main light hangs, for a style's `to_light`."""
    return _LIGHT_TARGET + _LIGHT_DISTANCE * (_LIGHT_AXES @ to_light)


def _add_lights(spec: mujoco.MjSpec) -> None:
    """Add the main light, which comes first and alone casts shadows, and a cool one from the other side."""
    point = mujoco.mjtLightType.mjLIGHT_POINT
    spec.worldbody.add_light(type=point, diffuse=(0.52, 0.495, 0.45), specular=(0.4, 0.4, 0.4), castshadow=True)
    spec.worldbody.add_light(
        type=point, pos=(1, -1.6, 0.9), diffuse=(0.17, 0.18, 0.195), specular=(0.2, 0.2, 0.2), castshadow=False
    )
    spec.visual.headlight.ambient = (0.33, 0.34, 0.355)
    spec.visual.headlight.diffuse = (0.25, 0.25, 0.25)


def _add_table(world: mujoco.MjsBody) -> Surface:
    top = add_table(world, _ANY_COLOR, furniture.ALUMINIUM)

    # The grain runs along the long side.
    half_x, half_y, half_z = top.size
    top.size = (half_y, half_x, half_z)
    top.quat = (1, 0, 0, 1)
    return Surface(top, TABLE, period=0.6, texture="oak")


def _add_floor(world: mujoco.MjsBody) -> list[Surface]:
    """Add the floor, and the tape around the robot's cell."""
    level = workcell.FLOOR
    half_size = (_HALF_WIDTH, _HALF_WIDTH, _HALF_THICKNESS)
    floor = add_box(world, half_size, pos=(_CENTRE_X, 0, level - _HALF_THICKNESS), color=_ANY_COLOR)

    tapes = [add_box(world, (0.03, 0.95, 0.001), pos=(-0.45, 0, level), color=_ANY_COLOR)]
    for y in (-0.92, 0.92):
        tapes.append(add_box(world, (0.85, 0.03, 0.001), pos=(0.43, y, level), color=_ANY_COLOR))

    surfaces = [Surface(tape, kind=None, period=0.5, texture="hazard_tape") for tape in tapes]
    return [Surface(floor, FLOOR, period=1.6, texture="vinyl"), *surfaces]


def _add_walls(world: mujoco.MjsBody) -> list[Surface]:
    surfaces = []
    for quarter_turns in range(4):
        orientation = _upright(facing_degrees=90 * quarter_turns)
        foot = np.array([_CENTRE_X, 0, workcell.FLOOR]) - orientation.apply((0, 0, _HALF_WIDTH + _HALF_THICKNESS))

        half_size = (_HALF_WIDTH, _HALF_HEIGHT, _HALF_THICKNESS)
        x, y, z = foot
        wall = add_box(world, half_size, pos=(x, y, z + _HALF_HEIGHT), color=_ANY_COLOR)
        skirting = add_box(world, (_HALF_WIDTH, 0.09, 2 * _HALF_THICKNESS), pos=(x, y, z), color=_SKIRTING_COLOR)
        wall.quat = skirting.quat = workcell.quaternion_of(orientation)
        surfaces.append(Surface(wall, WALLS, period=1.6, texture="blockwork"))
    return surfaces


def _add_pegboard(world: mujoco.MjsBody) -> Surface:
    board = add_box(world, (0.5, 0.5, 0.02), pos=(_BACK_WALL, 0.82, 0.05), color=_ANY_COLOR)
    board.quat = workcell.quaternion_of(_upright(facing_degrees=0))
    furniture.add_tools(world, board=_BACK_WALL + 0.02)
    return Surface(board, kind=None, period=0.64, texture="pegboard")


def _upright(facing_degrees: float) -> Rotation:
    """The orientation of a box whose y is up, and whose z points this far anticlockwise from the base's x."""
    return Rotation.from_euler("ZX", (facing_degrees + 90, 90), degrees=True)
