"""The demo's policy. It stacks one coloured cube on another, and knows the scene only from the front camera."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.policy import SEED, BasePolicy
from robotrial.goals.domain import COLORS
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.oracle import trajectory
from robotrial.worlds.blocks.oracle.grasps import grasp_distance
from robotrial.worlds.blocks.physics import kinematics
from robotrial.worlds.blocks.physics.control import CLOSE, OPEN

_GAINS = workcell.ROBOTS[workcell.DEFAULT_ROBOT]
_HOME = np.array([0.3, 0.0, 0.4])
_YAWS = np.linspace(-np.pi / 4, np.pi / 4, 30, endpoint=False)


@dataclass(frozen=True)
class _Cube:
    centre: np.ndarray
    yaw: float
    edge: float


class DemoPolicy(BasePolicy):
    """Each call plans a whole pick and place, with an error of aim that is drawn from the call's seed."""

    batched = False
    reproducible = True

    def __init__(self, aim_error: float = 0.01) -> None:
        """`aim_error` is the standard deviation in metres."""
        self._aim_error = aim_error

    @property
    def metadata(self) -> dict[str, Any]:
        return {"depth": True, "aim_error": self._aim_error}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        joints, view = obs["agent"]["joint_pos"][:7].astype(float), obs["images"]["front_camera"]
        errors = np.random.default_rng(obs[SEED]).normal(0, self._aim_error, (2, 3)) * (1, 1, 0)
        words = [word for word in re.findall("[a-z]+", obs["prompt"]) if word in COLORS]
        try:
            upper, lower = (_find(view, COLORS[word]) for word in words[:2])
            return {"actions": _stack(joints, upper, lower, errors)}
        except ValueError:  # A cube is hidden or out of reach.
            return {"actions": _with_gripper(_go_home(joints), OPEN)}


def _find(view: dict[str, np.ndarray], color: tuple[float, ...]) -> _Cube:
    """The smallest square around the top of what has this colour."""
    rgb = view["rgb"].astype(float) + 1
    hue = rgb / np.linalg.norm(rgb, axis=-1, keepdims=True)
    rows, columns = np.nonzero(hue @ color > 0.98 * np.linalg.norm(color))
    rays = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))]) @ np.linalg.inv(view["intrinsics"]).T
    camera = workcell.FRONT_CAMERA
    points = workcell.rotation(camera.quaternion).apply(rays * view["depth"][rows, columns]) + camera.position
    top = points[:, 2].max()
    turned = _turn(points[points[:, 2] > top - 0.003, :2], -_YAWS[:, None])
    low, high = turned.min(axis=1), turned.max(axis=1)
    best = (high - low).prod(axis=1).argmin()
    edge = float((high - low)[best].max())
    return _Cube(np.append(_turn((low + high)[best] / 2, _YAWS[best]), top - edge / 2), _YAWS[best], edge)


def _stack(joints: np.ndarray, upper: _Cube, lower: _Cube, errors: np.ndarray) -> np.ndarray:
    grip = np.array([0, 0, grasp_distance(upper.edge)])
    pick, place = upper.centre + grip + errors[0], lower.centre + grip + errors[1] + (0, 0, upper.edge + 0.004)
    parts = []
    for target, before, after in ((pick, OPEN, CLOSE), (place, CLOSE, OPEN)):
        above = np.append(target[:2], max(pick[2], place[2]) + 0.04)
        across = _traverse(joints, above, upper.yaw)
        down = trajectory.targets(trajectory.line(across[-1], _point_down(target, upper.yaw), _GAINS), _GAINS)
        joints = down[-1]
        parts += [(across, before), (across[[-1] * 6], before), (down, before), (down[[-1] * 14], after)]
    return np.concatenate([_with_gripper(*part) for part in (*parts, (_go_home(joints), OPEN))])


def _go_home(joints: np.ndarray) -> np.ndarray:
    """Out of the camera's view of the table."""
    return _traverse(joints, _HOME, 0.0)


def _traverse(joints: np.ndarray, position: np.ndarray, yaw: float) -> np.ndarray:
    """Up to the height of `position`, then across to it."""
    up = trajectory.shifted(joints, trajectory.UP * max(0, position[2] - kinematics.hand_pose(joints)[0][2]))
    moves = [trajectory.line(joints, up, _GAINS), trajectory.swing(up, _point_down(position, yaw), _GAINS)]
    return trajectory.targets(trajectory.blend(moves), _GAINS)


def _point_down(position: np.ndarray, yaw: float) -> np.ndarray:
    joints = kinematics.point_down(position, yaw)
    if not kinematics.within_limits(joints):
        raise ValueError("Out of reach.")
    return joints


def _turn(points: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """(..., 2) points turned about the vertical."""
    x, y, cos, sin = points[..., 0], points[..., 1], np.cos(yaw), np.sin(yaw)
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def _with_gripper(targets: np.ndarray, gripper: float) -> np.ndarray:
    return np.column_stack([targets, np.full(len(targets), gripper)])
