"""Choosing whether a worker's trials ask their server in groups, or all in one request."""

from dataclasses import dataclass

_MEASURED_CYCLES = 2
"""In a cycle every trial gets one chunk. So many are timed for each choice."""
_FADING = 0.98
"""With each choice the way that is not in use is believed a little quicker, so that it is tried again in the end."""


@dataclass
class _Period:
    """The rounds since the last choice."""

    cycles: float = 0.0
    chunks: int = 0
    seconds: float = 0.0
    waited_s: float = 0.0


class Grouping:
    """Says in how many groups the trials ask.

    Groups win wherever the worker simulates for longer than it waits. If it mostly waits, the model may take nearly as
    long for a part of a batch as for all of it. Then both ways are timed, and the quicker is used.

    Args:
        max_groups: How many groups there are, if there are several.
        may_join: Whether the trials may also ask in one request. They then do in the first round.

    Attributes:
        num_groups: The number for the next round.
    """

    def __init__(self, max_groups: int, may_join: bool = True) -> None:
        self.num_groups = 1 if may_join else max_groups
        self._max_groups = max_groups
        self._period: _Period | None = None
        self._chunk_s = {self.num_groups: 0.0, max_groups: 0.0}
        """The seconds that one trial's chunk has taken, by the number of groups."""

    def count_round(self, num_played: int, num_running: int, seconds: float, waited_s: float) -> None:
        """Take note of a round that played so many of the running trials, and waited for a part of its time."""
        period = self._period
        if period is None:
            self._choose(self._max_groups)
            return

        if period.cycles >= 0:
            period.chunks += num_played
            period.seconds += seconds
            period.waited_s += waited_s
        period.cycles += num_played / num_running
        if period.cycles >= _MEASURED_CYCLES:
            self._choose(self._better_number(period))

    def _better_number(self, period: _Period) -> int:
        self._chunk_s = {number: _FADING * seconds for number, seconds in self._chunk_s.items()}
        self._chunk_s[self.num_groups] = period.seconds / period.chunks
        if period.waited_s < period.seconds / 2:
            return self._max_groups
        return min(self._chunk_s, key=self._chunk_s.__getitem__)

    def _choose(self, num_groups: int) -> None:
        self._period = _Period()
        if num_groups != self.num_groups:
            self._period.cycles = -1  # The cycle of the change is not timed.
        self.num_groups = num_groups
