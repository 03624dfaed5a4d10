"""Choosing whether a worker's trials ask their server in groups, or all in one request."""

from dataclasses import dataclass

_SHORT_WAIT = 0.05
"""A wait of less than this share of the time is not worth the further calls to the world that groups make."""
_LONG_WAIT = 0.5
_FADING = 0.995
"""With each cycle the way that is not in use is believed a little quicker, so that it is tried again in the end."""


@dataclass
class _Period:
    """The rounds since the last choice. In a cycle, every trial gets one chunk."""

    cycles: float
    """It starts at -1 after a change, whose cycle is not timed."""
    chunks: int = 0
    seconds: float = 0.0
    waited_s: float = 0.0


class Grouping:
    """Says in how many groups the trials ask. They begin as one, and are split once that makes the worker wait.

    Groups win wherever the worker simulates for longer than it waits. If it mostly waits, the model may take nearly as
    long for a part of a batch as for all of it. Then the way that has been the quicker is used.

    Args:
        max_groups: How many groups there are, if there are several.
        may_join: If false, there always are, and so a slot never changes its group.
        calls_at_once: How many of the groups' calls may be with the server. The others wait for them.

    Attributes:
        num_groups: The number for the next round.
    """

    def __init__(self, max_groups: int, may_join: bool = True, calls_at_once: int = 1) -> None:
        self.calls_at_once = calls_at_once
        self.num_groups = 1 if may_join else max_groups
        self._max_groups = max_groups
        self._period = _Period(cycles=-1)
        self._chunk_s = {self.num_groups: 0.0, max_groups: 0.0}
        """The seconds that one trial's chunk has taken, by the number of groups."""

    def count_round(self, num_played: int, num_running: int, seconds: float, waited_s: float) -> None:
        """Take note of a round that played so many of the running trials, and waited for a part of its time."""
        period = self._period
        if period.cycles >= 0:
            period.chunks += num_played
            period.seconds += seconds
            period.waited_s += waited_s
        period.cycles += num_played / num_running
        if period.cycles < self.num_groups:  # More groups take longer to show their pace.
            return

        fading = _FADING**period.cycles
        self._chunk_s = {number: fading * chunk_s for number, chunk_s in self._chunk_s.items()}
        self._chunk_s[self.num_groups] = period.seconds / period.chunks

        chosen = self._choose(period.waited_s / period.seconds)
        self._period = _Period(cycles=0 if chosen == self.num_groups else -1)
        self.num_groups = chosen

    def _choose(self, waiting_share: float) -> int:
        if waiting_share < _SHORT_WAIT:
            return self.num_groups
        if waiting_share < _LONG_WAIT:
            return self._max_groups
        return min(self._chunk_s, key=self._chunk_s.__getitem__)
