"""The loop that a user would write from the manual: one episode at a time, with none of robotrial's code."""

import random
from dataclasses import asdict, dataclass, field

import gymnasium
import numpy as np

from support.differential.environment import ID, CrashError, RejectedError
from support.differential.policy import Mind, PolicyError, mishap

_MASK = 2**64 - 1


@dataclass
class Played:
    """What happened in one trial of the plain loop."""

    ending: str = ""
    """success, failure, invalid action or error."""
    actions: list = field(default_factory=list)
    rewards: list = field(default_factory=list)
    successes: list = field(default_factory=list)
    last_gap: float | None = None
    starts_solved: bool = False
    has_mishap: bool = False


def play_all(case):
    """Return each trial, by episode and policy seed. The global generators are left as they were."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()

    trials = {}
    for index in case.episodes:
        for seed in sorted(case.policy_seeds):
            trials[index, seed] = _play(case, index, seed)

    random.setstate(python_state)
    np.random.set_state(numpy_state)
    return trials


def _play(case, index, policy_seed):
    played = Played()
    try:
        _run_episode(case, index, policy_seed, played)
        played.ending = "success" if played.successes[-1] else "failure"
    except RejectedError:
        played.ending = "invalid action"
    except (CrashError, PolicyError):
        played.ending = "error"
    return played


def _run_episode(case, index, policy_seed, played):
    """Play one episode, and note each step in `played`, which keeps them if the episode raises."""
    reset_seed = (case.seed * 10_000_000 + index) % (2**31 - 1)
    random.seed(reset_seed)
    np.random.seed(reset_seed)
    limit = case.asked_limit or case.registered_limit
    env = gymnasium.make(ID, max_episode_steps=limit, disable_env_checker=True, **asdict(case.habits))
    observation, info = env.reset(seed=reset_seed)
    key = case.habits.success_key
    played.starts_solved = bool(info.get(key))
    mind = Mind(case.traits)
    while True:
        seed = _request_seed(case, policy_seed, index, len(played.actions))
        played.has_mishap |= mishap(case.traits, seed) is not None
        chunk = mind.decide(observation, seed)
        horizon = case.action_horizon or case.traits.horizon
        for row in chunk[:horizon]:
            observation, reward, terminated, truncated, info = env.step(_as_action(row))
            if case.habits.success_from == "evaluate":
                evaluation = env.unwrapped.evaluate()
            else:
                evaluation = info.get("final_info", info)

            played.actions.append(row.tolist())
            played.rewards.append(float(np.sum(reward)))
            played.successes.append(bool(evaluation.get(key)))
            played.last_gap = evaluation.get("gap")
            if terminated or truncated or (played.successes[-1] and case.episode_end == "goal"):
                return


def _as_action(row):
    """Turn a row of numbers into an action of the environment, or raise a `RejectedError`."""
    if not all(abs(value) < 1e38 for value in row):
        raise RejectedError
    move = row[-2:].astype(np.float32)
    if len(row) == 2:
        return move
    gear = round(row[0])
    if gear not in (1, 2, 3):
        raise RejectedError
    return {"gear": gear, "move": move}


def _request_seed(case, policy_seed, index, step):
    """Return a call's seed: the plain sum, or the top 31 bits of SplitMix64 over the three parts."""
    if case.seed_stride:
        return policy_seed + index * case.seed_stride + step
    value = 0
    for part in (policy_seed, index, step):
        value = ((value ^ part) + 0x9E3779B97F4A7C15) & _MASK
        value = ((value ^ (value >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
        value = ((value ^ (value >> 27)) * 0x94D049BB133111EB) & _MASK
        value ^= value >> 31
    return value >> 33
