"""The seed that goes with each request. It depends on the trial and its step, and on nothing else."""

import numpy as np

_SEED_BITS = 31
"""Every random generator accepts a seed of this size."""


def request_seeds(
    policy_seeds: np.ndarray, episode_indices: np.ndarray, steps: np.ndarray, stride: int | None = None
) -> np.ndarray:
    """The seed for each trial's request: a mix of its policy seed, its episode's index and its step.

    Args:
        policy_seeds: Each trial's policy seed.
        episode_indices: Each trial's episode.
        steps: How many steps each trial has taken.
        stride: If set, the seed is the plain sum `policy_seed + episode_index * stride + step` instead.
    """
    if stride is not None:
        return policy_seeds + episode_indices * stride + steps

    mixed = np.zeros(len(steps), dtype=np.uint64)
    for part in (policy_seeds, episode_indices, steps):
        mixed = _split_mix(mixed ^ part.astype(np.uint64))
    highest_bits = mixed >> np.uint64(64 - _SEED_BITS)
    return highest_bits.astype(np.int64)


def _split_mix(value: np.ndarray) -> np.ndarray:
    """The output function of the generator SplitMix64, with its published constants."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))
