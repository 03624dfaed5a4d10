"""Writing rollouts as a LeRobot v3.0 dataset, one file at a time."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from robotrial.core.columns import Column, Columns, Repeated, lengths_of, rows_of
from robotrial.core.features import ENVIRONMENT_STATE
from robotrial.core.prompt_code import encode_prompts
from robotrial.core.trial import Rollout
from robotrial.datasets import layout
from robotrial.datasets.files import DatasetFiles, Description, FileContent, frame_indices, num_threads
from robotrial.helpers.threads import map_in_threads

logger = logging.getLogger(__name__)

EnvironmentState = Literal["scene", "prompt"]
"""What `observation.environment_state` can hold: the world's `Columns.scene_state`, or the code of the prompt."""

_STATE_BYTES_PER_FILE = 2**22
_OVERHEAD_BYTES_PER_ROW = 64
"""Counted on top of each state, so that a world with tiny states does not get files of very many rows."""

_FOLDERS = ("meta", "data", "videos")
_TRIAL_KEYS = ("episode_index", "policy_seed", "success", "trajectory_sha256")
"""The keys of a trial's record that the episode list repeats."""


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """Give an empty folder to write a dataset into, which replaces the dataset in `root` if no exception is raised.

    Other files in `root` stay.
    """
    staged = root / layout.STAGING
    shutil.rmtree(staged, ignore_errors=True)
    try:
        staged.mkdir(parents=True)
        yield staged

        # Without meta/ a folder is no dataset, so that goes first and comes last.
        for folder in _FOLDERS:
            if (root / folder).exists():
                (root / folder).rename(staged / f"old_{folder}")
        for folder in reversed(_FOLDERS):
            if (staged / folder).exists():
                (staged / folder).rename(root / folder)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def warn_of_upgrade(root: Path) -> None:
    """Say so if `root` holds a dataset of an older format, which is about to be written again in today's."""
    version = layout.own_provenance(root).get("format_version", layout.FORMAT_VERSION)
    if version < layout.FORMAT_VERSION:
        logger.warning(
            "%s is written again in format %d. Closing rows now repeat the last action, and no state is NaN. In the "
            "blocks world, `action` is now what the world takes, and action.relative_joint_target has the old changes.",
            root,
            layout.FORMAT_VERSION,
        )


def write_dataset(
    root: Path,
    rollouts: Callable[[], Iterable[Rollout]],
    columns: Columns,
    fps: float,
    provenance: Mapping[str, Any],
    environment_state: EnvironmentState | None = None,
    lean: bool = False,
    for_training: bool = False,
) -> int:
    """Write a dataset without videos, in which each rollout is one episode.

    Args:
        root: The folder to write into.
        rollouts: Yields at least one rollout. It is called twice, so that they need not all be in memory.
        columns: The world's way of laying rollouts out in columns.
        fps: The number of rows per second.
        provenance: Where the rollouts come from, for `meta/provenance.json`.
        environment_state: What to write as `observation.environment_state`. Unset: the dataset has no such column.
        lean: Write only the columns that lerobot's policies read.
        for_training: Write infinity for NaN, which lerobot's merge turns into cells that its loader fails on.

    Returns:
        The number of rows that were written.
    """
    for rollout in rollouts():
        columns.survey(rollout)

    files = DatasetFiles(root, fps)
    build = partial(_content, columns=columns, environment_state=environment_state, lean=lean)
    batches = _batches(rollouts())
    contents = map_in_threads(build, batches, num_threads()) if columns.thread_safe else map(build, batches)
    files.write(map(_without_nan, contents) if for_training else contents)

    names = columns.names()
    if environment_state == "prompt":
        names.pop(ENVIRONMENT_STATE, None)
    provenance = {"environment_state": environment_state, "lean": lean, **provenance}
    files.finish(Description(columns.robot_type, names, columns.least_deviations(), columns.info or {}, provenance))
    return files.row_count


def _batches(rollouts: Iterable[Rollout]) -> Iterator[list[Rollout]]:
    """Group the rollouts into those of one file after another."""
    batch = []
    batch_bytes = 0
    for rollout in rollouts:
        batch.append(rollout)
        batch_bytes += rollout.states.nbytes + _OVERHEAD_BYTES_PER_ROW * len(rollout.states)
        if batch_bytes >= _STATE_BYTES_PER_FILE:
            yield batch
            batch = []
            batch_bytes = 0
    if batch:
        yield batch


def _content(
    rollouts: Sequence[Rollout], columns: Columns, environment_state: EnvironmentState | None, lean: bool
) -> FileContent:
    """What the data file of these rollouts holds."""
    lengths = lengths_of(rollouts)
    records = [rollout.record for rollout in rollouts]
    tasks = Repeated([_task_of(record) for record in records], lengths)
    trials = {f"trial/{key}": [record[key] for record in records] for key in _TRIAL_KEYS}

    environment = _environment_column(rollouts, columns, environment_state, tasks)
    if lean:
        return FileContent(columns.build_lean(rollouts) | environment, lengths, tasks, trials)
    markers = _episode_markers(records, lengths)
    return FileContent(columns.build(rollouts) | environment | markers, lengths, tasks, trials)


def _without_nan(content: FileContent) -> FileContent:
    """The same content with infinity in the place of NaN."""
    columns = dict(content.columns)
    for name, column in content.columns.items():
        values = column.values if isinstance(column, Repeated) else column
        if isinstance(values, np.ndarray) and np.isnan(values).any():
            rows = rows_of(column)
            columns[name] = np.where(np.isnan(rows), np.inf, rows)
    return content._replace(columns=columns)


def _environment_column(
    rollouts: Sequence[Rollout], columns: Columns, content: EnvironmentState | None, tasks: Repeated
) -> dict[str, Column]:
    """The column `observation.environment_state`, if the dataset has it."""
    if content == "prompt":
        return {ENVIRONMENT_STATE: Repeated(encode_prompts(list(tasks.values)), tasks.counts)}

    if content == "scene":
        scene_state = columns.scene_state(rollouts)
        if scene_state is not None:
            return {ENVIRONMENT_STATE: scene_state}
    return {}


def _episode_markers(records: Sequence[Mapping[str, Any]], lengths: np.ndarray) -> dict[str, Column]:
    """The columns that say, in the datasets of all worlds, where episodes begin and end, and how."""
    frames = frame_indices(lengths)
    is_last = frames == np.repeat(lengths - 1, lengths)
    successes = [record["success"] for record in records]
    return {
        "action.is_valid": ~is_last,
        "is_first": frames == 0,
        "is_last": is_last,
        "is_episode_successful": is_last & np.repeat(successes, lengths),
    }


def _task_of(record: Mapping[str, Any]) -> str:
    """The episode's own prompt. A transform that has rewritten it would do so again in a run on the dataset."""
    return record.get("episode_prompt", record["prompt"])
