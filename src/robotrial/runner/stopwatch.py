"""Booking a run's time to its activities."""

import time
from collections import defaultdict

from robotrial.results.store import WORKERS, RunStore


class Stopwatch:
    def __init__(self) -> None:
        self._activity, self._since = "startup", time.monotonic()
        self._work: dict[str, float] = defaultdict(float)

    def add_work(self, seconds: dict[str, float]) -> None:
        """A worker's own time. Workers run side by side, so it is kept apart from the run's."""
        for activity, spent in seconds.items():
            self._work[WORKERS + activity] += spent

    def book(self, store: RunStore, next_activity: str | None = None) -> None:
        """Store the time since the last booking, so that a killed run has counted its own."""
        before, self._since = self._since, time.monotonic()
        store.spend({self._activity: self._since - before, **self._work})
        self._work.clear()
        self._activity = next_activity or self._activity
