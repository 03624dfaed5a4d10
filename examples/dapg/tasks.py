"""The Adroit tasks with D4RL's step limits, and with the convex collision detection of the MuJoCo that it ran on.

robotrial run --task examples.dapg.tasks:dapg/Hammer-v0 ...
"""

from typing import Any

import gymnasium
import gymnasium_robotics
import mujoco

STEPS = {"Door": 200, "Hammer": 200, "Pen": 100, "Relocate": 200}
"""D4RL's step limit for each task."""


def make(name: str, **arguments: Any) -> gymnasium.Env:
    """Make an Adroit task that, like MuJoCo 2, finds one contact between two convex shapes, with libccd."""
    env = gymnasium.make(f"AdroitHand{name}-v1", **arguments).unwrapped
    env.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)
    env.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)
    return env


gymnasium.register_envs(gymnasium_robotics)
for name, steps in STEPS.items():
    gymnasium.register(f"dapg/{name}-v0", make, max_episode_steps=steps, kwargs={"name": name})
