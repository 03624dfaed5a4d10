"""Booking a run's time to its activities."""

import time
from collections import defaultdict
from collections.abc import Mapping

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
        self.divide_among({store: 1})
        if next_activity is not None:
            self._activity = next_activity

    def divide_among(self, weights: Mapping[RunStore, int]) -> None:
        """Store the time since the last booking in runs that share their workers, in proportion to their weights."""
        now = time.monotonic()
        seconds = {self._activity: now - self._booked_until, **self._worker_seconds}
        self._booked_until = now
        self._worker_seconds.clear()

        total_weight = sum(weights.values())
        for store, weight in weights.items():
            store.spend({activity: spent_s * weight / total_weight for activity, spent_s in seconds.items()})
