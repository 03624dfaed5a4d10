"""What stands in the lab. Lengths are in metres, in the robot's base frame.

The front camera looks down, so all that it should see is low. No colour is as pure as a block's.
"""

from itertools import pairwise, product

import mujoco
import numpy as np

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.scenery import add_box, add_cylinder
from robotrial.worlds.blocks.workcell import Vector

ALUMINIUM = (0.7, 0.71, 0.73)
_STEEL = (0.6, 0.62, 0.65)
_CHARCOAL = (0.17, 0.18, 0.2)
_BLACK = (0.08, 0.08, 0.09)
_SLATE = (0.27, 0.33, 0.42)
_OFF_WHITE = (0.86, 0.86, 0.84)
_RED = (0.66, 0.15, 0.13)
_YELLOW = (0.88, 0.64, 0.2)
_BLUE = (0.18, 0.34, 0.62)
_CARDBOARD = (0.66, 0.53, 0.38)

_FLOOR = workcell.FLOOR


def add_stand(world: mujoco.MjsBody) -> None:
    """Add the frame that the robot is bolted to, with an emergency stop, and the cable to the controller."""
    _add_block(world, (-0.2, 0.13), (-0.19, 0.19), (-0.02, -0.001), _STEEL)
    for x, y in product((-0.16, 0.09), (-0.15, 0.15)):
        _add_block(world, (x - 0.03, x + 0.03), (y - 0.03, y + 0.03), (_FLOOR, -0.02), ALUMINIUM)
        add_cylinder(world, (x, y, -0.001), (x, y, 0.005), 0.008, _CHARCOAL)
    _add_block(world, (-0.17, 0.1), (-0.16, 0.16), (_FLOOR + 0.1, -0.02), _CHARCOAL)

    _add_block(world, (0.03, 0.1), (0.19, 0.26), (-0.06, -0.004), _YELLOW)
    add_cylinder(world, (0.065, 0.225, -0.004), (0.065, 0.225, 0.01), 0.012, _BLACK)
    add_cylinder(world, (0.065, 0.225, 0.01), (0.065, 0.225, 0.022), 0.02, _RED)

    lying = _FLOOR + 0.009
    path = [(-0.14, 0, 0.04), (-0.22, 0, 0.03), (-0.27, 0.02, -0.1), (-0.3, 0.1, lying + 0.08), (-0.36, 0.2, lying)]
    path += [(-0.42, 0.36, lying), (-0.52, 0.46, lying), (-0.64, 0.5, lying), (-0.73, 0.5, lying + 0.07)]
    for start, end in pairwise(path):
        add_cylinder(world, start, end, 0.009, _BLACK)


def add_workbench(world: mujoco.MjsBody, wall: float) -> None:
    """Add a bench with drawers and an oscilloscope, left of the robot, against the wall at x = `wall`."""
    front = wall + 0.5
    top = -0.1
    _add_block(world, (wall, front + 0.025), (-1.62, -0.33), (top - 0.03, top), _OFF_WHITE)
    _add_block(world, (wall, front), (-1.6, -0.35), (_FLOOR, top - 0.03), _CHARCOAL)

    levels = (_FLOOR + 0.06, -0.45, -0.28, top - 0.035)
    for left, (low, high) in product((-1.595, -0.975), pairwise(levels)):
        _add_block(world, (front, front + 0.015), (left + 0.005, left + 0.615), (low + 0.005, high - 0.005), _SLATE)
        _add_block(world, (front, front + 0.035), (left + 0.17, left + 0.45), (high - 0.05, high - 0.036), ALUMINIUM)

    face = front - 0.14
    _add_block(world, (face - 0.14, face), (-0.85, -0.52), (top, top + 0.17), (0.74, 0.75, 0.74))
    _add_block(world, (face, face + 0.003), (-0.835, -0.64), (top + 0.025, top + 0.155), (0.07, 0.13, 0.16))
    for y, z in product((-0.605, -0.555), (0.04, 0.09, 0.135)):
        add_cylinder(world, (face, y, top + z), (face + 0.015, y, top + z), 0.012, _CHARCOAL)

    for y in (-1.36, -1.22, -1.08):
        _add_bin(world, (front - 0.2, y, top), _BLUE)


def add_shelf(world: mujoco.MjsBody, wall: float) -> None:
    """Add a shelf with binders and a box above the workbench, for a camera that has been raised or turned."""
    level = 0.42
    _add_block(world, (wall, wall + 0.26), (-1.6, -0.35), (level - 0.025, level), _OFF_WHITE)
    for y, color in zip(np.linspace(-0.75, -0.47, 5), (_SLATE, _BLUE, _BLUE, _CHARCOAL, _RED), strict=True):
        _add_block(world, (wall, wall + 0.23), (y - 0.031, y + 0.031), (level, level + 0.3), color)
    _add_block(world, (wall, wall + 0.25), (-1.45, -1.05), (level, level + 0.2), _CARDBOARD)


def add_controller(world: mujoco.MjsBody, wall: float) -> None:
    """Add the robot's controller and a cardboard box, on the floor right of the robot."""
    front = wall + 0.43
    _add_block(world, (wall + 0.04, front), (0.42, 0.9), (_FLOOR + 0.01, _FLOOR + 0.17), _CHARCOAL)
    _add_block(world, (front, front + 0.004), (0.41, 0.91), (_FLOOR + 0.01, _FLOOR + 0.17), ALUMINIUM)
    for height in (0.05, 0.08, 0.11):
        _add_block(world, (front, front + 0.006), (0.6, 0.87), (_FLOOR + height, _FLOOR + height + 0.015), _BLACK)

    _add_block(world, (wall + 0.03, wall + 0.38), (1.1, 1.55), (_FLOOR, _FLOOR + 0.24), _CARDBOARD)
    _add_block(world, (wall + 0.03, wall + 0.381), (1.3, 1.35), (_FLOOR + 0.15, _FLOOR + 0.241), (0.78, 0.69, 0.54))


def add_tools(world: mujoco.MjsBody, board: float) -> None:
    """Add spanners, screwdrivers, a hammer and a shelf of bins, which hang on the pegboard at x = `board`."""
    x = board + 0.015
    for y, length in zip(np.linspace(0.42, 0.66, 5), np.linspace(0.13, 0.24, 5), strict=True):
        _add_block(world, (board, x), (y - 0.008, y + 0.008), (0.03 - length, 0.03), _OFF_WHITE)
        for z in (0.03, 0.03 - length):
            add_cylinder(world, (board, y, z), (x + 0.001, y, z), 0.018, _OFF_WHITE)

    for y, color in zip((0.8, 0.86, 0.92, 0.98), (_RED, _RED, _YELLOW, _YELLOW), strict=True):
        add_cylinder(world, (x, y, 0.04), (x, y, -0.06), 0.014, color)
        add_cylinder(world, (x, y, -0.06), (x, y, -0.19), 0.005, _OFF_WHITE)

    add_cylinder(world, (x, 1.16, 0.02), (x, 1.16, -0.24), 0.014, _CARDBOARD)
    _add_block(world, (board, x + 0.02), (1.1, 1.22), (0, 0.04), _CHARCOAL)

    shelf = -0.4
    _add_block(world, (board, board + 0.16), (0.36, 1.0), (shelf - 0.012, shelf), ALUMINIUM)
    for y, color in zip((0.46, 0.6, 0.74, 0.88), (_BLUE, _BLUE, _YELLOW, _RED), strict=True):
        _add_bin(world, (board + 0.08, y, shelf), color)


def _add_bin(world: mujoco.MjsBody, foot: Vector, color: Vector) -> None:
    """Add a bin for small parts, which stands on this point. Its inside is a darker face on its top."""
    x, y, z = foot
    add_box(world, half_size=(0.07, 0.055, 0.035), pos=(x, y, z + 0.035), color=color)
    add_box(world, half_size=(0.063, 0.048, 0.001), pos=(x, y, z + 0.07), color=tuple(0.35 * np.array(color)))


def _add_block(world: mujoco.MjsBody, x: Vector, y: Vector, z: Vector, color: Vector) -> None:
    """Add a box that spans these ranges."""
    low, high = np.transpose([x, y, z])
    add_box(world, half_size=tuple((high - low) / 2), pos=tuple((high + low) / 2), color=color)
