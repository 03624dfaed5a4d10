"""A high level that is slow in simulated time. Both delays take effect at the boundaries of chunks."""

from collections import deque

import numpy as np

from robotrial.core.commands import Command
from robotrial.policies.two_level.options import HighLevelOptions


def is_delayed(config: HighLevelOptions) -> bool:
    return bool(config.hl_update_interval_ms or config.estimated_hl_inference_time_ms)


class Latency:
    """One trial's commands on their way to the low level."""

    def __init__(self, config: HighLevelOptions) -> None:
        self._config, self._next_ms = config, 0.0
        self._underway: deque[tuple[float, Command]] = deque()

    def is_due(self, now_ms: float) -> bool:
        return now_ms >= self._next_ms

    def send(self, command: Command, now_ms: float, seed: int) -> None:
        config = self._config
        # The first command has no older one to stand in for it.
        self._underway.append((now_ms + config.estimated_hl_inference_time_ms if now_ms else 0.0, command))
        self._next_ms = now_ms + config.hl_update_interval_ms
        if jitter := config.hl_update_interval_jitter_ms:
            self._next_ms += np.random.default_rng([seed, 1]).uniform(-jitter, jitter)

    def receive(self, now_ms: float) -> Command | None:
        """The newest command that has arrived since the last call."""
        command = None
        while self._underway and self._underway[0][0] <= now_ms:
            command = self._underway.popleft()[1]
        return command
