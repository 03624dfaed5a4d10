"""Booking a run's time to its activities."""

import time
from collections import defaultdict

from robotrial.results.store import WORKERS, RunStore


class Stopwatch:
    """Times a run's activities one after the other: "startup", which begins when it is made, "trials" and "videos"."""

    def __init__(self) -> None:
        self._activity = "startup"
        self._booked_until = time.monotonic()
        self._worker_seconds: dict[str, float] = defaultdict(float)

    def add_work(self, seconds: dict[str, float]) -> None:
        """Add a worker's own time, by activity. Workers run side by side, so it is kept apart from the run's."""
        for activity, spent_s in seconds.items():
            self._worker_seconds[WORKERS + activity] += spent_s

    def book(self, store: RunStore, next_activity: str | None = None) -> None:
        """Store the time since the last booking, so that a killed run has counted its own.

        Args:
            store: The run's store.
            next_activity: What the time from now on goes into. Unset: the same activity.
        """
        now = time.monotonic()
        elapsed_s = now - self._booked_until
        self._booked_until = now

        store.spend({self._activity: elapsed_s, **self._worker_seconds})
        self._worker_seconds.clear()
        if next_activity is not None:
            self._activity = next_activity
