"""One episode of a Meta-World expert, without robotrial."""

import hashlib
from typing import NamedTuple

import gymnasium
import numpy as np
from metaworld.policies import ENV_POLICY_MAP


class Outcome(NamedTuple):
    """What is compared of a trial. In a trial that ended as an error, a field may be `None`."""

    success: bool
    steps: int
    trajectory_sha256: str
    """A hash of all observations and actions."""


def play(env_name: str, seed: int) -> Outcome:
    """Play the episode of this seed until it succeeds or ends."""
    env = gymnasium.make("Meta-World/goal_observable", env_name=env_name, seed=seed, disable_env_checker=True)
    expert = ENV_POLICY_MAP[env_name]()

    observation, _ = env.reset(seed=seed)
    observations = [observation.copy()]
    actions = []
    while True:
        action = expert.get_action(observation.copy())
        observation, _, terminated, truncated, info = env.step(action)
        actions.append(action)
        observations.append(observation.copy())
        if info["success"] or terminated or truncated:
            break
    env.close()

    trajectory = np.array(observations, dtype=float).tobytes() + np.array(actions, dtype=float).tobytes()
    return Outcome(bool(info["success"]), len(actions), hashlib.sha256(trajectory).hexdigest())
