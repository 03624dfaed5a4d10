"""Loops in the manner of openpi, OpenVLA and lerobot-eval on LIBERO's own classes, and policies to compare them with.

    python -m support.libero_loops HARNESS TASK EPISODES POLICY OUTPUT [MAX_STEPS]     in the libero environment

OUTPUT gets each episode's outcome, length and states.
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np

from examples.libero.policy import Expert
from robotrial.core.policy import RESET, SLOT, STEP, BasePolicy
from robotrial.helpers import plugins
from robotrial.worlds.robosuite.libero.goal import conjunct_texts
from robotrial.worlds.robosuite.libero.scene import Scene

SEEDS = {"openpi": 7, "openvla": 0, "lerobot": 1000}
_STEP_LIMITS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520}
_SIDE = 64


def shake(obs, scale):
    """Noise for an action. Any bit of the hand's state, the objects' poses or the images changes all of it."""
    arrays = [obs["agent"][name] for name in ("eef_pos", "eef_quat", "gripper_qpos", "joint_vel")]
    arrays += [value for _, value in sorted(obs.get("objects", {}).items())]
    arrays += [camera["rgb"] for _, camera in sorted(obs.get("images", {}).items())]
    seed = zlib.crc32(b"".join(array.tobytes() for array in arrays) + obs["prompt"].encode())
    return np.random.default_rng(seed).normal(size=7) * scale * [1, 1, 1, 0.1, 0.1, 0.1, 0]


class Shaky(BasePolicy):
    """Moves by what it sees alone."""

    batched = False

    @property
    def metadata(self):
        return {"obs_mode": "rgb+state", "image_size": f"{_SIDE}x{_SIDE}"}

    def infer(self, obs):
        return {"actions": shake(obs, 0.5).clip(-1, 1).astype(np.float32)}


class ShakyExpert(Expert):
    """The scripted expert, with a tremor that sometimes costs it the task."""

    def infer(self, obs):
        actions = super().infer(obs)["actions"] + shake(obs, 0.3)
        return {"actions": actions.clip(-1, 1).astype(np.float32)}


def play(harness, task, episodes, policy, max_steps=None):
    """Play the first episodes of a task in one environment, and yield the result of each."""
    from libero.libero import benchmark
    from libero.libero.envs.env_wrapper import ControlEnv

    suite_name, number = task.split(":")
    suite = benchmark.get_benchmark_dict()[suite_name]()
    start_states = suite.get_task_init_states(int(number))
    prompt = suite.get_task(int(number)).language
    own_limit = 280 if (harness, suite_name) == ("lerobot", "libero_spatial") else _STEP_LIMITS[suite_name]

    has_cameras = "rgb" in policy.metadata["obs_mode"]
    cameras = {"use_camera_obs": has_cameras, "has_offscreen_renderer": has_cameras}
    env = ControlEnv(suite.get_task_bddl_file_path(int(number)), camera_widths=_SIDE, camera_heights=_SIDE, **cameras)
    if harness == "lerobot":
        env.reset()
    else:
        env.seed(SEEDS[harness])

    for episode in range(episodes):
        if harness == "lerobot":
            env.seed(SEEDS[harness] + episode)
        env.reset()
        env.set_init_state(start_states[episode])
        for _ in range(10):
            raw, *_ = env.step([0, 0, 0, 0, 0, 0, -1])

        states = [env.get_sim_state().tolist()]
        for step in range(max_steps or own_limit):
            request = as_request(env.env, raw, prompt, step)
            raw, _, success, _ = env.step(policy.infer(request)["actions"].tolist())
            states.append(env.get_sim_state().tolist())
            if success:
                break
        yield {"success": bool(success), "episode_len": len(states) - 1, "states": states}


def as_request(env, raw, prompt, step):
    """What `env.step` has returned, and the fixtures and the goal, under the keys that robotrial gives a policy."""
    request = {"agent": {}, "objects": {}, "images": {}, "prompt": prompt, STEP: step, RESET: step == 0, SLOT: 0}
    for name, value in raw.items():
        if name.endswith("_image"):
            request["images"][name.removesuffix("_image")] = {"rgb": value[::-1]}
        elif not name.endswith("-state"):
            group = "agent" if name.startswith("robot0_") else "objects"
            request[group][name.removeprefix("robot0_")] = np.float32(value)

    request["fixtures"] = {name: np.float32(value) for name, value in Scene(env).fixture_state().items()}
    request["goal"] = " ".join(conjunct_texts(env.parsed_problem))
    return request


def main(harness, task, episodes, policy_name, output, max_steps=0):
    policy = plugins.load("policy", policy_name)()
    results = list(play(harness, task, int(episodes), policy, int(max_steps)))
    Path(output).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
