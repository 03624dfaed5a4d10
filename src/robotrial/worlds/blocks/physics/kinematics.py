"""The robot's kinematics in NumPy, for any number of arms at once. It mirrors `robot.xml`.

Lengths are in metres and angles in radians, in the robot's base frame. "The hand" is the frame of the gripper's
base. Its z points along the fingers, which open along its x.
"""

from typing import NamedTuple

import numpy as np

from robotrial.worlds.blocks.workcell import ARM_JOINTS

JOINT_NAMES = (*(f"panda_joint{number}" for number in range(1, ARM_JOINTS + 1)), "finger_joint")
JOINT_LOW = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
JOINT_HIGH = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])
ELBOW_JOINT = 3
"""The elbow's index among the joints."""
ELBOW_AND_WRIST = slice(3, 5)
"""The ends of the forearm among the poses of `frames`."""
PAD_HALF_LENGTH = 0.01875
PAD_HALF_WIDTH = 0.011
PAD_THICKNESS = 0.011
TOOL_DEPTH = 0.1348
"""How far ToyBlocks' tool point lies along the hand's axis. It is 0.2418 from the last joint."""

# The arm.
_SHOULDER_HEIGHT = 0.333
_UPPER_ARM_LENGTH = 0.316
_ELBOW_OFFSET = 0.0825
_FOREARM_LENGTH = 0.384
_WRIST_OFFSET = 0.088
_FLANGE_LENGTH = 0.107

# The gripper. Each finger is a parallelogram, whose long side reaches this far out and up when the gripper is open.
_LINK_OUT = 0.0382
_LINK_UP = 0.0425
# A pad's place, less what that side adds.
_PAD_OUT = 0.0046
_PAD_UP = 0.0981

# The inverse kinematics. Solutions lie inside the limits, and short of the stretched elbow, which is singular.
_LIMIT_MARGIN = 0.06
_STRAIGHTEST_ELBOW = -0.6
_SOLUTION_LOW = JOINT_LOW + _LIMIT_MARGIN
_SOLUTION_HIGH = JOINT_HIGH - _LIMIT_MARGIN
_SOLUTION_HIGH[ELBOW_JOINT] = _STRAIGHTEST_ELBOW
_MAX_ITERATIONS = 16
_MAX_JOINT_STEP = 0.5
_TOLERANCE = 3e-4
"""The largest error of a pose that counts as reached, in metres and radians."""
_DAMPING = 1e-4 * np.eye(6)
_WEIGHT_AT_LIMIT = 0.05
"""How much a joint at its limit takes part in a step, where a free one has 1."""
_GUESS_REACH = (0.3, 0.78)
"""The distances from the base's axis between which a first guess points down."""
_FALLBACK_GUESS = (0, 0.6, 0, -1.0, 0, 1.6, 0)

# For each of the axes x, y and z, the two others in the order of a cross product.
_NEXT_AXIS = [1, 2, 0]
_LAST_AXIS = [2, 0, 1]


class _Link(NamedTuple):
    """The modified Denavit-Hartenberg parameters that lead from one joint to the next."""

    a: float
    """The shift along x."""
    quarter_turns: int
    """The twist about x, which is -1, 0 or 1 quarter turns."""
    d: float
    """The shift along the new z."""

    def transform(self) -> np.ndarray:
        """(4, 4): the pose of the joint in the frame of the one before, at an angle of zero."""
        sin = self.quarter_turns
        cos = 1 - abs(sin)
        return np.array(
            [
                [1, 0, 0, self.a],
                [0, cos, -sin, -sin * self.d],
                [0, sin, cos, cos * self.d],
                [0, 0, 0, 1],
            ]
        )


_CHAIN = (
    _Link(0, 0, _SHOULDER_HEIGHT),
    _Link(0, -1, 0),
    _Link(0, 1, _UPPER_ARM_LENGTH),
    _Link(_ELBOW_OFFSET, 1, 0),
    _Link(-_ELBOW_OFFSET, -1, _FOREARM_LENGTH),
    _Link(0, 1, 0),
    _Link(_WRIST_OFFSET, 1, 0),
)
_HAND_IN_LAST_JOINT = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, _FLANGE_LENGTH], [0, 0, 0, 1]])
_HAND = ARM_JOINTS
"""The hand's index among the poses that `frames` returns."""

# At an angle q, a link's transform is _FIXED_PART + cos(q) * _COS_PART + sin(q) * _SIN_PART.
_TRANSFORMS = np.array([link.transform() for link in _CHAIN])
_FIXED_PART = _TRANSFORMS * (0, 0, 1, 1)
_COS_PART = _TRANSFORMS * (1, 1, 0, 0)
_SIN_PART = _TRANSFORMS[..., [1, 0, 2, 3]] * (1, -1, 0, 0)


def hand_pose(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hand's position (..., 3) and rotation matrix (..., 3, 3) at the arm's `joints` (..., 7)."""
    # All arrays are transposed, so that NumPy's inner loops run along the arms and not along three coordinates.
    angles = np.ascontiguousarray(np.transpose(joints))
    cosines = np.cos(angles)
    sines = np.sin(angles)

    # The origin and the axes of each joint's frame in turn.
    vector_shape = (3,) + (1,) * (angles.ndim - 1)
    position = np.zeros(vector_shape)
    x, y, z = np.eye(3).reshape(3, *vector_shape)
    for joint, link in enumerate(_CHAIN):
        old_y = y
        if link.quarter_turns > 0:
            y = z
            z = -old_y
        elif link.quarter_turns < 0:
            y = -z
            z = old_y

        if link.a:
            position = position + link.a * x
        if link.d:
            position = position + link.d * z

        cos = cosines[joint]
        sin = sines[joint]
        old_x = x
        x = cos * old_x + sin * y
        y = cos * y - sin * old_x

    position = position + _FLANGE_LENGTH * z
    axes = np.array([y, -x, z])
    return np.ascontiguousarray(position.T), np.ascontiguousarray(axes.T)


def point_down(position: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """The joints that put the hand at a position, with its fingers straight down.

    With joints 3 and 5 at zero the arm is planar, and the solution is exact.

    Args:
        position: (..., 3): where the hand is to be.
        yaw: The hand's turn about the vertical, from where it is at home.

    Returns:
        (..., 7): the joints, with NaN for a position out of reach. The joint limits are for the caller to check.
    """
    x, y, z = np.moveaxis(position, -1, 0)
    wrist_out = np.hypot(x, y) - _WRIST_OFFSET
    wrist_up = z + _FLANGE_LENGTH - _SHOULDER_HEIGHT

    # The triangle of shoulder, elbow and wrist, by the law of cosines.
    upper = np.hypot(_UPPER_ARM_LENGTH, _ELBOW_OFFSET)
    lower = np.hypot(_FOREARM_LENGTH, _ELBOW_OFFSET)
    span = np.hypot(wrist_out, wrist_up)
    with np.errstate(invalid="ignore"):
        angle_at_shoulder = np.arccos((upper**2 + span**2 - lower**2) / (2 * upper * span))
        bend_at_elbow = np.arccos((span**2 - upper**2 - lower**2) / (2 * upper * lower))

    # The elbow's offset makes the triangle's sides lean away from the links.
    upper_lean = np.arctan2(_ELBOW_OFFSET, _UPPER_ARM_LENGTH)
    lower_lean = np.arctan2(_ELBOW_OFFSET, _FOREARM_LENGTH)

    base = np.arctan2(y, x)
    shoulder = np.arctan2(wrist_out, wrist_up) - angle_at_shoulder - upper_lean
    elbow = -(bend_at_elbow + upper_lean + lower_lean)
    zero = np.zeros_like(base)
    return np.stack([base, shoulder, zero, elbow, zero, shoulder - elbow, base - yaw], axis=-1)


def frames(joints: np.ndarray) -> np.ndarray:
    """The poses (n, 8, 4, 4) of the seven joints, each of which turns about its z, and then of the hand."""
    cosines = np.cos(joints)[..., None, None]
    sines = np.sin(joints)[..., None, None]
    transforms = _FIXED_PART + cosines * _COS_PART + sines * _SIN_PART

    poses = np.empty((len(joints), ARM_JOINTS + 1, 4, 4))
    poses[:, 0] = transforms[:, 0]
    for joint in range(1, ARM_JOINTS):
        poses[:, joint] = poses[:, joint - 1] @ transforms[:, joint]
    poses[:, _HAND] = poses[:, _HAND - 1] @ _HAND_IN_LAST_JOINT
    return poses


def jacobian(poses: np.ndarray) -> np.ndarray:
    """The linear and the angular velocity (n, 7, 6) that each joint gives the hand, at the `poses` of `frames`."""
    axes = poses[:, :_HAND, :3, 2]
    levers = poses[:, _HAND:, :3, 3] - poses[:, :_HAND, :3, 3]
    axes_cross_levers = (
        axes[..., _NEXT_AXIS] * levers[..., _LAST_AXIS] - axes[..., _LAST_AXIS] * levers[..., _NEXT_AXIS]
    )
    return np.concatenate([axes_cross_levers, axes], axis=-1)


def solve(hands: np.ndarray, near: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Inverse kinematics for any poses of the hand, by damped least squares.

    Args:
        hands: (n, 4, 4): the poses to reach.
        near: (n, 7): the joints to start from. Unset: those of an arm that points down at each position.

    Returns:
        The joints (n, 7), and whether each pose is reached (n,).
    """
    if near is None:
        near = _guess(hands)
    joints = near.clip(_SOLUTION_LOW, _SOLUTION_HIGH)

    unsolved = np.arange(len(hands))
    for _ in range(_MAX_ITERATIONS):
        poses = frames(joints[unsolved])
        errors = _pose_errors(hands[unsolved], poses[:, _HAND])
        is_off = np.abs(errors).max(axis=1) > _TOLERANCE
        unsolved = unsolved[is_off]
        if not len(unsolved):
            break
        joints[unsolved] = _step_towards(joints[unsolved], poses[is_off], errors[is_off])

    is_reached = ~np.isin(np.arange(len(hands)), unsolved)
    return joints, is_reached


def _pose_errors(wanted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The translations and the small rotations (n, 6) that lead from the `actual` poses to the `wanted` ones."""
    translation = wanted[:, :3, 3] - actual[:, :3, 3]
    turn = wanted[:, :3, :3] @ actual[:, :3, :3].swapaxes(1, 2)
    rotation = (turn[:, _LAST_AXIS, _NEXT_AXIS] - turn[:, _NEXT_AXIS, _LAST_AXIS]) / 2
    return np.concatenate([translation, rotation], axis=1)


def _step_towards(joints: np.ndarray, poses: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The joints after one step of damped least squares."""
    is_free = (joints > _SOLUTION_LOW) & (joints < _SOLUTION_HIGH)
    weights = np.where(is_free, 1, _WEIGHT_AT_LIMIT)[..., None]
    effects = jacobian(poses)
    weighted_effects = weights * effects

    normal_matrix = effects.swapaxes(1, 2) @ weighted_effects + _DAMPING
    step = (weighted_effects @ np.linalg.solve(normal_matrix, errors[..., None]))[..., 0]
    step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _MAX_JOINT_STEP)
    return (joints + step).clip(_SOLUTION_LOW, _SOLUTION_HIGH)


def _guess(hands: np.ndarray) -> np.ndarray:
    """The joints of an arm that points down with its wrist where these poses need it. Exact if they point down."""
    finger_directions = hands[:, :3, 2]
    position = hands[:, :3, 3] - _FLANGE_LENGTH * (finger_directions + np.array((0, 0, 1)))
    radius = np.hypot(position[:, :1], position[:, 1:2])
    position[:, :2] *= radius.clip(*_GUESS_REACH) / np.maximum(radius, 1e-9)

    yaw = np.arctan2(hands[:, 0, 0] - hands[:, 1, 1], -hands[:, 1, 0] - hands[:, 0, 1])
    joints = point_down(position, yaw)
    joints[:, -1] = (joints[:, -1] + np.pi) % (2 * np.pi) - np.pi
    return np.where(np.isnan(joints), _FALLBACK_GUESS, joints)


def within_limits(joints: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Whether all `joints` (..., 7) of each arm keep this `margin` to their limits."""
    is_within = (joints >= JOINT_LOW + margin) & (joints <= JOINT_HIGH - margin)
    return is_within.all(axis=-1)


def finger_gap(finger: np.ndarray | float) -> np.ndarray:
    """The distance between the pads at an angle of the finger joint."""
    return 2 * (_PAD_OUT + _LINK_OUT * np.cos(finger) - _LINK_UP * np.sin(finger))


def finger_angle(gap: float) -> float:
    """The angle of the finger joint at which the pads are this far apart, or 0 if the gripper cannot span the gap."""
    link_length = np.hypot(_LINK_OUT, _LINK_UP)
    cosine = min(1.0, (gap / 2 - _PAD_OUT) / link_length)
    angle_when_open = np.arctan2(_LINK_UP, _LINK_OUT)
    return max(0.0, float(np.arccos(cosine) - angle_when_open))


def pad_depth(finger: np.ndarray | float) -> np.ndarray:
    """The distance from the gripper's base to the middle of the pads, which move outwards as they close."""
    return _PAD_UP + _LINK_OUT * np.sin(finger) + _LINK_UP * np.cos(finger)
