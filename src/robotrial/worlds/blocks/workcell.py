"""The workcell, after ToyBlocks' `sim2real` scene: table, cameras, robot gains and block orientations.

Lengths are in metres, in the robot's base frame. Quaternions are (w, x, y, z).
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import pi, sqrt

import numpy as np
from scipy.spatial.transform import Rotation

Vector = tuple[float, ...]

CONTROL_HZ = 25
SCENES = ("sim2real",)
"""The ids of the ToyBlocks scenes that this workcell reproduces."""
DEFAULT_PRESET = SCENES[0]
LAB = "lab"
PRESETS = (*SCENES, LAB)
"""The rooms in which the workcell can be drawn. They differ in nothing but their pictures."""

TABLE_CENTER = (0.4888, 0.0)
TABLE_HALF_SIZE = (0.3, 0.4)
TABLE_TOP = 0.01
"""The height of the table's top above the table's own origin."""
FLOOR = -0.76479
"""The height of the floor."""

ARM_JOINTS = 7
HOME = (0.0, -pi / 4, 0.0, -3 * pi / 4, 0.0, pi / 2, 0.0)
"""The arm's usual joint angles at the start, in radians."""
HAND_LINK = "robotiq_arg2f_base_link"
"""The name of the gripper's base link."""

POSE_SIZE = 7
"""The number of values in a pose: x, y, z, and then a quaternion."""
IMAGE_SIZE = (640, 360)
"""The width and height of the cameras' images, in pixels."""


@dataclass(frozen=True)
class Camera:
    """A pinhole camera. Its axes are the optical ones: x right, y down, z forward."""

    name: str
    position: Vector
    quaternion: Vector
    intrinsics: Vector
    """fx, fy, cx, cy for an image of `IMAGE_SIZE`."""
    in_hand_frame: bool = False
    """Whether the pose is relative to the hand.

    Otherwise it is in the base frame, and for the wrist camera it is the pose at the start.
    """

    def project(self, points: np.ndarray) -> np.ndarray:
        """Find where points appear in the image.

        Args:
            points: Shape (..., 3), in the frame that the camera's pose is given in.

        Returns:
            The pixels (u, v), with shape (..., 2).
        """
        in_camera_frame = (points - self.position) @ rotation_matrix(self.quaternion)
        on_image_plane = in_camera_frame[..., :2] / in_camera_frame[..., 2:]
        focal_lengths = self.intrinsics[:2]
        principal_point = self.intrinsics[2:]
        return on_image_plane * focal_lengths + principal_point

    def has_in_picture(self, points: np.ndarray) -> np.ndarray:
        """For points (..., 3), whether each is in front of the camera and within its image."""
        forward = rotation_matrix(self.quaternion)[:, 2]
        is_ahead = (points - self.position) @ forward > 0
        pixels = self.project(points)
        return is_ahead & ((pixels >= 0) & (pixels <= IMAGE_SIZE)).all(axis=-1)


FRONT_CAMERA = Camera(
    name="front_camera",
    position=(0.944958, 0.000714, 0.48414),
    quaternion=(-0.3265056, 0.6272114, 0.6272114, -0.3265056),
    intrinsics=(393.07184, 393.07184, 320.0, 180.0),
)
WRIST_CAMERA = Camera(
    name="gripper_camera",
    position=(0.031, 0.074, 0.022),
    quaternion=(-0.000966, 0.005634, -0.169037, 0.985593),
    intrinsics=(333.32, 333.32, 320.0, 180.0),
    in_hand_frame=True,
)
CAMERAS = (FRONT_CAMERA, WRIST_CAMERA)


@dataclass(frozen=True)
class Gains:
    """The arm's PD controller, one value per joint, and the angle that the gripper closes to."""

    stiffness: Vector
    damping: Vector
    effort_limit: Vector
    velocity_limit: Vector = (2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61)
    finger_closed: float = 0.72


PER_JOINT_GAINS = ("stiffness", "damping", "effort_limit", "velocity_limit")
"""The fields of `Gains` that hold one value per joint."""

_STIFF = Gains(
    stiffness=(600.0, 600.0, 600.0, 600.0, 250.0, 150.0, 50.0),
    damping=(50.0, 50.0, 50.0, 50.0, 30.0, 25.0, 15.0),
    effort_limit=(87.0,) * ARM_JOINTS,
)
_SOFT = Gains(
    stiffness=(100.0, 100.0, 100.0, 100.0, 75.0, 150.0, 50.0),
    damping=(20.0, 20.0, 20.0, 20.0, 7.5, 15.0, 5.0),
    effort_limit=(87.0,) * ARM_JOINTS,
)
_SOFTER = Gains(
    stiffness=(40.0,) * ARM_JOINTS,
    damping=(13.0,) * ARM_JOINTS,
    effort_limit=(87.0, 87.0, 87.0, 87.0, 12.0, 12.0, 12.0),
)
_SYSTEM_IDENTIFIED = Gains(
    stiffness=(300.0, 300.0, 300.0, 300.0, 150.0, 100.0, 50.0),
    damping=(35.0, 35.0, 35.0, 35.0, 20.0, 15.0, 10.0),
    effort_limit=(87.0, 87.0, 87.0, 87.0, 12.0, 12.0, 12.0),
)

DEFAULT_ROBOT = "fr3_robotiq_gripper_sysid"
ROBOTS = {
    DEFAULT_ROBOT: _SYSTEM_IDENTIFIED,
    "fr3_robotiq_gripper_soft": _SOFT,
    "fr3_robotiq_gripper_softer": _SOFTER,
    "franka_robotiq_gripper": _STIFF,
    "franka_robotiq_gripper_soft": _SOFT,
    "droid_franka": replace(_STIFF, finger_closed=pi / 4),
}
"""The gains for each of ToyBlocks' robot ids."""

_S = sqrt(0.5)
# fmt: off
ORIENTATION_QUATERNIONS = np.array([
    (1, 0, 0, 0), (_S, 0, 0, -_S), (0, 0, 0, -1), (_S, 0, 0, _S),
    (_S, 0, -_S, 0), (.5, -.5, -.5, -.5), (0, _S, 0, _S), (.5, .5, -.5, .5),
    (0, 0, 1, 0), (0, _S, _S, 0), (0, -1, 0, 0), (0, -_S, _S, 0),
    (_S, 0, _S, 0), (.5, .5, .5, -.5), (0, -_S, 0, _S), (.5, -.5, .5, .5),
    (.5, .5, -.5, -.5), (0, 0, _S, _S), (.5, .5, .5, .5), (_S, _S, 0, 0),
    (.5, -.5, .5, -.5), (0, 0, _S, -_S), (.5, -.5, -.5, .5), (_S, -_S, 0, 0),
])
"""The 24 orientations of a cube that goals call o1 to o24, with shape (24, 4)."""
# fmt: on


def side_offsets(predicate: str, edge: float, scale: float = 1.0) -> np.ndarray:
    """The places at which a block stands beside a neighbour at the origin.

    Args:
        predicate: The relation to the neighbour. One that names no side, such as `next_to`, gives all four.
        edge: The edge length of the cubes.
        scale: A factor for the distances that are meant for ToyBlocks' sizes.

    Returns:
        The centres of the block, with shape (places, 3).
    """
    near = edge + 0.02 * scale
    by_side: dict[str, list[Vector]] = {
        "on_left": [(0, 0.065 * scale, 0)],
        "on_right": [(0, -near, 0)],
        "on_front": [(0.055 * scale, 0, 0)],
        "on_back": [(-0.065 * scale, 0, 0)],
    }
    all_sides = [(0, near, 0), (0, -near, 0), (near, 0, 0), (-near, 0, 0)]
    return np.array(by_side.get(predicate, all_sides))


def rotation(quaternion: Vector | np.ndarray) -> Rotation:
    """The rotation for a quaternion (w, x, y, z), or for an array of them."""
    return Rotation.from_quat(quaternion, scalar_first=True)


def quaternion_of(turn: Rotation) -> Vector:
    """The quaternion (w, x, y, z) of a single rotation."""
    return tuple(turn.as_quat(scalar_first=True).tolist())


@lru_cache(maxsize=256)
def rotation_matrix(quaternion: Vector) -> np.ndarray:
    """The matrix for a quaternion (w, x, y, z). It is shared, and must not be changed."""
    return rotation(quaternion).as_matrix()
