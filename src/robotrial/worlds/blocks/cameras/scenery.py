"""The parts that the room of every preset is built from. Lengths are in metres."""

from dataclasses import dataclass

import mujoco

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.physics.scene import DRAWN_GROUP
from robotrial.worlds.blocks.workcell import Vector

TABLE, FLOOR, WALLS = range(3)
"""The places of the surfaces in a look's colours and textures."""

TABLE_THICKNESS = 0.02
_LEG_LENGTH = 1.3
_LEG_INSET = 0.04


@dataclass(frozen=True)
class Surface:
    """A flat box that can have a texture. That lies in the plane of its face at +z, with its top towards +y."""

    geom: mujoco.MjsGeom
    kind: int | None
    """`TABLE`, `FLOOR` or `WALLS`, or `None` for one that no look changes."""
    period: float
    """The length after which its texture repeats."""
    texture: str | None = None
    """Its own texture. Unset: it has the geom's colour."""


def add_box(body: mujoco.MjsBody, half_size: Vector, pos: Vector, color: Vector) -> mujoco.MjsGeom:
    """Add a box that is only drawn."""
    return body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX, size=half_size, pos=pos, rgba=(*color, 1), group=DRAWN_GROUP, contype=0
    )


def add_cylinder(body: mujoco.MjsBody, start: Vector, end: Vector, radius: float, color: Vector) -> mujoco.MjsGeom:
    """Add a cylinder that is only drawn, between the centres of its two faces."""
    return body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        fromto=(*start, *end),
        size=(radius, 0, 0),
        rgba=(*color, 1),
        group=DRAWN_GROUP,
        contype=0,
    )


def add_material(spec: mujoco.MjSpec, name: str) -> mujoco.MjsMaterial:
    """Add a material that leaves the colour to its geoms."""
    # A geom of exactly this gray is drawn in its material's colour, and halved light makes a white geom that gray.
    return spec.add_material(name=name, rgba=(0.5, 0.5, 0.5, 1))


def add_table(world: mujoco.MjsBody, color: Vector, leg_color: Vector) -> mujoco.MjsGeom:
    """Add the table, as the model's one mocap body, whose origin is the centre of the top. Returns that top."""
    table = world.add_body(mocap=True, pos=(*workcell.TABLE_CENTER, workcell.TABLE_TOP))
    half_x, half_y = workcell.TABLE_HALF_SIZE
    half_z = TABLE_THICKNESS / 2
    top = add_box(table, half_size=(half_x, half_y, half_z), pos=(0, 0, -half_z), color=color)

    leg_x = half_x - _LEG_INSET
    leg_y = half_y - _LEG_INSET
    leg_z = -_LEG_LENGTH / 2 - half_z
    for x, y in ((leg_x, leg_y), (leg_x, -leg_y), (-leg_x, leg_y), (-leg_x, -leg_y)):
        add_box(table, half_size=(0.02, 0.02, _LEG_LENGTH / 2), pos=(x, y, leg_z), color=leg_color)
    return top
