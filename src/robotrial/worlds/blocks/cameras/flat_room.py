"""The room of the default preset: a floor, a pedestal and a table of one colour each, lit from the camera."""

import mujoco

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.scenery import FLOOR, TABLE, WALLS, Surface, add_box, add_table

_FLOOR_COLOR = (0.58, 0.61, 0.66)
_PEDESTAL_COLOR = (0.33, 0.35, 0.38)
_TABLE_COLOR = (0.78, 0.69, 0.57)
_LEG_COLOR = (0.25, 0.25, 0.27)


def add_room(spec: mujoco.MjSpec, has_lamp: bool) -> list[Surface]:
    """Add the room, and return its surfaces. It has no walls, so the robot's pedestal takes their place in a look.

    Args:
        spec: The robot's description.
        has_lamp: Whether the model's one light shines in place of the headlight, which cannot be turned. It must then
            be aimed for each camera. Until it is, it has no direction in the ray tracer, and lights nothing.
    """
    world = spec.worldbody
    headlight = spec.visual.headlight

    # `SparseRender` relies on light that is the same all over a flat face.
    world.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, diffuse=headlight.diffuse, specular=(0, 0, 0))
    if has_lamp:
        headlight.diffuse = (0, 0, 0)

    level = workcell.FLOOR
    floor = add_box(world, half_size=(12, 12, 0.01), pos=(0, 0, level - 0.01), color=_FLOOR_COLOR)
    pedestal = add_box(world, (0.14, 0.16, -level / 2), pos=(-0.02, 0, level / 2 - 0.001), color=_PEDESTAL_COLOR)
    table = add_table(world, _TABLE_COLOR, _LEG_COLOR)
    return [Surface(table, TABLE, period=0.6), Surface(floor, FLOOR, period=1.6), Surface(pedestal, WALLS, period=0.4)]
