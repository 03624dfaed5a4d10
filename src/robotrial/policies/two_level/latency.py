"""Making a high level slow in simulated time. Both of its delays take effect at the boundaries of chunks."""

from collections import deque
from typing import NamedTuple

import numpy as np

from robotrial.core.commands import Command
from robotrial.policies.two_level.options import HighLevelOptions

_JITTER_STREAM = 1
"""Mixed into a request's seed, so that the jitter is independent of the policy's own noise."""


def is_delayed(config: HighLevelOptions) -> bool:
    """Whether the options give the high level an update interval or an inference time."""
    return bool(config.hl_update_interval_ms or config.estimated_hl_inference_time_ms)


class _PendingCommand(NamedTuple):
    command: Command
    arrival_ms: float


class Latency:
    """The delays between the levels of one trial. All times are simulated, and count from the trial's start."""

    def __init__(self, config: HighLevelOptions) -> None:
        self._config = config
        self._next_call_ms = 0.0
        self._pending: deque[_PendingCommand] = deque()

    def is_due(self, now_ms: float) -> bool:
        """Whether the update interval has passed, so that the high level is to be asked again."""
        return now_ms >= self._next_call_ms

    def send(self, command: Command, now_ms: float, seed: int) -> None:
        """Start a command on its way to the low level, and begin the next interval, whose jitter `seed` decides."""
        arrival_ms = now_ms + self._config.estimated_hl_inference_time_ms
        if now_ms == 0:  # The first command has no older one to stand in for it.
            arrival_ms = 0.0
        self._pending.append(_PendingCommand(command, arrival_ms))

        self._next_call_ms = now_ms + self._config.hl_update_interval_ms
        jitter_ms = self._config.hl_update_interval_jitter_ms
        if jitter_ms > 0:
            rng = np.random.default_rng([seed, _JITTER_STREAM])
            self._next_call_ms += rng.uniform(-jitter_ms, jitter_ms)

    def receive(self, now_ms: float) -> Command | None:
        """The newest command that has arrived since the last call, if any has."""
        command = None
        while self._pending and self._pending[0].arrival_ms <= now_ms:
            command = self._pending.popleft().command
        return command
