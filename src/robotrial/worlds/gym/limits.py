"""Between a time limit in seconds, which a run has, and the one in steps that an environment has."""

import math

from robotrial.config.common import LONGEST_TIME_LIMIT_S, SHORTEST_TIME_LIMIT_S

_RATE_PRECISION = 1e-6
"""A control rate is rounded to six decimals, so 30 s at 66.666667 Hz are a little more than 2,000 steps."""


def steps_within(seconds: float, control_hz: float) -> int:
    """The number of steps after which the loop ends a trial."""
    return max(1, math.ceil(round(seconds * control_hz, 6)))


def seconds_of(steps: int, control_hz: float) -> float:
    """The value of --episode-length-s that stands for an environment's own limit."""
    return min(max(steps / control_hz, SHORTEST_TIME_LIMIT_S), LONGEST_TIME_LIMIT_S)


def is_longer(seconds: float, own_steps: int, control_hz: float) -> bool:
    """Whether a time limit asks for more than the environment's own, and not only by rounding."""
    return seconds > seconds_of(own_steps, control_hz) * (1 + _RATE_PRECISION)
