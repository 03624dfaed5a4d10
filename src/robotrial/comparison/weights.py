"""The weights of episodes in a benchmark's average."""

import math
from collections.abc import Mapping

from robotrial.results.averaging import Average, Stratum, episode_weights


def uneven_weights(average: Average, strata: Mapping[int, Stratum]) -> list[float] | None:
    """The share of the average that each episode has, in the order of `strata`. `None` if they all have the same."""
    if average == "episodes" or not strata:
        return None
    weights = list(episode_weights(average, strata).values())
    if math.isclose(min(weights), max(weights)):
        return None
    return weights
