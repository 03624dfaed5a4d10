"""The shells of the gripper, shaped after a Robotiq 2F-85's, and of the wrist camera. Lengths are in metres.

The pads are where their colliders are, so a grasp looks as it is.
"""

from functools import cache

import mujoco

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.cameras.lab.finishes import MATTE, SATIN, add_mesh, add_shell
from robotrial.worlds.blocks.cameras.lab.shapes import Mesh, bar, blend, box, cut, drum, mesh
from robotrial.worlds.blocks.cameras.scenery import add_box, add_cylinder

_BLACK = (0.21, 0.21, 0.225)
_RUBBER = (0.4, 0.44, 0.5)
_ALUMINIUM = (0.68, 0.69, 0.71)
_STEEL = (0.55, 0.56, 0.58)
_GLASS = (0.05, 0.07, 0.13)

_SPACING = 0.0014
_ROUNDING = 0.0018

# The pivots of a finger's four-bar linkage, as x and z. The first two are from the knuckle's.
_ELBOW = (-0.0314, -0.0045)
_TIP = (-0.0382, 0.0425)
_INNER_TIP = (0.0179, 0.0065)
"""Where the inner link holds the fingertip, from `_TIP`."""


def add_gripper(spec: mujoco.MjSpec) -> None:
    """Give the hand, its fingers and its camera their shells."""
    for name, shape in _meshes().items():
        add_mesh(spec, name, shape)

    hand = spec.body(workcell.HAND_LINK)
    add_shell(hand, "palm", _BLACK, SATIN)
    add_cylinder(hand, (0, 0, 0), (0, 0, 0.004), 0.0385, _ALUMINIUM)
    _add_camera(hand)

    for side in ("left", "right"):
        knuckle = spec.body(f"{side}_knuckle")
        add_shell(knuckle, "knuckle", _ALUMINIUM, SATIN)
        add_shell(knuckle, "outer_link", _BLACK, SATIN)
        _add_pin(knuckle, (0, 0), half_length=0.0245)
        _add_pin(knuckle, _ELBOW, half_length=0.0126)
        _add_pin(knuckle, _TIP, half_length=0.0126)

        finger = spec.body(f"{side}_finger")
        add_shell(finger, "fingertip", _BLACK, SATIN)
        add_box(finger, half_size=(0.0012, 0.0105, 0.018), pos=(0.0248, 0, 0.0324), color=_RUBBER).material = MATTE
        _add_pin(finger, _INNER_TIP, half_length=0.0146)

        add_shell(spec.body(f"{side}_inner_link"), "inner_link", _BLACK, SATIN)


def _add_pin(body: mujoco.MjsBody, pivot: tuple[float, float], half_length: float) -> None:
    x, z = pivot
    add_cylinder(body, (x, -half_length, z), (x, half_length, z), 0.0024, _STEEL)


def _add_camera(hand: mujoco.MjsBody) -> None:
    """Add a stereo camera on a bracket. The wrist camera looks out from just before its lens."""
    add_box(hand, half_size=(0.014, 0.022, 0.003), pos=(0, 0.055, 0.003), color=_ALUMINIUM)
    case = hand.add_body(pos=(0, 0.08, 0.005))
    case.alt.type = mujoco.mjtOrientation.mjORIENTATION_EULER
    case.alt.euler = (0.34, 0, 0)
    add_shell(case, "camera_case", _BLACK, SATIN)
    for x in (-0.031, 0.031):
        add_cylinder(case, (x, 0, 0), (x, 0, 0.0135), 0.009, _STEEL)
        add_cylinder(case, (x, 0, 0), (x, 0, 0.014), 0.007, _GLASS)


@cache
def _meshes() -> dict[str, Mesh]:
    knuckle = bar((0, 0, 0.007), (*_ELBOW, 0.005), half_width=0.006, rounding=_ROUNDING)
    camera_case = box((0, 0, 0), (0.058, 0.014, 0.013), rounding=0.008)
    return {
        "palm": _palm(),
        "knuckle": mesh(knuckle, (-0.038, -0.006, -0.011), (0.008, 0.006, 0.008), _SPACING),
        "outer_link": _outer_link(),
        "inner_link": _inner_link(),
        "fingertip": _fingertip(),
        "camera_case": mesh(camera_case, (-0.058, -0.014, -0.013), (0.058, 0.014, 0.013), spacing=0.003),
    }


def _palm() -> Mesh:
    motor = drum((0, 0, 0.002), (0, 0, 0.038), 0.0375, rounding=0.005)
    housing = box((0, 0, 0.052), (0.03, 0.0235, 0.029), rounding=0.006)
    shoulders = bar((-0.0306, 0.0657, 0.009), (0.0306, 0.0657, 0.009), half_width=0.0235, rounding=0.003)
    solid = blend(blend(housing, shoulders, fillet=0.002), motor, fillet=0.012)
    for side in (-1, 1):
        slot = box((side * 0.04, 0, 0.075), (0.019, 0.008, 0.022), rounding=0.002)
        solid = cut(solid, slot, rounding=0.003)
    return mesh(solid, (-0.042, -0.04, 0), (0.042, 0.04, 0.083), spacing=0.002)


def _outer_link() -> Mesh:
    link = bar((*_ELBOW, 0.0065), (*_TIP, 0.0055), half_width=0.012, rounding=_ROUNDING)
    for x, z in (_ELBOW, _TIP):
        fork = box((x, 0, z), (0.012, 0.0066, 0.008), rounding=0.001)
        link = cut(link, fork, rounding=_ROUNDING)
    return mesh(link, (-0.045, -0.012, -0.012), (-0.024, 0.012, 0.049), _SPACING)


def _inner_link() -> Mesh:
    link = bar((0, 0, 0.0048), (*_TIP, 0.0048), half_width=0.014, rounding=_ROUNDING)
    tip_x, tip_z = _TIP
    fork = box((tip_x, 0, tip_z), (0.012, 0.0095, 0.012), rounding=0.002)
    return mesh(cut(link, fork, _ROUNDING), (-0.044, -0.014, -0.005), (0.005, 0.014, 0.048), _SPACING)


def _fingertip() -> Mesh:
    heel = bar((0, 0, 0.005), (*_INNER_TIP, 0.006), half_width=0.006, rounding=_ROUNDING)
    stem = bar((0.017, 0.008, 0.006), (0.0208, 0.047, 0.003), half_width=0.0105, rounding=_ROUNDING)
    plate = box((0.0215, 0, 0.0324), (0.0028, 0.011, 0.01875), rounding=_ROUNDING)
    solid = blend(blend(heel, stem, fillet=0.005), plate, fillet=0.001)
    return mesh(solid, (-0.006, -0.012, -0.006), (0.027, 0.012, 0.052), _SPACING)
