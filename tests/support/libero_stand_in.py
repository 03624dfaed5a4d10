"""A model for libero_object:0 that reads vla-eval's observations, and vla-eval's own LIBERO adapter to compare with.

`python -m support.libero_stand_in ACTIONS PARAMS OUTPUT` runs that adapter, in the libero environment.
"""

import asyncio
import json
import sys
from types import SimpleNamespace

import numpy as np

from robotrial.core.policy import STEP, BasePolicy
from robotrial.helpers.rotations import axis_angle

CHUNK = 4
PARAMS = {"send_state": True, "quat_no_antipodal": True}
_CAN = (-0.119, -0.24)
_BASKET_WINDOW = np.s_[135:170, :100]
"""Where the basket is in the scene's image, if that is turned as vla-eval turns it."""


def predict(observation, step):
    """A chunk that brings the can of soup to where the image shows the basket. The gripper's command is not binary."""
    darkness = np.clip(120 - observation["images"]["agentview"][_BASKET_WINDOW].mean(axis=2), 0, None).sum(axis=0)
    column = darkness @ np.arange(len(darkness)) / (darkness.sum() + 1)
    basket = (0.012, 0.255 + 0.004 * (52 - column))

    phases = [  # The step at which each ends, the hand's target, and the gripper's command.
        (20, [*_CAN, 0.13], -0.2),
        (32, [*_CAN, 0.045], -0.2),
        (40, [*_CAN, 0.045], 0.2),
        (52, [*_CAN, 0.3], 0.2),
        (92, [*basket, 0.25], 0.2),
        (96, [*basket, 0.15], 0.2),
        (np.inf, [*basket, 0.15], -0.2),
    ]
    target, gripper = next((target, gripper) for end, target, gripper in phases if step < end)
    position, rotation, _ = np.split(observation["states"], [3, 6])
    move = np.clip(15 * (target - position), -1, 1)
    turn = 0.01 * (rotation - [np.pi, 0, 0]) * len(observation["task_description"]) / 50
    return np.tile([*move, *turn, gripper], (CHUNK, 1)).astype(np.float32)


class OwnPolicy(BasePolicy):
    """The same model for `robotrial serve`, with an adapter of its own."""

    batched = False

    def infer(self, obs):
        agent = obs["agent"]
        rotation = axis_angle(agent["eef_quat"][None])[0]
        observation = {
            "images": {"agentview": obs["images"]["agentview"]["rgb"][:, ::-1]},
            "states": np.concatenate([agent["eef_pos"], rotation, agent["gripper_qpos"]]),
            "task_description": obs["prompt"],
        }
        actions = predict(observation, obs[STEP])
        actions[:, -1] = np.sign(actions[:, -1])
        return {"actions": actions}


async def stock_episode(actions_file, params, output):
    """Play start state 1 of libero_spatial:4 in vla-eval's adapter. Save what it shows, and its last state.

    The adapter reads robosuite's cache, which is filled shortly before the end of a control step. Its first
    observation is saved like that, under `cached_`. The others are made from observables that are measured anew.
    """
    from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark

    benchmark = LIBEROBenchmark(suite="libero_spatial", seed=1, **json.loads(params))
    sys.modules["torch"] = SimpleNamespace(load=lambda: None)  # The adapter patches it. This LIBERO has no use for it.
    task = benchmark.get_tasks()[4] | {"episode_idx": 1}
    del sys.modules["torch"]

    await benchmark.start_episode(task)
    env = benchmark._env.env
    cached = await benchmark.get_observation()
    arrays = {f"cached_{key}": value for key, value in (cached.pop("images") | cached).items()}

    for action in np.load(actions_file):
        observation = benchmark.make_obs(env._get_observations(force_update=True), task)
        for key, value in (observation.pop("images") | observation).items():
            arrays.setdefault(key, []).append(value)
        await benchmark.apply_action({"actions": action})

    del task["task_obj"]
    np.savez(output, task=json.dumps(task), last=benchmark._env.get_sim_state(), **arrays)


if __name__ == "__main__":
    asyncio.run(stock_episode(*sys.argv[1:]))
