"""A scripted policy for goals that stack free cubes. Each call plans one pick and place from the cubes' poses."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from robotrial import BasePolicy

from .controls import CLOSED, HOME, OPEN, STEP

_COLUMNS = len(STEP)
_SETTLING_STEPS = 3
_IDLE_STEPS = 10
_CLEARANCE_M = 0.003
_ON = re.compile(r"\(on (\w+) (\w+)\)")


class Scripted(BasePolicy):
    """Builds the goal's towers from the bottom up, one cube in each chunk."""

    batched = False
    reproducible = True

    @property
    def metadata(self) -> dict[str, Any]:
        """A request for the cubes' poses in place of images."""
        return {"obs_mode": "state"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return the actions that put the next cube in its place, or that hold still once all are there."""
        objects = obs["objects"]
        poses = dict(zip(objects["names"], objects["pose"], strict=True))
        edge = objects["edge"]

        unstacked = _unstacked(obs["goal"]["pddl"], poses, edge)
        for upper, lower in unstacked.items():
            if lower not in unstacked:
                targets = obs["observation"]["policy"][:_COLUMNS]
                pick = _grasp(poses[upper])
                place = _grasp(poses[lower]) + np.array([0, 0, edge + _CLEARANCE_M, 0])
                return {"actions": _pick_and_place(targets, pick, place)}
        return {"actions": np.zeros((_IDLE_STEPS, _COLUMNS))}


def _unstacked(goal: str, poses: dict[str, np.ndarray], edge: float) -> dict[str, str]:
    """Map each cube that is not yet where the goal wants it to the cube that it belongs on."""
    unstacked = {}
    for upper, lower in _ON.findall(goal):
        misplacement = poses[upper][:3] - poses[lower][:3] - (0, 0, edge)
        if np.linalg.norm(misplacement) > edge / 3:
            unstacked[upper] = lower
    return unstacked


def _grasp(pose: np.ndarray) -> np.ndarray:
    """Return x, y, z, and the smallest yaw at which the pads meet two faces of an upright cube."""
    yaw = 2 * np.arctan2(pose[6], pose[3])
    smallest_yaw = (yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4
    return np.array([*pose[:3], smallest_yaw])


def _above(grasp: np.ndarray) -> tuple[float, ...]:
    """Return a grasp at the height at which the gripper travels."""
    x, y, _, yaw = grasp
    return x, y, HOME[2], yaw


def _pick_and_place(start: np.ndarray, pick: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Return (T, 5) actions that lead from the targets `start` through both grasps, with a pause at each waypoint."""
    waypoints = [
        start,
        (*_above(pick), OPEN),
        (*pick, OPEN),
        (*pick, CLOSED),
        (*_above(pick), CLOSED),
        (*_above(place), CLOSED),
        (*place, CLOSED),
        (*place, OPEN),
        (*_above(place), OPEN),
    ]
    actions = []
    for before, after in pairwise(np.array(waypoints)):
        total_action = (after - before) / STEP
        steps = max(1, int(np.ceil(np.abs(total_action).max())))
        actions += [total_action / steps] * steps
        actions += [np.zeros(_COLUMNS)] * _SETTLING_STEPS
    return np.array(actions)
