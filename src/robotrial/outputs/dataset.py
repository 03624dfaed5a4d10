"""Writing a run's scored trials as a LeRobot dataset, from its store."""

import logging
import shlex
import shutil
from typing import Any

from robotrial.core.capabilities import DrawsVideos
from robotrial.core.task import Task
from robotrial.datasets import layout
from robotrial.helpers.errors import describe
from robotrial.results.store import Header, RunStore

logger = logging.getLogger(__name__)


def export_dataset(store: RunStore, task: Task) -> None:
    """Write the dataset of a run's scored trials into the run folder, if there are any. A failure is only a warning."""
    root = store.folder / layout.IN_RUN
    try:
        has_scored_trials = any(outcome.success is not None for outcome in store.outcomes())
        if has_scored_trials:
            _write(store, task)
    except Exception as error:
        shutil.rmtree(root / "meta", ignore_errors=True)  # An older dataset would not match the records.
        logger.warning("The results are saved, but %s is not; `robotrial resume` writes it. %s", root, describe(error))


def describe_run(header: Header) -> dict[str, Any]:
    """What a dataset's `meta/provenance.json` says about the run that it was recorded in."""
    return {
        "name": header.name,
        "created": header.created,
        "args": header.args,
        "protocol": header.protocol,
        "policy_metadata": header.policy_metadata,
        "high_level_metadata": header.high_level_metadata,
        "machine": header.machine,
        "source": header.provenance,
    }


def _write(store: RunStore, task: Task) -> None:
    """Write the dataset anew. A camera keeps the clips that it had, and else gets those of `--videos all`."""
    from robotrial.datasets.attaching import attach  # These need pyarrow, and a run goes on without it.
    from robotrial.datasets.writer import staging, warn_of_upgrade, write_dataset

    root = store.folder / layout.IN_RUN
    renders = store.folder / layout.RENDERS
    provenance = {"run": describe_run(store.header())}
    columns = task.columns()
    earlier_clip_folders = layout.own_provenance(root).get("videos", {})
    warn_of_upgrade(root)

    attached_cameras: list[str] = []
    with staging(root) as staged:
        write_dataset(staged, store.rollouts, columns, task.control_hz, provenance)
        if earlier_clip_folders:
            attached_cameras += attach(staged, renders, earlier_clip_folders, columns)

        preview_cameras = [camera for camera in _previewed_cameras(task) if camera not in attached_cameras]
        if preview_cameras:
            preview_folder = layout.preview_folder(task.config.video_height)
            attached_cameras += attach(staged, renders, dict.fromkeys(preview_cameras, preview_folder), columns)

    lost_cameras = set(earlier_clip_folders) - set(attached_cameras)
    if lost_cameras:
        command = shlex.join(["robotrial", "render", str(store.folder)])
        logger.warning("Some trials have no camera videos yet. To add them: %s", command)


def _previewed_cameras(task: Task) -> tuple[str, ...]:
    """The cameras whose clips `--videos all` cuts from the trials' videos."""
    if isinstance(task, DrawsVideos) and task.config.saves_clips:
        return task.drawn_cameras()
    return ()
