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
from robotrial.worlds.blocks.workcell import ARM_JOINTS

_GAINS = workcell.ROBOTS[workcell.DEFAULT_ROBOT]

_MIN_COLOR_MATCH = 0.98
"""A pixel has a colour if the cosine between the two, as RGB vectors, is above this."""
_TOP_FACE_THICKNESS = 0.003
"""Points within this many metres of the highest one belong to a cube's top face."""
_YAWS = np.linspace(-np.pi / 4, np.pi / 4, 30, endpoint=False)
"""The yaws at which a square is fitted to a cube's top face."""

_HOME_POSITION = np.array([0.3, 0.0, 0.4])
"""Where the hand is out of the camera's view of the table."""
_DROP_HEIGHT = 0.004
"""A cube is let go this many metres above the other."""
_HOVER_HEIGHT = 0.04
"""The hand travels this many metres above the higher of its two targets."""
_HOVER_STEPS = 6
"""How long the arm rests above a target before it descends."""
_GRIPPER_STEPS = 14
"""How long the arm waits for the gripper to close or to open."""


@dataclass(frozen=True)
class _Cube:
    """A cube as the camera sees it."""

    centre: np.ndarray
    yaw: float
    edge: float


class DemoPolicy(BasePolicy):
    """Stacks the cube of the prompt's first colour on that of the second.

    Each call plans a whole pick and place, with an error of aim that is drawn from the call's seed.

    Args:
        aim_error: The standard deviation of that error along x and y, in metres.
    """

    batched = False
    reproducible = True

    def __init__(self, aim_error: float = 0.01) -> None:
        self._aim_error = aim_error

    @property
    def metadata(self) -> dict[str, Any]:
        """Asks for depth images, and puts the error of aim on record."""
        return {"depth": True, "aim_error": self._aim_error}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The actions of one pick and place, or of the way home if the cubes cannot be stacked from here."""
        joints = obs["agent"]["joint_pos"][:ARM_JOINTS].astype(float)
        view = obs["images"]["front_camera"]
        colors = [COLORS[word] for word in re.findall("[a-z]+", obs["prompt"]) if word in COLORS]

        rng = np.random.default_rng(obs[SEED])
        pick_error, place_error = rng.normal(0, self._aim_error, (2, 3)) * (1, 1, 0)

        try:
            upper, lower = [_find_cube(view, color) for color in colors[:2]]
            actions = _stack(joints, upper, lower, pick_error, place_error)
        except ValueError:  # A cube is hidden or out of reach.
            actions = _go_home(joints)
        return {"actions": actions}


def _find_cube(view: dict[str, np.ndarray], color: tuple[float, ...]) -> _Cube:
    """Fit the smallest square around the top of what has this colour. Raises `ValueError` if nothing has it."""
    points = _points_of_color(view, color)
    top = points[:, 2].max()
    top_face = points[points[:, 2] > top - _TOP_FACE_THICKNESS, :2]

    turned = _turn(top_face, -_YAWS[:, None])  # (yaws, points, 2)
    low = turned.min(axis=1)
    high = turned.max(axis=1)
    extents = high - low
    best = extents.prod(axis=1).argmin()

    yaw = _YAWS[best]
    edge = float(extents[best].max())
    middle = _turn((low[best] + high[best]) / 2, yaw)
    return _Cube(centre=np.append(middle, top - edge / 2), yaw=yaw, edge=edge)


def _points_of_color(view: dict[str, np.ndarray], color: tuple[float, ...]) -> np.ndarray:
    """The points (n, 3) in the base frame whose pixels have this colour, however bright."""
    rgb = view["rgb"].astype(float) + 1  # Black would have no direction.
    hue = rgb / np.linalg.norm(rgb, axis=-1, keepdims=True)
    rows, columns = np.nonzero(hue @ color > _MIN_COLOR_MATCH * np.linalg.norm(color))

    pixel_centres = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
    rays = pixel_centres @ np.linalg.inv(view["intrinsics"]).T
    in_camera_frame = rays * view["depth"][rows, columns]
    camera = workcell.FRONT_CAMERA
    return workcell.rotation(camera.quaternion).apply(in_camera_frame) + camera.position


def _stack(
    joints: np.ndarray, upper: _Cube, lower: _Cube, pick_error: np.ndarray, place_error: np.ndarray
) -> np.ndarray:
    """The actions that pick up one cube, put it on the other and go home."""
    to_hand = np.array([0, 0, grasp_distance(upper.edge)])
    pick_position = upper.centre + to_hand + pick_error
    place_position = lower.centre + to_hand + place_error + (0, 0, upper.edge + _DROP_HEIGHT)
    travel_height = max(pick_position[2], place_position[2]) + _HOVER_HEIGHT

    to_pick = _approach(joints, pick_position, upper.yaw, travel_height)
    to_place = _approach(to_pick[-1], place_position, upper.yaw, travel_height)
    return np.concatenate(
        [
            trajectory.with_gripper(to_pick, OPEN),
            trajectory.with_gripper(_rest_at_end(to_pick, _GRIPPER_STEPS), CLOSE),
            trajectory.with_gripper(to_place, CLOSE),
            trajectory.with_gripper(_rest_at_end(to_place, _GRIPPER_STEPS), OPEN),
            _go_home(to_place[-1]),
        ]
    )


def _go_home(joints: np.ndarray) -> np.ndarray:
    """The actions that take the open hand out of the camera's view of the table."""
    return trajectory.with_gripper(_traverse(joints, _HOME_POSITION, yaw=0.0), OPEN)


def _approach(joints: np.ndarray, position: np.ndarray, yaw: float, travel_height: float) -> np.ndarray:
    """The joint targets that take the hand above `position`, rest there, and go straight down to it."""
    across = _traverse(joints, np.append(position[:2], travel_height), yaw)
    descent = trajectory.line(across[-1], _point_down(position, yaw), _GAINS)
    return np.concatenate([across, _rest_at_end(across, _HOVER_STEPS), trajectory.targets(descent, _GAINS)])


def _traverse(joints: np.ndarray, position: np.ndarray, yaw: float) -> np.ndarray:
    """The joint targets that take the hand up to the height of `position`, and then across to it."""
    hand_position, _ = kinematics.hand_pose(joints)
    rise = max(0, position[2] - hand_position[2])
    raised = trajectory.shifted(joints, trajectory.UP * rise)

    up = trajectory.line(joints, raised, _GAINS)
    across = trajectory.swing(raised, _point_down(position, yaw), _GAINS)
    return trajectory.targets(trajectory.blend([up, across]), _GAINS)


def _rest_at_end(targets: np.ndarray, steps: int) -> np.ndarray:
    """The last of the joint targets, repeated."""
    return np.tile(targets[-1], (steps, 1))


def _point_down(position: np.ndarray, yaw: float) -> np.ndarray:
    """The joints that put the hand at `position`, pointing down. Raises `ValueError` out of reach."""
    joints = kinematics.point_down(position, yaw)
    if not kinematics.within_limits(joints):
        raise ValueError("Out of reach.")
    return joints


def _turn(points: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """Points (..., 2) turned about the vertical."""
    x = points[..., 0]
    y = points[..., 1]
    cos = np.cos(yaw)
    sin = np.sin(yaw)
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)
