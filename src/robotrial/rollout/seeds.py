"""The seed that goes with each request. It depends on the trial and its step, and on nothing else."""

import numpy as np


def request_seeds(
    policy_seeds: np.ndarray, episode_indices: np.ndarray, steps: np.ndarray, stride: int | None = None
) -> np.ndarray:
    """A mix of the three in 31 bits, which every generator accepts, or with `stride` their plain sum."""
    if stride is not None:
        return policy_seeds + episode_indices * stride + steps
    mixed = np.zeros(len(steps), dtype=np.uint64)
    for part in (policy_seeds, episode_indices, steps):
        mixed = _split_mix(mixed ^ part.astype(np.uint64))
    return (mixed >> np.uint64(33)).astype(np.int64)


def _split_mix(value: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        value = (value ^ (value >> np.uint64(shift))) * np.uint64(factor)
    return value ^ (value >> np.uint64(31))
