"""The demo's way of stacking, from the true state, with a planted region of starts in which it does nothing."""

import re

import numpy as np

from robotrial import BasePolicy
from robotrial.goals.domain import COLORS
from robotrial.worlds.blocks import demo

LEFT_LIMIT = 0.275
"""About one target in twenty of stack2 is further to the left."""


class BlindOnTheLeft(BasePolicy):
    batched = False
    reproducible = True

    def infer(self, obs):
        joints = obs["agent"]["joint_pos"][:7].astype(float)
        upper, lower = [_cube(obs["objects"], word) for word in re.findall("[a-z]+", obs["prompt"]) if word in COLORS]
        if upper.centre[1] > LEFT_LIMIT:
            return {"actions": demo._go_home(joints)}
        try:
            return {"actions": demo._stack(joints, upper, lower, np.zeros(3), np.zeros(3))}
        except ValueError:
            return {"actions": demo._go_home(joints)}


def _cube(objects, color):
    pose = objects["pose"][list(objects["names"]).index(f"block_{color}")].astype(float)
    yaw = 2 * np.arctan2(pose[6], pose[3])
    return demo._Cube(pose[:3], (yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4, float(objects["edge"]))
