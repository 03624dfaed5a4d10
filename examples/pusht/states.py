"""The states of PushT that the network is trained on: those that are met in play, and their near neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gym_pusht.envs import PushTEnv

from examples.pusht import expert

_FIRST_SEED = 2**31
"""No run has a reset seed from here up, so every scene of a run is new to the network."""
_EPISODE_STEPS = 180
_SHIFT_RANGE = (0.3, 6.0)
"""The least and the largest standard deviation of a shift, in pixels."""
_PIXELS_PER_RADIAN = 60
_DEEPEST_OVERLAP = 1.0


@dataclass(frozen=True)
class States:
    """Observations of PushT, one in each row."""

    agent_pos: np.ndarray
    """(rows, 2)"""
    keypoints: np.ndarray
    """(rows, 16)"""

    def joined(self, other: "States") -> "States":
        """These rows, and then those of `other`."""
        return States(np.vstack([self.agent_pos, other.agent_pos]), np.vstack([self.keypoints, other.keypoints]))


def play(policy: Callable[[States], np.ndarray], num_episodes: int, rng: np.random.Generator) -> States:
    """The states in which a policy is asked, in new episodes. It answers with (rows, steps, 2) actions."""
    observations = {}
    for _ in range(num_episodes):
        env = PushTEnv(obs_type="environment_state_agent_pos")
        observations[env], _ = env.reset(seed=int(rng.integers(_FIRST_SEED, 2 * _FIRST_SEED)))

    visited = []
    for _ in range(_EPISODE_STEPS // expert.HELD_STEPS):
        if not observations:
            break
        visited.extend(observations.values())
        chunks = policy(_as_states(list(observations.values())))
        for env, chunk in zip(list(observations), chunks, strict=True):
            for action in chunk:
                observations[env], _, is_solved, _, _ = env.step(action)
            if is_solved:
                del observations[env]
    print(f"{num_episodes - len(observations)} of {num_episodes} solved within {_EPISODE_STEPS} steps")
    return _as_states(visited)


def shifted_sample(states: States, size: int, rng: np.random.Generator) -> States:
    """Random rows with the pusher and the T shifted at random. A row stays as it was if the two would overlap."""
    rows = rng.integers(len(states.agent_pos), size=size)
    agent_pos = states.agent_pos[rows]
    keypoints = states.keypoints[rows]

    deviations = np.exp(rng.uniform(*np.log(_SHIFT_RANGE), size=(size, 1)))
    shifts = expert.as_points(rng.normal(size=(size, 6)) * deviations)
    centre, turn = expert.pose_of(keypoints)
    centre = centre + shifts[:, 0]
    turn = turn * np.exp(1j * shifts[:, 1].real / _PIXELS_PER_RADIAN)
    pusher = expert.as_points(agent_pos)[:, 0] + shifts[:, 0] + shifts[:, 2]

    is_possible = expert.clearance((pusher - centre) / turn) > -_DEEPEST_OVERLAP
    agent_pos[is_possible] = expert.as_coordinates(pusher[:, None])[is_possible]
    keypoints[is_possible] = expert.keypoints_of(centre, turn)[is_possible]
    return States(agent_pos, keypoints)


def _as_states(observations: list[dict[str, np.ndarray]]) -> States:
    agent_pos = np.stack([observation["agent_pos"] for observation in observations])
    keypoints = np.stack([observation["environment_state"] for observation in observations])
    return States(agent_pos, keypoints)
