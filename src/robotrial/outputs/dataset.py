"""A run's dataset, derived from its store."""

import logging
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from robotrial.core.task import Task
from robotrial.datasets import layout
from robotrial.helpers.errors import describe
from robotrial.results.store import Header, RunStore
from robotrial.runner.config import RunConfig

logger = logging.getLogger(__name__)


def export_dataset(store: RunStore, task: Task) -> None:
    """It has every scored trial. Its failure is only a warning."""
    root = store.folder / layout.IN_RUN
    try:
        if any(outcome.success is not None for outcome in store.outcomes()):
            _export(store, task)
    except Exception as error:
        shutil.rmtree(root / "meta", ignore_errors=True)  # An older one would not match the records.
        logger.warning("The results are saved, but %s is not; `robotrial resume` writes it. %s", root, describe(error))


def describe_run(header: Header) -> dict[str, Any]:
    """For `meta/provenance.json`."""
    keys = ("name", "created", "args", "protocol", "policy_metadata", "high_level_metadata", "machine")
    return {key: getattr(header, key) for key in keys} | {"source": header.provenance}


def _export(store: RunStore, task: Task) -> None:
    from robotrial.datasets.attaching import attach  # These need pyarrow, and a run goes on without it.
    from robotrial.datasets.writer import staging, write_dataset

    root, header, columns = store.folder / layout.IN_RUN, store.header(), task.columns()
    renders, before = store.folder / layout.RENDERS, layout.own_provenance(root).get("videos", {})
    with staging(root) as staged:
        write_dataset(staged, store.rollouts, columns, task.control_hz, {"run": describe_run(header)})
        added = attach(staged, renders, before, columns) if before else []
        previews = {camera: look for camera, look in _previews(task, task.config).items() if camera not in added}
        added += attach(staged, renders, previews, columns) if previews else []
    if set(before) - set(added):
        command = shlex.join(["robotrial", "render", str(store.folder)])
        logger.warning("Some trials have no camera videos yet. To add them: %s", command)


def _previews(task: Task, config: RunConfig) -> Mapping[str, str]:
    return dict.fromkeys(task.drawn_cameras(), layout.preview_look(config.video_height)) if config.saves_clips else {}
