"""One episode of a Meta-World expert, without robotrial."""

import hashlib

import gymnasium
import numpy as np
from metaworld.policies import ENV_POLICY_MAP


def play(env_name: str, seed: int) -> tuple[bool, int, str]:
    """Whether it succeeded, its length, and a hash of all its observations and actions."""
    env = gymnasium.make("Meta-World/goal_observable", env_name=env_name, seed=seed, disable_env_checker=True)
    expert = ENV_POLICY_MAP[env_name]()
    observations, actions = [env.reset(seed=seed)[0].copy()], []
    while True:
        actions.append(expert.get_action(observations[-1].copy()))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        observations.append(observation.copy())
        if info["success"] or terminated or truncated:
            break
    env.close()
    numbers = np.array(observations, dtype=float).tobytes() + np.array(actions, dtype=float).tobytes()
    return bool(info["success"]), len(actions), hashlib.sha256(numbers).hexdigest()
