"""Booking a run's time to its activities."""

import time

from robotrial.results.store import RunStore


class Stopwatch:
    def __init__(self) -> None:
        self._activity, self._since = "startup", time.monotonic()

    def book(self, store: RunStore, next_activity: str | None = None) -> None:
        """Store the time since the last booking, so that a killed run has counted its own."""
        before, self._since = self._since, time.monotonic()
        store.spend(self._activity, self._since - before)
        self._activity = next_activity or self._activity
