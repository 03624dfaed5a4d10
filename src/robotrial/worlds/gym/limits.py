"""Converting between a run's time limit, which is in seconds, and an environment's, which is in steps."""

from robotrial.config.common import LONGEST_TIME_LIMIT_S, SHORTEST_TIME_LIMIT_S
from robotrial.core.rules import steps_within as steps_within

_RATE_PRECISION = 1e-6
"""A control rate is rounded to six decimals, so 30 s at 66.666667 Hz are a little more than 2,000 steps."""


def seconds_of(steps: int, control_hz: float) -> float:
    """The value of --episode-length-s that stands for an environment's own limit of `steps`."""
    seconds = max(steps / control_hz, SHORTEST_TIME_LIMIT_S)
    return min(seconds, LONGEST_TIME_LIMIT_S)


def is_longer(seconds: float, own_steps: int, control_hz: float) -> bool:
    """Whether a time limit asks for more than the environment's `own_steps`, and not only by rounding."""
    return seconds > seconds_of(own_steps, control_hz) * (1 + _RATE_PRECISION)
