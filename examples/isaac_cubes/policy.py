"""A scripted policy for goals that stack free cubes. Each call plans one pick and place from the cubes' poses."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from robotrial import BasePolicy

from .controls import CLOSED, HOME, STEP

_SETTLING_STEPS = 3
_CLEARANCE = 0.003


class Scripted(BasePolicy):
    batched = False
    reproducible = True

    @property
    def metadata(self) -> dict[str, Any]:
        return {"obs_mode": "state"}

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        poses, edge = dict(zip(obs["objects"]["names"], obs["objects"]["pose"], strict=True)), obs["objects"]["edge"]
        missing = {
            upper: lower
            for upper, lower in re.findall(r"\(on (\w+) (\w+)\)", obs["goal"]["pddl"])
            if np.linalg.norm(poses[upper][:3] - poses[lower][:3] - (0, 0, edge)) > edge / 3
        }
        for upper, lower in missing.items():
            if lower not in missing:
                place = _grasp(poses[lower]) + np.array([0, 0, edge + _CLEARANCE, 0])
                return {"actions": _pick_and_place(obs["observation"]["policy"][:5], _grasp(poses[upper]), place)}
        return {"actions": np.zeros((10, 5))}


def _grasp(pose: np.ndarray) -> np.ndarray:
    """x, y, z, and the smallest yaw at which the pads meet two faces of an upright cube."""
    yaw = 2 * np.arctan2(pose[6], pose[3])
    return np.array([*pose[:3], (yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4])


def _pick_and_place(start: np.ndarray, pick: np.ndarray, place: np.ndarray) -> np.ndarray:
    over_pick, over_place = ((x, y, HOME[2], yaw) for x, y, _, yaw in (pick, place))
    route = [start, (*over_pick, 0), (*pick, 0), (*pick, CLOSED), (*over_pick, CLOSED)]
    route += [(*over_place, CLOSED), (*place, CLOSED), (*place, 0), (*over_place, 0)]
    actions = []
    for before, after in pairwise(np.array(route)):
        way = (after - before) / STEP
        steps = max(1, int(np.ceil(np.abs(way).max())))
        actions += [way / steps] * steps + [np.zeros(5)] * _SETTLING_STEPS
    return np.array(actions)
