"""The shells of the arm, shaped after an FR3's. Each is described in the frame of its link, in metres."""

from functools import cache

import mujoco

from robotrial.worlds.blocks.cameras.lab.finishes import GLOSSY, add_mesh, add_shell
from robotrial.worlds.blocks.cameras.lab.shapes import Mesh, below, blend, box, cut, drum, mesh, tube
from robotrial.worlds.blocks.cameras.scenery import add_box, add_cylinder

_WHITE = (0.93, 0.93, 0.92)
_DARK = (0.11, 0.11, 0.12)
_GRAY = (0.66, 0.67, 0.69)
_STATUS_LIGHT = (0.45, 0.8, 1.3)

_RADIUS = 0.055
_SPACING = 0.006
_Y = 1
_Z = 2

_SHELLS = (
    # The link, its mesh, and the mesh's position and quaternion. Links 1 and 2 are one shape, and so are 3 and 4.
    (0, "base", (0, 0, 0), (1, 0, 0, 0)),
    (1, "shoulder", (0, 0, 0), (1, 0, 0, 0)),
    (2, "shoulder", (0, 0, 0), (1, -1, 0, 0)),
    (3, "elbow", (0.0825, 0, 0), (0, 0, 0, 1)),
    (4, "elbow", (0, 0, 0), (0, 0, 1, -1)),
    (5, "forearm", (0, 0, 0), (1, 0, 0, 0)),
    (6, "wrist", (0, 0, 0), (1, 0, 0, 0)),
    (7, "flange", (0, 0, 0), (1, 0, 0, 0)),
)
_DISCS = (
    # The link, the centres of the two faces, the radius and the colour. First come the rings of the seven joints.
    (0, (0, 0, 0.136), (0, 0, 0.146), 0.0565, _DARK),
    (1, (0, -0.005, 0), (0, 0.005, 0), 0.0565, _DARK),
    (2, (0, -0.189, 0), (0, -0.199, 0), 0.0565, _DARK),
    (3, (0.0825, -0.005, 0), (0.0825, 0.005, 0), 0.0565, _DARK),
    (4, (-0.0825, 0.119, 0), (-0.0825, 0.129, 0), 0.0565, _DARK),
    (5, (0, 0.036, 0), (0, 0.044, 0), 0.0465, _DARK),
    (7, (0, 0, 0.047), (0, 0, 0.055), 0.045, _DARK),
    # The covers at the ends of the drives.
    (1, (0, -0.11, 0), (0, -0.1215, 0), 0.03, _GRAY),
    (2, (0, 0, 0.11), (0, 0, 0.1215), 0.03, _GRAY),
    (3, (0.0825, 0.1, 0), (0.0825, 0.1095, 0), 0.03, _GRAY),
    (4, (0, 0, 0.1), (0, 0, 0.1095), 0.03, _GRAY),
    (5, (0, 0.09, 0), (0, 0.1035, 0), 0.028, _GRAY),
    (6, (0.088, 0.06, 0), (0.088, 0.0735, 0), 0.029, _DARK),
    (6, (0.088, 0.06, 0), (0.088, 0.075, 0), 0.012, _GRAY),
    (7, (0, 0, 0.09), (0, 0, 0.107), 0.0315, _GRAY),
)


def add_arm(spec: mujoco.MjSpec) -> None:
    """Give the arm's links their shells, with a dark ring at each joint."""
    for name, shape in _meshes().items():
        add_mesh(spec, name, shape)

    for link, name, position, quaternion in _SHELLS:
        shell = add_shell(spec.body(f"panda_link{link}"), name, _WHITE, GLOSSY)
        shell.pos = position
        shell.quat = quaternion
    for link, start, end, radius, color in _DISCS:
        add_cylinder(spec.body(f"panda_link{link}"), start, end, radius, color)

    base = spec.body("panda_link0")
    add_shell(base, "foot", _DARK, GLOSSY)
    add_box(base, half_size=(0.016, 0.0765, 0.0025), pos=(-0.035, 0, 0.045), color=_STATUS_LIGHT)


@cache
def _meshes() -> dict[str, Mesh]:
    return {
        "base": _base(),
        "foot": _foot(),
        "shoulder": _bent_link(offset=0, length=0.192, width=0.12),
        "elbow": _bent_link(offset=0.0825, length=0.122, width=0.108),
        "forearm": _forearm(),
        "wrist": _wrist(),
        "flange": _flange(),
    }


def _base() -> Mesh:
    column = drum((0, 0, -0.02), (0, 0, 0.146), _RADIUS, rounding=0.004)
    skirt = box((-0.035, 0, 0), (0.105, 0.078, 0.062), rounding=0.05)
    back = tube((-0.095, 0, 0.03, 0.05), (-0.03, 0, 0.06, 0.05))
    solid = cut(blend(column, skirt, back, fillet=0.04), below(_Z, 0.004), rounding=0.004)
    return mesh(solid, (-0.17, -0.1, 0), (0.09, 0.1, 0.15), _SPACING)


def _foot() -> Mesh:
    outline = box((-0.038, 0, 0), (0.117, 0.088, 0.2), rounding=0.058)
    slab = cut(cut(outline, below(_Z, -0.002), rounding=0.002), lambda points: 0.014 - points[_Z], rounding=0.008)
    return mesh(slab, (-0.16, -0.09, -0.002), (0.08, 0.09, 0.015), spacing=0.004)


def _bent_link(offset: float, length: float, width: float) -> Mesh:
    """A drive along -y from the origin, and a tube that bends from it to end along z, at (offset, 0, -length)."""
    middle = -width / 2 - 0.004
    drive = drum((0, 0.03, 0), (0, -width, 0), _RADIUS, rounding=0.028)
    drive = cut(drive, lambda points: -points[_Y], rounding=0.002)
    neck = tube(
        (0, middle, -0.01, 0.046),
        (offset / 2, middle, -0.5 * length, 0.05),
        (offset, 0, -0.55 * length, _RADIUS),
        (offset, 0, -length, _RADIUS),
    )
    neighbour = drum((0, 0, 0), (0, 0.2, 0), _RADIUS + 0.004, rounding=0.004)
    solid = cut(blend(drive, neck, fillet=0.014), neighbour, rounding=0.012)
    solid = cut(solid, below(_Z, -length), rounding=0.002)
    return mesh(solid, (-0.065, -width - 0.01, -length), (offset + 0.065, 0.065, 0.065), _SPACING)


def _forearm() -> Mesh:
    root = tube((0, 0, -0.27, _RADIUS), (0, 0, -0.21, _RADIUS), (0, 0.02, -0.175, 0.046))
    shaft = tube((0, 0.02, -0.19, 0.04), (0, 0.07, -0.13, 0.03), (0, 0.074, -0.08, 0.027), (0, 0.072, -0.02, 0.028))
    drive = drum((0, 0.04, 0), (0, 0.102, 0), 0.045, rounding=0.014)
    solid = cut(blend(root, shaft, drive, fillet=0.025), below(_Z, -0.26), rounding=0.002)
    return mesh(solid, (-0.065, -0.065, -0.26), (0.065, 0.115, 0.055), _SPACING)


def _wrist() -> Mesh:
    first_drive = drum((0, 0, -0.042), (0, 0, 0.05), 0.045, rounding=0.018)
    last_drive = drum((0.088, -0.058, 0), (0.088, 0.072, 0), 0.0435, rounding=0.012)
    bridge = box((0.045, 0.004, 0.002), (0.045, 0.036, 0.034), rounding=0.025)
    solid = cut(blend(first_drive, last_drive, bridge, fillet=0.014), below(_Y, -0.051), rounding=0.002)
    return mesh(solid, (-0.055, -0.055, -0.05), (0.14, 0.08, 0.06), spacing=0.005)


def _flange() -> Mesh:
    collar = drum((0, 0, 0.04), (0, 0, 0.098), 0.0435, rounding=0.01)
    grip = tube((0.02, 0.02, 0.074, 0.018), (0.048, 0.048, 0.074, 0.014))
    solid = cut(blend(collar, grip, fillet=0.012), below(_Z, 0.051), rounding=0.002)
    return mesh(solid, (-0.05, -0.05, 0.05), (0.07, 0.07, 0.1), spacing=0.004)
