"""Measuring how much time a worker spends on each activity, such as physics or rendering."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Sums the time spent on nested activities. Each second counts once, for the innermost activity."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._activity: str | None = None
        self._since = 0.0

    @contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        """Count the time inside this block, or inside the decorated function, for an activity."""
        outer = self._switch(activity)
        try:
            yield
        finally:
            self._switch(outer)

    def take(self) -> dict[str, float]:
        """The seconds that each activity has taken since the last call. The sums start again at zero."""
        seconds = dict(self._seconds)
        self._seconds.clear()
        return seconds

    def _switch(self, activity: str | None) -> str | None:
        """Begin timing another activity. Returns the one that was running."""
        now = time.perf_counter()
        previous = self._activity
        if previous is not None:
            self._seconds[previous] += now - self._since
        self._activity = activity
        self._since = now
        return previous


clock = Clock()
"""The clock that all code in this process reports to."""
