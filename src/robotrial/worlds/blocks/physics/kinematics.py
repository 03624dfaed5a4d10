"""The robot's kinematics in NumPy, for any number of arms at once. It mirrors `robot.xml`."""

import numpy as np

JOINT_NAMES = (*(f"panda_joint{number}" for number in range(1, 8)), "finger_joint")
JOINT_LOW = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
JOINT_HIGH = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])
PAD_HALF_LENGTH = 0.01875
PAD_HALF_WIDTH = 0.011

_SHOULDER, _UPPER_ARM, _ELBOW, _FOREARM, _WRIST, _FLANGE = 0.333, 0.316, 0.0825, 0.384, 0.088, 0.107
_CHAIN = (
    (0, 0, _SHOULDER),
    (0, -1, 0),
    (0, 1, _UPPER_ARM),
    (_ELBOW, 1, 0),
    (-_ELBOW, -1, _FOREARM),
    (0, 1, 0),
    (_WRIST, 1, 0),
)
"""Modified Denavit-Hartenberg rows: a, alpha in quarter turns, d."""
_LINK_OUT, _LINK_UP = 0.0382, 0.0425
"""The side of a finger's parallelogram, when the gripper is open."""
_HAND = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, _FLANGE], [0, 0, 0, 1]])
_LINKS = np.array(
    [
        [[1, 0, 0, a], [0, 1 - abs(s), -s, -s * d], [0, s, 1 - abs(s), (1 - abs(s)) * d], [0, 0, 0, 1]]
        for a, s, d in _CHAIN
    ]
)
_FIXED, _BY_COS = _LINKS * (0, 0, 1, 1), _LINKS * (1, 1, 0, 0)
_BY_SIN = _LINKS[..., [1, 0, 2, 3]] * (1, -1, 0, 0)

_SOLVED_LOW, _SOLVED_HIGH = JOINT_LOW + 0.06, np.where(np.arange(7) == 3, -0.6, JOINT_HIGH - 0.06)
"""Where solutions lie: inside the limits, and short of the stretched elbow, which is singular."""
_ITERATIONS, _MAX_STEP, _DAMPING, _SOLVED = 16, 0.5, 1e-4 * np.eye(6), 3e-4
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


def hand_pose(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position (..., 3) and rotation matrix (..., 3, 3) of the gripper's base.

    Its z points along the fingers, which open along its x.
    """
    cos, sin = np.cos(joints)[..., None], np.sin(joints)[..., None]
    x, y, z = np.eye(3)
    position = np.zeros(3)
    for joint, (a, quarter_turns, d) in enumerate(_CHAIN):
        if quarter_turns:
            y, z = (z, -y) if quarter_turns > 0 else (-z, y)
        if a:
            position = position + a * x
        if d:
            position = position + d * z
        c, s = cos[..., joint, :], sin[..., joint, :]
        x, y = c * x + s * y, c * y - s * x
    return position + _FLANGE * z, np.stack([y, -x, z], axis=-1)


def point_down(position: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """The joints (..., 7) that put the gripper's base at `position`, with its fingers straight down.

    `yaw` is its turn about the vertical, from where it is at home. With joints 3 and 5 at zero the arm is
    planar, and the solution is exact. It is NaN out of reach; the joint limits are for the caller to check.
    """
    x, y, z = np.moveaxis(position, -1, 0)
    out, up = np.hypot(x, y) - _WRIST, z + _FLANGE - _SHOULDER
    upper, lower, span = np.hypot(_UPPER_ARM, _ELBOW), np.hypot(_FOREARM, _ELBOW), np.hypot(out, up)
    with np.errstate(invalid="ignore"):
        at_shoulder = np.arccos((upper**2 + span**2 - lower**2) / (2 * upper * span))
        at_elbow = np.arccos((span**2 - upper**2 - lower**2) / (2 * upper * lower))
    upper_lean, lower_lean = np.arctan2(_ELBOW, _UPPER_ARM), np.arctan2(_ELBOW, _FOREARM)
    base = np.arctan2(y, x)
    shoulder = np.arctan2(out, up) - at_shoulder - upper_lean
    elbow = -(at_elbow + upper_lean + lower_lean)
    zero = np.zeros_like(base)
    return np.stack([base, shoulder, zero, elbow, zero, shoulder - elbow, base - yaw], axis=-1)


def frames(joints: np.ndarray) -> np.ndarray:
    """The poses (n, 8, 4, 4) of the seven joints, each turning about its z, and then of the gripper's base."""
    links = _FIXED + np.cos(joints)[..., None, None] * _BY_COS + np.sin(joints)[..., None, None] * _BY_SIN
    poses = np.empty((len(joints), 8, 4, 4))
    poses[:, 0] = links[:, 0]
    for joint in range(1, 8):
        poses[:, joint] = poses[:, joint - 1] @ (links[:, joint] if joint < 7 else _HAND)
    return poses


def jacobian(poses: np.ndarray) -> np.ndarray:
    """From `frames`, the velocity and the spin (n, 7, 6) that each joint gives the gripper's base."""
    axes, arms = poses[:, :7, :3, 2], poses[:, 7:, :3, 3] - poses[:, :7, :3, 3]
    return np.concatenate([axes[..., _NEXT] * arms[..., _LAST] - axes[..., _LAST] * arms[..., _NEXT], axes], axis=-1)


def solve(hands: np.ndarray, near: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The joints (n, 7) for any poses (n, 4, 4) of the gripper's base, and whether each pose is reached.

    Damped least squares, from the joints `near` or else from the arm that points down there.
    """
    joints = (_guess(hands) if near is None else near).clip(_SOLVED_LOW, _SOLVED_HIGH)
    rows = np.arange(len(hands))
    for _ in range(_ITERATIONS):
        poses = frames(joints[rows])
        turn = hands[rows, :3, :3] @ poses[:, 7, :3, :3].swapaxes(1, 2)
        spin = (turn[:, _LAST, _NEXT] - turn[:, _NEXT, _LAST]) / 2
        error = np.concatenate([hands[rows, :3, 3] - poses[:, 7, :3, 3], spin], axis=1)
        off = np.abs(error).max(axis=1) > _SOLVED
        if not len(rows := rows[off]):
            break
        free = (joints[rows] > _SOLVED_LOW) & (joints[rows] < _SOLVED_HIGH)
        weights, effect = np.where(free, 1, 0.05)[..., None], jacobian(poses[off])
        step = (
            weights
            * effect
            @ np.linalg.solve(effect.swapaxes(1, 2) @ (weights * effect) + _DAMPING, error[off, :, None])
        )[..., 0]
        step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _MAX_STEP)
        joints[rows] = (joints[rows] + step).clip(_SOLVED_LOW, _SOLVED_HIGH)
    return joints, ~np.isin(np.arange(len(hands)), rows)


def _guess(hands: np.ndarray) -> np.ndarray:
    """Exact for a hand that points down."""
    position = hands[:, :3, 3] - _FLANGE * (hands[:, :3, 2] + (0, 0, 1))
    radius = np.hypot(position[:, :1], position[:, 1:2])
    position[:, :2] *= radius.clip(0.3, 0.78) / np.maximum(radius, 1e-9)
    joints = point_down(position, np.arctan2(hands[:, 0, 0] - hands[:, 1, 1], -hands[:, 1, 0] - hands[:, 0, 1]))
    joints[:, 6] = (joints[:, 6] + np.pi) % (2 * np.pi) - np.pi
    return np.where(np.isnan(joints), (0, 0.6, 0, -1.0, 0, 1.6, 0), joints)


def within_limits(joints: np.ndarray, margin: float = 0.0) -> np.ndarray:
    return ((joints >= JOINT_LOW + margin) & (joints <= JOINT_HIGH - margin)).all(axis=-1)


def finger_gap(finger: np.ndarray | float) -> np.ndarray:
    """The distance between the pads at an angle of the finger joint."""
    return 2 * (0.0046 + _LINK_OUT * np.cos(finger) - _LINK_UP * np.sin(finger))


def finger_angle(gap: float) -> float:
    """The inverse of `finger_gap`; 0 for a gap that the gripper cannot span."""
    reach = min(1.0, (gap / 2 - 0.0046) / np.hypot(_LINK_OUT, _LINK_UP))
    return max(0.0, float(np.arccos(reach) - np.arctan2(_LINK_UP, _LINK_OUT)))


def pad_depth(finger: np.ndarray | float) -> np.ndarray:
    """From the gripper's base to the middle of the pads, which move outwards as they close."""
    return 0.0981 + _LINK_OUT * np.sin(finger) + _LINK_UP * np.cos(finger)
