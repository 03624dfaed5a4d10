"""What servers and workers say about their policy, kept for every run that they play."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from robotrial.results.store import Header, RunStore
from robotrial.runner import resume_checks
from robotrial.runner.messages import Started

logger = logging.getLogger(__name__)


class Findings:
    """Servers and workers report once, when they start. Runs that begin later get the same into their headers.

    Attributes:
        started_workers: The workers that have built their world and loaded the policy.
        ignores_trial_ids: Whether the policy is known to act the same under any `__trial_id__`.
    """

    def __init__(self) -> None:
        self.started_workers: set[int] = set()
        self.ignores_trial_ids = False
        self._expected: dict[str, dict[str, Any]] = {}
        self._served = Started(None)
        self._started = Started(None)
        self._notes: list[str] = []

    def expect_models_of(self, header: Header) -> None:
        """Refuse other models than those with which this run's trials were played, now and from now on."""
        self._check(header)
        self._expected = resume_checks.by_level(header) | self._expected
        self._check(self._served)
        self._check(self._started)

    def add_served(self, served: Started) -> None:
        """Take the metadata of the servers. Raises `InputError` for another model than the expected one."""
        self._check(served)
        self._served = served

    def add_start(self, worker: int, started: Started, stores: Sequence[RunStore]) -> None:
        """Check and store what a worker reports when it has started."""
        self._check(started)
        for store in stores:
            resume_checks.record_worker_models(store, started)
        self._started = started
        self.started_workers.add(worker)

    def add_notes(self, notes: Iterable[str], stores: Sequence[RunStore]) -> None:
        """Print and store the notes that no other worker has sent."""
        for note in notes:
            if note in self._notes:
                continue
            self._notes.append(note)
            if note not in stores[0].header().notes:
                logger.info("%s", note)
            for store in stores:
                add_notes(store, [note])

    def record(self, store: RunStore) -> None:
        """Store all that is known so far in a run's header. Raises `InputError` if it has another model."""
        resume_checks.record_worker_models(store, self._served)
        resume_checks.record_worker_models(store, self._started)
        add_notes(store, self._notes)

    def _check(self, holder: Header | Started) -> None:
        for level, metadata in resume_checks.by_level(holder).items():
            if level in self._expected:
                resume_checks.check_same_model(self._expected[level], metadata, level)


def add_notes(store: RunStore, notes: Sequence[str]) -> None:
    """Add to a run's header those of these notes that it lacks."""
    header = store.header()
    if not set(notes) <= set(header.notes):
        for note in notes:
            header.note(note)
        store.save_header(header)
