"""All that one viewer serves: the pages of its folders, their videos and their steps."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from robotrial.outputs.report.page import FILE_NAME as REPORT
from robotrial.runner import machine
from robotrial.workflows.view.addresses import Addresses, Place, not_served
from robotrial.workflows.view.errors import NotFoundError, NotYetError
from robotrial.workflows.view.pages import Pages, status_of
from robotrial.workflows.view.reading import is_run
from robotrial.workflows.view.recordings import first_recording
from robotrial.workflows.view.subjects import RunSubject, Subject, subject_in
from robotrial.workflows.view.videos import Videos
from robotrial.workflows.view.workers import Workers

COMPARISON = "comparison.html"
"""The page of a run against its `--baseline`."""

_VIDEO_WORKERS = 2
"""A page plays two videos side by side."""


class Library:
    """Finds what an address stands for, and holds the workers and the temporary folder until `close`.

    Args:
        folders: The resolved folders that the user has named.
        subject: What the first page shows.

    Attributes:
        observers: The worker for steps. It has its own queue, so that a step never waits for a video.
        baseline_address: After `prepare`: that of the first page's run against its baseline, if it has one.
    """

    def __init__(self, folders: Sequence[Path], subject: Subject) -> None:
        self._subject = subject
        self._addresses = Addresses(folders)
        self.pages = Pages(self._addresses)
        self.baseline_address: str | None = None

        self._stack = ExitStack()
        temporary = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="robotrial_view_")))
        painters = Workers(min(_VIDEO_WORKERS, machine.room_for_workers()), temporary / "video_workers")
        self.videos = Videos(painters, temporary / "videos")
        self.observers = Workers(1, temporary / "step_workers")
        self._stack.callback(painters.close)
        self._stack.callback(self.observers.close)

    def prepare(self) -> None:
        """Start the workers for videos, and build the first page. Raises `InputError` if there can be none."""
        if not status_of(self._subject).is_running:  # A run keeps its cores and its GPU until a video is asked for.
            threading.Thread(target=self._warm_up, daemon=True).start()
        with suppress(NotYetError):
            self.pages.content(self._subject, REPORT)

        if isinstance(self._subject, RunSubject):
            with suppress(NotFoundError):
                self._addresses.admit(self._subject.against_baseline().folders())
                self.baseline_address = COMPARISON

    def close(self) -> None:
        """End the workers, and delete the temporary folder."""
        self._stack.close()

    def place_of(self, address: str) -> Place:
        """The place of an address. Raises `NotFoundError` for one that is not served."""
        return self._addresses.place_of(address)

    def subject_at(self, address: str) -> Subject:
        """What the page at an address is about. Raises `NotFoundError` if there is no such page."""
        if address == REPORT:
            return self._subject

        page = self.place_of(address)
        subject = subject_in(page.above(1).path)
        if page.path.name == REPORT and subject is not None:
            return subject
        if isinstance(subject, RunSubject) and not page.is_outside_run:
            return subject.against_baseline()
        raise not_served()

    def _warm_up(self) -> None:
        with suppress(Exception):  # A request for a video meets the same error, and tells the user.
            recordings = map(first_recording, filter(is_run, self._subject.folders()))
            recording = next(filter(None, recordings), None)
            if recording is not None:
                self.videos.warm_up(recording)
