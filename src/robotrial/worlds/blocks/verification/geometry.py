"""The checks that need no picture. Where ToyBlocks has a tolerance, it is the same here.

Each check yields one `Diff` for every value that the recording has. A hard one that fails makes the trial an error,
and a soft one gives a warning.
"""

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
from robotrial.worlds.blocks.physics.base import LoadedScene
from robotrial.worlds.blocks.workcell import ARM_JOINTS, Vector

_POSITION_TOL_M = 0.01
_HAND_TOL_M = 0.02
_TABLE_HEIGHT_TOL_M = 0.005
_SIZE_TOL_M = 0.002
_JOINT_TOL_RAD = 0.01
_ANGLE_TOL_RAD = 0.05
_CHORD_TOL = 0.01
_INTRINSICS_TOL_PIXELS = 1.0
_PRESSED_TOL_M = 0.005
"""How far a hand may press blocks into the table or each other."""

_HAND_POINTS_M = np.array([-0.107, 0.0, kinematics.TOOL_DEPTH])
"""Along the hand's axis: the last joint, the gripper's base and the tool point. Recordings may mean any of them."""
_GRIPPER_LENGTH_M = 0.13
_GRIPPER_RADIUS_M = 0.06
_CORNER_REACH_EDGES = 0.87
"""The distance from a cube's centre to its corners."""

_OTHER_ROBOT = "It was recorded with another robot, or in another frame."


def chord(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The distance between quaternions of shape (..., 4), whatever their signs and lengths."""
    a = a / np.linalg.norm(a, axis=-1, keepdims=True)
    b = b / np.linalg.norm(b, axis=-1, keepdims=True)
    return np.minimum(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))


def check_robot(recorded: RecordedStart, scene: LoadedScene) -> Iterator[Diff]:
    """Compare the arm's joints, the finger and the hand's pose with the recorded ones."""
    arm = scene.qpos[:ARM_JOINTS]
    if recorded.joints:
        yield from _check_joints(recorded.joints, arm)

    if recorded.finger:
        finger = scene.qpos[ARM_JOINTS]
        diff = _largest_gap("gripper_position", "The finger is", "rad", recorded.finger[0], finger, _ANGLE_TOL_RAD)
        yield _soft(diff)

    if recorded.hand:
        yield from _check_hand(recorded.hand, arm)


def _check_joints(recorded: Vector, arm: np.ndarray) -> Iterator[Diff]:
    yield _largest_gap("joint_position", "The arm's joints are", "rad", recorded, arm, _JOINT_TOL_RAD)

    allowed = np.clip(recorded, kinematics.JOINT_LOW, kinematics.JOINT_HIGH)
    excess = float(np.abs(recorded - allowed).max())
    note = f"A joint is {excess:.2f} rad past the limits of this robot."
    yield Diff("joint_limits", excess, _ANGLE_TOL_RAD, note, recorded, allowed)


def _check_hand(recorded: Vector, arm: np.ndarray) -> Iterator[Diff]:
    """Compare a recorded x, y, z, roll, pitch and yaw with where the arm's joints put our hand."""
    origin, axes = kinematics.hand_pose(arm)
    direction = axes[:, 2]

    recorded_position = recorded[:3]
    points = origin + _HAND_POINTS_M[:, None] * direction
    distances = np.linalg.norm(points - recorded_position, axis=1)
    nearest = points[distances.argmin()]
    yield _distance("hand_position", "The hand's position", recorded_position, nearest, _HAND_TOL_M, _OTHER_ROBOT)

    recorded_direction = Rotation.from_euler("xyz", recorded[3:]).apply((0, 0, 1))
    subject = "The hand's direction is"
    yield _soft(_largest_gap("hand_direction", subject, "rad", recorded_direction, direction, _ANGLE_TOL_RAD))


def check_links(recorded: RecordedStart, data: mujoco.MjData) -> Iterator[Diff]:
    """Compare the poses of the robot's links. A link's axes are a matter of convention, so only positions are hard."""
    for link, pose in recorded.links.items():
        body = data.body(link)
        tolerance = _HAND_TOL_M if link == workcell.HAND_LINK else _POSITION_TOL_M
        subject = f"The position of {link}"
        yield _distance(f"link_position/{link}", subject, pose[:3], body.xpos.copy(), tolerance, _OTHER_ROBOT)

        quaternion = pose[3:]
        if any(quaternion):
            yield _soft(_rotation_gap(f"link_orientation/{link}", link, quaternion, body.xquat.copy()))


def check_table(recorded: RecordedStart, scene: LoadedScene) -> Iterator[Diff]:
    """Compare the table with its recorded pose, and with its recorded change in height."""
    place = scene.table_top[:2]
    height = scene.table_top[2]

    origin = recorded.table_position
    if origin:
        recorded_height = origin[2] + workcell.TABLE_TOP
        yield _distance("table_position", "The table's place", origin[:2], place, _POSITION_TOL_M)
        yield _distance("table_z", "The table's height", recorded_height, height, _TABLE_HEIGHT_TOL_M)

    if recorded.table_delta:
        recorded_height = recorded.table_delta[0] + workcell.TABLE_TOP
        cause = "The table's pose and table_height_delta disagree." if origin else ""
        yield _distance("table_height_delta", "The table's height", recorded_height, height, _TABLE_HEIGHT_TOL_M, cause)


def check_blocks(recorded: RecordedStart, scene: LoadedScene, names: Sequence[str]) -> Iterator[Diff]:
    """Compare the position, orientation and size of each block. `names` are in the order of the scene's blocks."""
    for name, pose, size in zip(names, scene.poses, scene.sizes, strict=True):
        recorded_pose = recorded.blocks[name]
        subject = f"The position of {name}"
        yield _distance(f"block_position/{name}", subject, recorded_pose[:3], pose[:3], _POSITION_TOL_M)
        yield _rotation_gap(f"block_orientation/{name}", name, recorded_pose[3:], pose[3:])
        if recorded.edge:
            yield _largest_gap(f"cube_size/{name}", f"The size of {name} is", "m", recorded.edge[0], size, _SIZE_TOL_M)


def check_support(recorded: RecordedStart, scene: LoadedScene, names: Sequence[str]) -> Iterator[Diff]:
    """Check that no block floats or sinks at its recorded pose.

    The recorded poses tell the true height of the table and size of the cubes, whatever their columns say.
    """
    poses = np.array([recorded.blocks[name] for name in names])
    edge = float(scene.sizes.max())
    table_height = scene.table_top[2]

    at_hand = _is_at_hand(poses[:, :3], edge, scene.qpos[:ARM_JOINTS])
    excused = at_hand | np.isin(names, recorded.moving or ())
    tolerance = _PRESSED_TOL_M if at_hand.any() else support.TOLERANCE
    misfits = support.misfits(poses, edge, tuple(scene.table_top), excused, tolerance)
    if not misfits:
        yield Diff("support", 0.0, tolerance, "")
        return

    # With no later row, a block in the air may be falling. A wrong table or size would leave none standing.
    standing = poses[:, 2] - table_height < edge / 2 + tolerance
    may_fall = recorded.moving is None and (standing | at_hand).any()

    for misfit in misfits:
        if misfit.gap > 0 and may_fall:
            hard = False
            cause = "It may be falling."
        else:
            hard = True
            cause = f"The table's height ({table_height:.4f} m) or the cube size ({edge:.4f} m) is wrong."
        note = f"{_describe_misfit(misfit, names)} {cause}"
        yield Diff(f"support/{names[misfit.block]}", abs(misfit.gap), tolerance, note, 0.0, misfit.gap, hard)


def _is_at_hand(centres: np.ndarray, edge: float, arm: np.ndarray) -> np.ndarray:
    """Whether the gripper may touch each block. A capsule stands for the gripper."""
    origin, axes = kinematics.hand_pose(arm)
    direction = axes[:, 2]

    offsets = centres - origin
    along_axis = np.clip(offsets @ direction, 0, _GRIPPER_LENGTH_M)
    distances = np.linalg.norm(offsets - along_axis[:, None] * direction, axis=1)
    return distances < _GRIPPER_RADIUS_M + _CORNER_REACH_EDGES * edge


def _describe_misfit(misfit: support.Misfit, names: Sequence[str]) -> str:
    block = names[misfit.block]
    other = "the table" if misfit.other == support.TABLE else names[misfit.other]
    gap_mm = 1000 * misfit.gap
    if gap_mm > 0:
        return f"{block} floats {gap_mm:.1f} mm above {other}."
    return f"{block} sinks {-gap_mm:.1f} mm into {other}."


def check_camera(recorded: RecordedStart, camera: workcell.Camera) -> Iterator[Diff]:
    """Compare the pose and the intrinsics of a camera, as the renderer holds it, with the recorded ones."""
    name = camera.name

    pose = recorded.camera_poses.get(name)
    if pose:
        subject = f"The position of {name}"
        yield _distance(f"camera_position/{name}", subject, pose[:3], camera.position, _POSITION_TOL_M)

        # Recorded axes are x forward, y left and z up.
        right, down, forward = workcell.rotation(camera.quaternion).as_matrix().T
        ours = Rotation.from_matrix(np.column_stack([forward, -right, -down]))
        difference = ours.inv() * workcell.rotation(pose[3:])
        angle = float(difference.magnitude())
        note = f"{name} is turned by {angle:.2f} rad from the recorded one."
        yield Diff(f"camera_orientation/{name}", angle, _ANGLE_TOL_RAD, note, pose[3:], workcell.quaternion_of(ours))

    intrinsics = recorded.intrinsics.get(name)
    if intrinsics:
        subject = f"The intrinsics of {name} are"
        yield _largest_gap(
            f"camera_intrinsics/{name}", subject, "pixels", intrinsics, camera.intrinsics, _INTRINSICS_TOL_PIXELS
        )


def _distance(name: str, subject: str, recorded: Any, simulated: Any, tolerance: float, cause: str = "") -> Diff:
    """Compare two points or lengths in metres. The note starts with `subject`, and ends with the likely `cause`."""
    gap = float(np.linalg.norm(np.subtract(recorded, simulated)))
    note = f"{subject} is {1000 * gap:.1f} mm from the recorded one. {cause}".strip()
    return Diff(name, gap, tolerance, note, recorded, simulated)


def _largest_gap(name: str, subject: str, unit: str, recorded: Any, simulated: Any, tolerance: float) -> Diff:
    """Compare two vectors by the component that differs most. The note starts with `subject`, which has its verb."""
    gap = float(np.abs(np.subtract(recorded, simulated)).max())
    note = f"{subject} off by {gap:.3g} {unit}."
    return Diff(name, gap, tolerance, note, recorded, simulated)


def _rotation_gap(name: str, subject: str, recorded: Any, simulated: Any) -> Diff:
    """Compare two quaternions by their chord. The note starts with `subject`."""
    gap = float(chord(np.array(recorded), np.array(simulated)))
    degrees = np.degrees(4 * np.arcsin(gap / 2))
    note = f"{subject} is turned by {degrees:.1f} degrees from the recorded one."
    return Diff(name, gap, _CHORD_TOL, note, recorded, simulated)


def _soft(diff: Diff) -> Diff:
    return replace(diff, hard=False)
