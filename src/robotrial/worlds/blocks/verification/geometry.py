"""The checks that need no picture. Where ToyBlocks has a tolerance, it is the same here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.core.verification import Diff
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes import support
from robotrial.worlds.blocks.episodes.recorded import RecordedStart
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.base import Loaded

_TABLE_Z, _SIZE, _POSITION, _CHORD = 0.005, 0.002, 0.01, 0.01
_JOINT, _ANGLE, _HAND, _PIXELS = 0.01, 0.05, 0.02, 1.0
_HAND_POINTS = np.array([-0.107, 0.0, 0.1348])
"""Along the hand's axis: the last joint, the gripper's base and the tool point. Recordings may mean any of them."""
_PRESSED = 0.005
"""How far a hand may press blocks into the table or each other."""
_OTHER_ROBOT = "It was recorded with another robot, or in another frame."


def chord(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The distance between quaternions, whatever their signs."""
    a, b = (q / np.linalg.norm(q, axis=-1, keepdims=True) for q in (a, b))
    return np.minimum(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))


def _length(name: str, what: str, recorded: Any, simulated: Any, tol: float, cause: str = "") -> Diff:
    gap = float(np.linalg.norm(np.subtract(recorded, simulated)))
    note = f"{what} is {1000 * gap:.1f} mm from the recorded one. {cause}".strip()
    return Diff(name, gap, tol, note, recorded, simulated)


def _largest(name: str, what: str, unit: str, recorded: Any, simulated: Any, tol: float) -> Diff:
    gap = float(np.abs(np.subtract(recorded, simulated)).max())
    return Diff(name, gap, tol, f"{what} off by {gap:.3g} {unit}.", recorded, simulated)


def _turn(name: str, what: str, recorded: Any, simulated: Any) -> Diff:
    gap = float(chord(np.array(recorded), np.array(simulated)))
    note = f"{what} is turned by {np.degrees(4 * np.arcsin(gap / 2)):.1f} degrees from the recorded one."
    return Diff(name, gap, _CHORD, note, recorded, simulated)


def check_robot(recorded: RecordedStart, scene: Loaded) -> Iterator[Diff]:
    arm = scene.qpos[:7]
    if recorded.joints:
        yield _largest("joint_position", "The arm's joints are", "rad", recorded.joints, arm, _JOINT)
        allowed = np.clip(recorded.joints, kinematics.JOINT_LOW, kinematics.JOINT_HIGH)
        limits = _largest("joint_limits", "", "rad", recorded.joints, allowed, _ANGLE)
        yield replace(limits, note=f"A joint is {limits.diff:.2f} rad past the limits of this robot.")
    if recorded.finger:
        finger = _largest("gripper_position", "The finger is", "rad", recorded.finger[0], scene.qpos[7], _ANGLE)
        yield replace(finger, hard=False)
    if recorded.hand:
        origin, axes = kinematics.hand_pose(arm)
        points = origin + _HAND_POINTS[:, None] * axes[:, 2]
        nearest = points[np.linalg.norm(points - recorded.hand[:3], axis=1).argmin()]
        yield _length("hand_position", "The hand's position", recorded.hand[:3], nearest, _HAND, _OTHER_ROBOT)
        pointing = Rotation.from_euler("xyz", recorded.hand[3:]).apply((0, 0, 1))
        direction = _largest("hand_direction", "The hand's direction is", "rad", pointing, axes[:, 2], _ANGLE)
        yield replace(direction, hard=False)


def check_links(recorded: RecordedStart, data: mujoco.MjData) -> Iterator[Diff]:
    """A link's axes are a matter of convention, so only its position is hard."""
    for link, pose in recorded.links.items():
        body, tol = data.body(link), _HAND if link == workcell.HAND_LINK else _POSITION
        position = body.xpos.copy()
        yield _length(f"link_position/{link}", f"The position of {link}", pose[:3], position, tol, _OTHER_ROBOT)
        if any(pose[3:]):
            yield replace(_turn(f"link_orientation/{link}", link, pose[3:], body.xquat.copy()), hard=False)


def check_table(recorded: RecordedStart, scene: Loaded) -> Iterator[Diff]:
    top, pose = scene.table_top, recorded.table_position
    if pose:
        yield _length("table_position", "The table's place", pose[:2], top[:2], _POSITION)
        yield _length("table_z", "The table's height", pose[2] + workcell.TABLE_TOP, top[2], _TABLE_Z)
    if recorded.table_delta:
        cause = "The table's pose and table_height_delta disagree." if pose else ""
        height = recorded.table_delta[0] + workcell.TABLE_TOP
        yield _length("table_height_delta", "The table's height", height, top[2], _TABLE_Z, cause)


def check_blocks(recorded: RecordedStart, scene: Loaded, names: Sequence[str]) -> Iterator[Diff]:
    for name, pose, size in zip(names, scene.poses, scene.sizes, strict=True):
        wanted = recorded.blocks[name]
        yield _length(f"block_position/{name}", f"The position of {name}", wanted[:3], pose[:3], _POSITION)
        yield _turn(f"block_orientation/{name}", name, wanted[3:], pose[3:])
        if recorded.edge:
            yield _largest(f"cube_size/{name}", f"The size of {name} is", "m", recorded.edge[0], size, _SIZE)


def check_support(recorded: RecordedStart, scene: Loaded, names: Sequence[str]) -> Iterator[Diff]:
    """The recorded poses tell the true height of the table and size of the cubes, whatever their columns say."""
    poses, edge = np.array([recorded.blocks[name] for name in names]), float(scene.sizes.max())
    at_hand = _at_hand(poses[:, :3], edge, scene.qpos[:7])
    excused = at_hand | np.isin(names, recorded.moving or ())
    tolerance = _PRESSED if at_hand.any() else support.TOLERANCE
    misfits = support.misfits(poses, edge, tuple(scene.table_top), excused, tolerance)
    # With no later row, a block in the air may be falling. A wrong table or size would leave none standing.
    standing = poses[:, 2] - scene.table_top[2] < edge / 2 + tolerance
    may_fall = recorded.moving is None and (standing | at_hand).any()
    cause = f"The table's height ({scene.table_top[2]:.4f} m) or the cube size ({edge:.4f} m) is wrong."
    for block, other, gap in misfits:
        how = f"floats {1000 * gap:.1f} mm above" if gap > 0 else f"sinks {-1000 * gap:.1f} mm into"
        note = f"{names[block]} {how} {'the table' if other == support.TABLE else names[other]}."
        hard = not (gap > 0 and may_fall)
        note = f"{note} {cause if hard else 'It may be falling.'}"
        yield Diff(f"support/{names[block]}", abs(gap), tolerance, note, 0.0, gap, bool(hard))
    if not misfits:
        yield Diff("support", 0.0, tolerance, "")


def _at_hand(centres: np.ndarray, edge: float, arm: np.ndarray) -> np.ndarray:
    """Which blocks the gripper may touch. A capsule stands for it."""
    origin, axes = kinematics.hand_pose(arm)
    along = np.clip((centres - origin) @ axes[:, 2], 0, 0.13)
    return np.linalg.norm(centres - origin - along[:, None] * axes[:, 2], axis=1) < 0.06 + 0.87 * edge


def check_camera(recorded: RecordedStart, camera: workcell.Camera) -> Iterator[Diff]:
    """`camera` is the renderer's own."""
    name = camera.name
    if pose := recorded.camera_poses.get(name):
        yield _length(f"camera_position/{name}", f"The position of {name}", pose[:3], camera.position, _POSITION)
        right, down, forward = workcell.rotation(camera.quaternion).as_matrix().T
        ours = Rotation.from_matrix(np.column_stack([forward, -right, -down]))
        angle = float((ours.inv() * workcell.rotation(pose[3:])).magnitude())
        note = f"{name} is turned by {angle:.2f} rad from the recorded one."
        yield Diff(f"camera_orientation/{name}", angle, _ANGLE, note, pose[3:], workcell.quaternion_of(ours))
    if intrinsics := recorded.intrinsics.get(name):
        what = f"The intrinsics of {name} are"
        yield _largest(f"camera_intrinsics/{name}", what, "pixels", intrinsics, camera.intrinsics, _PIXELS)
