"""Where a worker's time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Each second is booked once, to the innermost activity."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._activity: str | None = None
        self._since = 0.0

    @contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        outer = self._switch(activity)
        try:
            yield
        finally:
            self._switch(outer)

    def take(self) -> dict[str, float]:
        """The seconds since the last call."""
        seconds, self._seconds = self._seconds, defaultdict(float)
        return dict(seconds)

    def _switch(self, activity: str | None) -> str | None:
        now, before = time.perf_counter(), self._activity
        if before is not None:
            self._seconds[before] += now - self._since
        self._activity, self._since = activity, now
        return before


clock = Clock()
"""The one of this process."""
