"""Drawing a video when it is asked for, and keeping it where its run would have put it."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from robotrial.core.capabilities import DrawsVideos
from robotrial.helpers.files import write_files
from robotrial.helpers.hashing import digest
from robotrial.helpers.video import ALL_VIEWS
from robotrial.results.videos import FOLDER
from robotrial.runner.messages import Draw, Report
from robotrial.runner.trial_videos import trial_files
from robotrial.variations.pictures import visible_settings
from robotrial.workflows.view.addresses import Place
from robotrial.workflows.view.errors import NotFoundError
from robotrial.workflows.view.recordings import Recording, load_recording
from robotrial.workflows.view.workers import Ticket, Workers

logger = logging.getLogger(__name__)

_NO_VIDEOS = "This run's task draws no videos."


class Videos:
    """The videos of one viewer.

    Args:
        workers: They draw the videos.
        spare_folder: It gets those that cannot be written to their own folder.
    """

    def __init__(self, workers: Workers, spare_folder: Path) -> None:
        self.workers = workers
        self._spare_folder = spare_folder

    def find(self, video: Place) -> Path | Recording:
        """The file of a video, or else the recording to draw it from. Raises `NotFoundError` if there is neither."""
        folder = video.above(2)
        if video.stays_inside and video.path.is_file():
            return video.path

        recording = load_recording(folder.path, video.path.stem)
        spare = self._spare_path(recording)
        return spare if spare.is_file() else recording

    def ticket(self, video: Place, recording: Recording) -> Ticket:
        """The ticket for drawing a video, whose result is its file."""
        order = replace(_order(recording), is_streamed=True)
        return Ticket(recording.key, recording.run_config(), order, partial(self._keep, video, recording))

    def warm_up(self, recording: Recording) -> None:
        """Have each worker draw a first frame, so that its simulator and its kernels are loaded when it is needed."""
        order = _order(recording)
        first_frame = replace(order, states=order.states[:1], actions=order.actions[:0])
        for number in range(self.workers.size):
            self.workers.submit(Ticket(f"warm-up {number}", recording.run_config(), first_frame, lambda report: None))

    def _keep(self, video: Place, recording: Recording, report: Report) -> Path:
        """Write what a worker has drawn, and return the video's file."""
        if ALL_VIEWS not in report.videos:
            raise NotFoundError(_NO_VIDEOS)

        record = recording.rollout.record
        files = {f"{FOLDER}/{video.path.name}": report.videos[ALL_VIEWS]}
        if not recording.is_branch:
            files = trial_files(report, recording.run_config(), record["episode_index"], record["policy_seed"])

        try:
            for name, content in files.items():
                _write_inside(video._replace(path=recording.folder / name), content)
        except OSError as error:
            logger.warning("Cannot write %s (%s). It is kept until the viewer ends.", video.path, error.strerror)
            spare = self._spare_path(recording)
            write_files(spare.parent, {spare.name: report.videos[ALL_VIEWS]})
            return spare
        return video.path

    def _spare_path(self, recording: Recording) -> Path:
        return self._spare_folder / f"{digest(recording.key)}.mp4"


def _order(recording: Recording) -> Draw:
    own = recording.run_task()
    if not isinstance(own.task, DrawsVideos):
        raise NotFoundError(_NO_VIDEOS)
    job = recording.job(visible_settings(own.config.vary, own.task))
    rollout = recording.rollout
    return Draw(job, rollout.states, rollout.actions, rollout.record)


def _write_inside(place: Place, content: bytes) -> None:
    """Write a file of a served folder. Raises `OSError` if a link leads out of that, or if it is gone."""
    if not place.stays_inside:
        raise PermissionError(0, "a link leads out of the folder")
    place.root.stat()  # A folder that was deleted is not made again.
    write_files(place.path.parent, {place.path.name: content})
