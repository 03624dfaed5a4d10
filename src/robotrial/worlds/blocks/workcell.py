"""The workcell, after ToyBlocks' `sim2real` scene: table, cameras, robot gains and block orientations.

Lengths are in metres, in the robot's base frame. Quaternions are (w, x, y, z).
"""

from dataclasses import dataclass
from functools import lru_cache
from math import pi, sqrt

import numpy as np
from scipy.spatial.transform import Rotation

Vector = tuple[float, ...]

CONTROL_HZ = 25
SCENES = ("sim2real",)
TABLE_CENTER = (0.4888, 0.0)
TABLE_HALF_SIZE = (0.3, 0.4)
TABLE_TOP = 0.01
"""The height of the table's top above the table's own origin."""
FLOOR = -0.76479
HOME = (0.0, -pi / 4, 0.0, -3 * pi / 4, 0.0, pi / 2, 0.0)
IMAGE_SIZE = (640, 360)
HAND_LINK = "robotiq_arg2f_base_link"


@dataclass(frozen=True)
class Camera:
    """A pinhole camera. Its axes are the optical ones: x right, y down, z forward."""

    name: str
    position: Vector
    quaternion: Vector
    intrinsics: Vector
    """fx, fy, cx, cy for an image of `IMAGE_SIZE`."""
    in_hand_frame: bool = False
    """Otherwise the pose is in the base frame, and for the wrist camera it is the pose at the start."""

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels (u, v) of points in the frame that the camera's pose is given in."""
        local = (points - self.position) @ _matrix(self.quaternion)
        return local[..., :2] / local[..., 2:] * self.intrinsics[:2] + self.intrinsics[2:]


FRONT_CAMERA = Camera(
    "front_camera",
    (0.944958, 0.000714, 0.48414),
    (-0.3265056, 0.6272114, 0.6272114, -0.3265056),
    (393.07184, 393.07184, 320.0, 180.0),
)
WRIST_CAMERA = Camera(
    "gripper_camera",
    (0.031, 0.074, 0.022),
    (-0.000966, 0.005634, -0.169037, 0.985593),
    (333.32, 333.32, 320.0, 180.0),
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


def _gains(stiffness: Vector, damping: Vector, wrist_effort: float, finger_closed: float = 0.72) -> Gains:
    """From the values for joints 1 to 4 together, then joints 5, 6 and 7."""
    rows = (stiffness, damping, (87, wrist_effort, wrist_effort, wrist_effort))
    kp, kd, effort = (tuple(map(float, row[:1] * 3 + row)) for row in rows)
    return Gains(kp, kd, effort, finger_closed=finger_closed)


_STIFF = ((600, 250, 150, 50), (50, 30, 25, 15), 87)
_SOFT = ((100, 75, 150, 50), (20, 7.5, 15, 5), 87)
DEFAULT_ROBOT = "fr3_robotiq_gripper_sysid"
ROBOTS = {
    DEFAULT_ROBOT: _gains((300, 150, 100, 50), (35, 20, 15, 10), 12),
    "fr3_robotiq_gripper_soft": _gains(*_SOFT),
    "fr3_robotiq_gripper_softer": _gains((40, 40, 40, 40), (13, 13, 13, 13), 12),
    "franka_robotiq_gripper": _gains(*_STIFF),
    "franka_robotiq_gripper_soft": _gains(*_SOFT),
    "droid_franka": _gains(*_STIFF, finger_closed=pi / 4),
}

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
"""o1 to o24."""
# fmt: on


def side_offsets(predicate: str, edge: float, scale: float = 1.0) -> np.ndarray:
    """The places (n, 3) at which a block stands in this relation to a neighbour at the origin.

    `scale` stretches the distances that are meant for ToyBlocks' sizes.
    """
    near = edge + 0.02 * scale
    places: dict[str, list[Vector]] = {
        "on_left": [(0, 0.065 * scale)],
        "on_right": [(0, -near)],
        "on_front": [(0.055 * scale, 0)],
        "on_back": [(-0.065 * scale, 0)],
    }
    return np.array([(x, y, 0) for x, y in places.get(predicate, [(0, near), (0, -near), (near, 0), (-near, 0)])])


def rotation(quaternion: Vector | np.ndarray) -> Rotation:
    return Rotation.from_quat(quaternion, scalar_first=True)


@lru_cache(maxsize=256)
def _matrix(quaternion: Vector) -> np.ndarray:
    return rotation(quaternion).as_matrix()


def quaternion_of(turn: Rotation) -> Vector:
    return tuple(turn.as_quat(scalar_first=True).tolist())
