"""Having a pool of workers draw videos from recorded states. Every command that draws does so through `Drawing`."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from robotrial.helpers.errors import RobotrialError
from robotrial.helpers.files import replacing
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Died, Draw, DrawCameras, Message, Notes, Report
from robotrial.runner.pool import Pool
from robotrial.runner.progress import ProgressBar
from robotrial.runner.queue import TRIES
from robotrial.runner.watchdog import Watchdog

logger = logging.getLogger(__name__)


class VideoRequest(Protocol):
    """The videos that are wanted of one trial. A request is hashable."""

    def load_order(self) -> Draw | DrawCameras:
        """Load what a worker needs to draw the videos. It is called when a worker is free."""

    def files(self, report: Report) -> dict[Path, bytes]:
        """The videos of the worker's report by their paths, in the order in which they are to be written."""


class DrawingError(Exception):
    """A worker failed to draw. The caller of `Drawing.run` decides what that costs.

    Attributes:
        reason: What the worker said or died of, or the error that it raised.
    """

    def __init__(self, reason: str | RobotrialError) -> None:
        super().__init__(str(reason))
        self.reason = reason


class Drawing:
    """Hands requests to the workers, one at a time to each, and writes the videos that come back."""

    def __init__(self, pool: Pool, config: RunConfig, bar: ProgressBar, tries: int = TRIES) -> None:
        """Prepare to draw with a pool whose workers may or may not run yet.

        Args:
            pool: The workers.
            config: Its options say when a worker counts as hung.
            bar: Shows how many trials have been drawn.
            tries: How often a worker may be killed over one request, or while it starts, until the drawing fails.
        """
        self._pool = pool
        self._config = config
        self._bar = bar
        self._tries = tries
        self._waiting: list[VideoRequest] = []  # The next one is the last.
        self._in_progress: dict[int, VideoRequest] = {}
        self._kills_by_request: Counter[VideoRequest] = Counter()
        self._kills_by_idle_worker: Counter[int] = Counter()

    def run(self, requests: Sequence[VideoRequest], already_drawn: int = 0) -> None:
        """Draw and write the videos of all requests, starting them in their order.

        Args:
            requests: One for each trial.
            already_drawn: How many further trials the progress bar shows as done.

        Raises:
            DrawingError: At the first failure. The videos that were written until then stay.
        """
        self._waiting = list(reversed(requests))
        self._bar.begin("Videos", already_drawn, already_drawn + len(requests))
        self._pool.fill()

        watchdog = Watchdog(self._pool, self._config)
        while self._waiting or self._in_progress:
            self._hand_out()
            for worker, message in watchdog.receive():
                self._handle(worker, message)

    def _hand_out(self) -> None:
        for worker in sorted(self._pool.waiting):
            if not self._waiting:
                return
            request = self._waiting.pop()
            self._in_progress[worker] = request
            self._pool.send(worker, request.load_order())

    def _handle(self, worker: int, message: Message) -> None:
        match message:
            case Report(failure=None):
                self._on_report(worker, message)
            case Report(failure=str(failure)):
                raise DrawingError(failure)
            case Died():
                self._on_death(worker, message)
            case Notes():  # They are about trials, which a video cannot change.
                pass
            case RobotrialError():
                raise DrawingError(message)
            case _:
                raise DrawingError(str(message))

    def _on_report(self, worker: int, report: Report) -> None:
        request = self._in_progress.pop(worker, None)
        if request is None:  # The worker has just started.
            return
        for path, video in request.files(report).items():
            with replacing(path, binary=True) as file:
                file.write(video)
        self._bar.advance(1)

    def _on_death(self, worker: int, death: Died) -> None:
        """Replace a worker that was killed. One that ended by itself would only do so again."""
        if not death.killed:
            raise DrawingError(death.reason)

        request = self._in_progress.pop(worker, None)
        if request is None:
            self._kills_by_idle_worker[worker] += 1
            kills = self._kills_by_idle_worker[worker]
        else:
            self._kills_by_request[request] += 1
            kills = self._kills_by_request[request]
            self._waiting.append(request)

        if kills >= self._tries:
            raise DrawingError(death.reason)
        logger.warning("Starting a worker for the videos again: %s", death.reason)
        self._pool.fill()
