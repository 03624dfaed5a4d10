"""Scripts for the parts of a LIBERO goal. Each yields actions, and the name of every stage that it has passed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from examples.libero.arm import CLOSED, DOWN, OPEN, Arm, yawed

Script = Iterator[np.ndarray | str]

_UP = np.array([0.0, 0.0, 1.0])
_TOWARDS_ROBOT = np.array([-1.0, 0.0, 0.0])
_HANDLE_FROM_REGION = 0.113
"""How far a drawer's handle is in front of the middle of the drawer."""


@dataclass(frozen=True)
class Grip:
    """How an object is held from above. Lengths are in metres."""

    height: float
    """Of the fingertips over the object's origin."""
    base: float
    """Of the object's origin over what it stands on."""
    rim: float = 0.0
    """The radius of the rim that is pinched. 0 for an object that fits between the fingers."""
    narrow_axis: tuple[int, int, int] | None = None
    """The axis of the object along which the fingers close. `None` for a round one."""


GRIPS = {
    "akita_black_bowl": Grip(height=0.03, base=0.0, rim=0.047),
    "alphabet_soup": Grip(height=0.012, base=0.038),
    "tomato_sauce": Grip(height=0.012, base=0.038),
    "cream_cheese": Grip(height=0.0, base=0.009, narrow_axis=(0, 1, 0)),
    "butter": Grip(height=0.0, base=0.009, narrow_axis=(0, 1, 0)),
    "chocolate_pudding": Grip(height=0.0, base=0.014, narrow_axis=(0, 1, 0)),
    "milk": Grip(height=0.025, base=0.07, narrow_axis=(0, 0, 1)),
    "orange_juice": Grip(height=0.025, base=0.07, narrow_axis=(0, 0, 1)),
    "ketchup": Grip(height=0.035, base=0.072, narrow_axis=(0, 0, 1)),
    "salad_dressing": Grip(height=0.035, base=0.072, narrow_axis=(0, 0, 1)),
    "bbq_sauce": Grip(height=0.02, base=0.055, narrow_axis=(0, 0, 1)),
    "wine_bottle": Grip(height=0.125, base=0.0),
}


def kind_of(name: str) -> str:
    """The kind of an object: `butter` for `butter_1`."""
    return name.rpartition("_")[0]


def object_names(arm: Arm) -> list[str]:
    """The loose objects of the scene."""
    keys = [key for key in arm.obs["objects"] if key.endswith("_pos") and "_to_robot" not in key]
    return [key.removesuffix("_pos") for key in keys]


def position_of(arm: Arm, name: str) -> np.ndarray:
    """Where an object or a region is."""
    state = arm.obs["objects"] | arm.obs["fixtures"]
    return np.array(state[f"{name}_pos"], dtype=float)


def pick(arm: Arm, name: str) -> Script:
    """Take an object from above, and lift it."""
    grip = GRIPS[kind_of(name)]
    position = position_of(arm, name)
    side, tilt = _grasping_side(arm, name, grip)
    target = position + grip.height * _UP + grip.rim * side

    leaning = Rotation.from_rotvec(tilt * np.cross(_UP, side))
    arm.rotation = leaning * yawed(np.arctan2(side[1], side[0]) % np.pi - np.pi / 2)
    above = target + 0.11 * leaning.apply(_UP)
    yield from arm.move_to_height(max(arm.position[2], above[2]))
    yield from arm.move(np.array([*above[:2], max(above[2], arm.position[2] - 0.08)]))
    yield from arm.move(above, tolerance=0.008, max_steps=15)
    yield from arm.move(target, tolerance=0.007, max_steps=25)
    yield "reached"
    yield from arm.grip(CLOSED)
    yield "grasped"
    if tilt:
        yield from arm.move(target + 0.03 * _UP + 0.07 * side, tolerance=0.02, max_steps=20)
    yield from arm.move_to_height(target[2] + 0.13)
    yield "lifted"


def place(arm: Arm, name: str, destination: str) -> Script:
    """Carry the object in the hand over another object or a region, lower it, and let go."""
    base = GRIPS[kind_of(name)].base
    resting = position_of(arm, destination) + (base + 0.012) * _UP
    clearance = 0.06
    if "contain_region" in destination:  # A basket's walls rise above the middle of its region.
        clearance = 0.11

    def hand_for(object_position: np.ndarray) -> np.ndarray:
        return object_position + arm.position - position_of(arm, name)

    height = max(arm.position[2], hand_for(resting)[2] + clearance)
    yield from arm.move_to_height(height)
    yield from arm.move(np.array([*hand_for(resting)[:2], height]), tolerance=0.01, max_steps=60)
    yield from arm.move(hand_for(resting), tolerance=0.008, max_steps=25)
    yield from arm.grip(OPEN)
    yield from arm.move_to_height(height)
    yield "placed"


def push(arm: Arm, name: str, destination: str) -> Script:
    """Slide a plate to a region of the table, with the closed fingers pressed into it."""
    start = position_of(arm, name)
    yield from arm.grip(CLOSED)
    yield from arm.move(start + 0.1 * _UP)
    yield from arm.move(start + 0.012 * _UP, tolerance=0.008, max_steps=25)
    yield "reached"

    for _ in range(150):
        plate = position_of(arm, name)
        remaining = position_of(arm, destination)[:2] - plate[:2]
        distance = np.linalg.norm(remaining)
        if distance < 0.01:
            break
        ahead = plate[:2] + 0.11 * remaining / distance
        yield from arm.move(np.array([*ahead, start[2] - 0.015]), tolerance=0, max_steps=1)
        if np.linalg.norm(plate[:2] - start[:2]) > 0.04:
            yield "pushed"
    yield "placed"


def turn_knob(arm: Arm, stove: str, turn_on: bool) -> Script:
    """Turn a stove's knob on or off."""
    fixtures = arm.obs["fixtures"]
    knob = np.array(fixtures[f"{stove}_button_anchor"]) + 0.03 * _UP
    arm.rotation = yawed(float(fixtures[f"{stove}_button_qpos"][0]))
    yield from arm.move(knob + 0.12 * _UP, tolerance=0.01)
    yield from arm.move(knob, tolerance=0.007, max_steps=25)
    yield "reached_knob"

    yield from arm.grip(CLOSED)
    arm.rotation = yawed(0.9 if turn_on else -0.3)
    yield from arm.move(knob, max_steps=30)
    yield from arm.grip(OPEN)
    yield from arm.move(knob + 0.2 * _UP, tolerance=0.03)
    yield "turned_on" if turn_on else "turned_off"


def open_drawer(arm: Arm, region: str) -> Script:
    """Take a drawer's handle from the front, and pull."""
    outward = _outward(arm, region)
    handle = position_of(arm, region) + _HANDLE_FROM_REGION * outward - 0.004 * _UP
    approach = np.cos(0.4) * outward + np.sin(0.4) * _UP

    arm.rotation = Rotation.from_rotvec((np.pi / 2 - 0.4) * np.cross(_UP, outward)) * DOWN
    yield from arm.move(handle + 0.1 * approach + 0.04 * _UP, tolerance=0.02, max_steps=60)
    yield from arm.move(handle + 0.06 * approach, tolerance=0.008, max_steps=20)
    yield from arm.move(handle, tolerance=0.006, max_steps=20)
    yield "reached_drawer"

    yield from arm.grip(CLOSED)
    yield from arm.move(handle + 0.17 * outward, speed=0.6)
    yield from arm.grip(OPEN)
    yield from arm.move(arm.position + 0.05 * approach, max_steps=10)
    yield from arm.move_to_height(handle[2] + 0.13)
    yield "opened"


def close_drawer(arm: Arm, region: str) -> Script:
    """Push a drawer shut by its handle, with the closed fingers."""
    outward = _outward(arm, region)
    travel = abs(float(arm.obs["fixtures"][f"{_joint_of(region)}_qpos"][0]))
    handle = position_of(arm, region) + _HANDLE_FROM_REGION * outward
    before = handle + 0.04 * outward

    arm.rotation = Rotation.from_rotvec(0.6 * np.cross(_UP, outward)) * DOWN
    yield from arm.grip(CLOSED)
    yield from arm.move(np.array([*before[:2], max(arm.position[2], before[2] + 0.1)]))
    yield from arm.move(before + 0.008 * _UP, tolerance=0.01, max_steps=30)
    yield "reached_drawer"

    yield from arm.move(handle - (travel + 0.03) * outward, speed=0.7)
    yield from arm.move(arm.position + 0.06 * (outward + _UP))
    yield from arm.grip(OPEN)
    yield "closed"


def is_shut_drawer(arm: Arm, region: str) -> bool:
    """Whether a region is the inside of a drawer that must be opened first."""
    qpos = arm.obs["fixtures"].get(f"{_joint_of(region)}_qpos")
    return qpos is not None and abs(qpos[0]) < 0.1


def _joint_of(region: str) -> str:
    return region.replace("_region", "_level")


def _outward(arm: Arm, region: str) -> np.ndarray:
    """The direction in which a drawer opens."""
    return -np.array(arm.obs["fixtures"][f"{_joint_of(region)}_axis"], dtype=float)


def _grasping_side(arm: Arm, name: str, grip: Grip) -> tuple[np.ndarray, float]:
    """The level direction along which the fingers close on an object, and the angle by which the hand leans there."""
    if grip.narrow_axis is not None:
        orientation = Rotation.from_quat(np.array(arm.obs["objects"][f"{name}_quat"]))
        return orientation.apply(np.array(grip.narrow_axis, dtype=float)), 0.0

    position = position_of(arm, name)
    drawers = [key.replace("_level_qpos", "_region") for key in arm.obs["fixtures"] if key.endswith("_level_qpos")]
    for drawer in drawers:
        offset = position - position_of(arm, drawer)
        distance = np.linalg.norm(offset[:2])
        if not grip.rim or is_shut_drawer(arm, drawer) or distance > 0.22 or offset[2] > 0.03:
            continue
        if distance < 0.07:  # It stands in the drawer.
            return _TOWARDS_ROBOT, 0.0
        return 0.8 * _TOWARDS_ROBOT + 0.6 * _outward(arm, drawer), 0.55

    towards_middle = 1.0 if position[1] < 0.1 else -1.0  # The cabinets stand at the table's sides.
    side = np.array([0.0, towards_middle, 0.0])
    outer_finger = position + (grip.rim + 0.04) * side
    neighbours = [position_of(arm, other) for other in object_names(arm) if other != name]
    if any(np.linalg.norm(neighbour - outer_finger) < 0.07 for neighbour in neighbours):
        side = -side
    return side, 0.0
