"""Writing rollouts as a LeRobot v3.0 dataset, one file at a time."""

import json
import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from robotrial.core.columns import Column, Columns, Repeated, lengths_of
from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.core.prompt_code import encode_prompts
from robotrial.core.trial import Rollout
from robotrial.datasets import layout
from robotrial.datasets.statistics import Statistics
from robotrial.helpers.arrow import pa, pq
from robotrial.version import __version__

logger = logging.getLogger(__name__)

EnvironmentState = Literal["scene", "prompt"]
"""What `observation.environment_state` can hold: the world's `Columns.scene_state`, or the code of the prompt."""

_STATE_BYTES_PER_FILE = 2**23
_OVERHEAD_BYTES_PER_ROW = 64
"""Counted on top of each state, so that a world with tiny states does not get files of very many rows."""

_FOLDERS = ("meta", "data", "videos")
_LEAN_COLUMNS = (STATE, ENVIRONMENT_STATE, "action", "timestamp", "frame_index", "episode_index", "index", "task_index")
"""What lerobot's policies read. Its loader converts every column in every row of a chunk, so others only slow it."""
_TRIAL_KEYS = ("episode_index", "policy_seed", "success", "trajectory_sha256")
"""The keys of a trial's record that the episode list repeats."""
_NUMPY_NAMES = {"float": "float32", "double": "float64"}
"""NumPy's names for the types that Arrow calls otherwise."""

_TASK_INDEX = {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
_TASKS_METADATA = {"pandas": json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": [_TASK_INDEX]})}
"""lerobot takes the text of a task from the index of a pandas frame."""


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """Give an empty folder to write a dataset into, which replaces the dataset in `root` if no exception is raised.

    Other files in `root` stay.
    """
    staged = root / ".partial"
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

    Returns:
        The number of rows that were written.
    """
    for rollout in rollouts():
        columns.survey(rollout)

    writer = _Writer(root, columns, fps, environment_state, lean)
    for number, batch in enumerate(_batches(rollouts())):
        writer.write_batch(layout.place(number), batch)
    writer.write_metadata()

    versions = {"format_version": layout.FORMAT_VERSION, "robotrial_version": __version__}
    content = {"environment_state": environment_state, "lean": lean, layout.MEASURED_STD: writer.measured_deviations}
    layout.write_json(root / layout.PROVENANCE, {**versions, **content, **provenance})
    return writer.row_count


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


class _Writer:
    """Writes the files of one dataset, and keeps the counts and statistics that its metadata needs."""

    def __init__(
        self, root: Path, columns: Columns, fps: float, environment_state: EnvironmentState | None, lean: bool
    ) -> None:
        self._root = root
        self._columns = columns
        self._environment_state = environment_state
        self._lean = lean
        self._fps = int(fps) if fps % 1 == 0 else fps

        self.row_count = 0
        self.measured_deviations: dict[str, list[float]] = {}
        self._episode_count = 0
        self._task_indices: dict[str, int] = {}
        self._statistics: dict[str, Statistics] = defaultdict(Statistics)
        self._schema = pa.schema([])

    def write_batch(self, place: dict[str, int], rollouts: Sequence[Rollout]) -> None:
        """Write one data file, and the file that lists its episodes."""
        lengths = lengths_of(rollouts)
        columns = {
            **self._columns.build(rollouts),
            **self._environment_column(rollouts, lengths),
            **self._common_columns(rollouts, lengths),
        }
        if self._lean:
            columns = {name: column for name, column in columns.items() if name in _LEAN_COLUMNS}
        table = pa.table({name: _to_arrow(column) for name, column in columns.items()})

        self._write_table(
            layout.DATA_PATH.format(**place),
            table,
            use_dictionary=_dictionary_columns(columns),
            write_statistics=["episode_index"],
        )
        self._write_table(layout.EPISODES_PATH.format(**place), self._episode_list(place, rollouts, lengths))

        self._add_statistics(columns, table)
        self._schema = table.schema
        self.row_count += len(table)
        self._episode_count += len(rollouts)

    def write_metadata(self) -> None:
        """Write the tasks, the statistics and `meta/info.json`, after the last batch."""
        tasks = {"task_index": list(self._task_indices.values()), "task": list(self._task_indices)}
        self._write_table("meta/tasks.parquet", pa.table(tasks, metadata=_TASKS_METADATA))

        self._write_statistics()

        names = self._columns.names()
        if self._environment_state == "prompt":
            names.pop(ENVIRONMENT_STATE, None)
        features = {field.name: _describe_feature(field.type, names.get(field.name)) for field in self._schema}

        info = {
            "codebase_version": "v3.0",
            "robot_type": self._columns.robot_type,
            "total_episodes": self._episode_count,
            "total_frames": self.row_count,
            "total_tasks": len(self._task_indices),
            "chunks_size": layout.CHUNK_SIZE,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{self._episode_count}"},
            "data_path": layout.DATA_PATH,
            "video_path": layout.VIDEO_PATH,
            "features": features,
        }
        info.update(self._columns.info or {})
        layout.write_json(self._root / layout.INFO, info)

    def _write_statistics(self) -> None:
        """Write `meta/stats.json`. Where the world sets a least deviation, note the measured ones."""
        stats = {name: statistics.to_json() for name, statistics in self._statistics.items()}
        for name, least in self._columns.least_deviations().items():
            measured = stats[name]["std"]
            self.measured_deviations[name] = measured
            stats[name]["std"] = np.maximum(measured, least).tolist()
        layout.write_json(self._root / layout.STATS, stats)

    def _environment_column(self, rollouts: Sequence[Rollout], lengths: np.ndarray) -> dict[str, Column]:
        """The column `observation.environment_state`, if the dataset has it."""
        if self._environment_state == "prompt":
            codes = encode_prompts([_task_of(rollout.record) for rollout in rollouts])
            return {ENVIRONMENT_STATE: Repeated(codes, lengths)}

        if self._environment_state == "scene":
            scene_state = self._columns.scene_state(rollouts)
            if scene_state is not None:
                return {ENVIRONMENT_STATE: scene_state}
        return {}

    def _common_columns(self, rollouts: Sequence[Rollout], lengths: np.ndarray) -> dict[str, Column]:
        """The columns that the datasets of all worlds have."""
        rows = np.arange(lengths.sum())
        first_rows = lengths.cumsum() - lengths
        frame_indices = rows - np.repeat(first_rows, lengths)
        is_last = frame_indices == np.repeat(lengths - 1, lengths)

        successes = [rollout.record["success"] for rollout in rollouts]
        task_indices = [self._index_of_task(_task_of(rollout.record)) for rollout in rollouts]
        return {
            "action.is_valid": ~is_last,
            "is_first": frame_indices == 0,
            "is_last": is_last,
            "is_episode_successful": is_last & np.repeat(successes, lengths),
            "timestamp": (frame_indices / self._fps).astype(np.float32),
            "frame_index": frame_indices,
            "episode_index": Repeated(self._episode_count + np.arange(len(rollouts)), lengths),
            "index": self.row_count + rows,
            "task_index": Repeated(np.array(task_indices), lengths),
        }

    def _index_of_task(self, task: str) -> int:
        """Tasks are numbered in the order in which they first appear."""
        return self._task_indices.setdefault(task, len(self._task_indices))

    def _episode_list(self, place: dict[str, int], rollouts: Sequence[Rollout], lengths: np.ndarray) -> pa.Table:
        """One row for each episode of a data file, with where it is and which trial it records."""
        records = [rollout.record for rollout in rollouts]
        ends = self.row_count + lengths.cumsum()
        columns: dict[str, Any] = {
            "episode_index": self._episode_count + np.arange(len(records)),
            "tasks": [[_task_of(record)] for record in records],
            "length": lengths,
            "dataset_from_index": ends - lengths,
            "dataset_to_index": ends,
        }

        for folder in ("data", "meta/episodes"):
            for key, number in place.items():
                columns[f"{folder}/{key}"] = [number] * len(records)
        for key in _TRIAL_KEYS:
            columns[f"trial/{key}"] = [record[key] for record in records]
        return pa.table(columns)

    def _add_statistics(self, columns: Mapping[str, Column], table: pa.Table) -> None:
        """Take in the numeric columns. The closing rows count too, because a trainer normalises them like any other."""
        for name, column in columns.items():
            if not pa.types.is_string(table[name].type):
                self._statistics[name].add(column)

    def _write_table(self, name: str, table: pa.Table, **options: Any) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path, **options)


def _dictionary_columns(columns: Mapping[str, Column]) -> list[str]:
    """The columns that Parquet should encode with a dictionary, by the paths of their values.

    A dictionary shrinks a repeated column to nothing, and only costs time for the others.
    """
    repeated = [name for name, column in columns.items() if isinstance(column, Repeated)]
    within_lists = [f"{name}.list.element" for name in repeated]
    return repeated + within_lists


def _to_arrow(column: Column) -> pa.Array:
    """An Arrow array with one cell per row. A row of several values becomes a list."""
    if isinstance(column, Repeated):
        if isinstance(column.values, list):
            texts = pa.array(column.values, pa.string())
            text_of_row = np.repeat(np.arange(len(column.counts)), column.counts)
            return texts.take(text_of_row)
        column = np.repeat(column.values, column.counts, axis=0)

    values = pa.array(column.ravel())
    if len(values) == len(column):
        return values
    return pa.FixedSizeListArray.from_arrays(values, column.shape[1])


def _describe_feature(cell_type: pa.DataType, names: list[str] | None) -> dict[str, Any]:
    """A column's entry under `features` in `meta/info.json`."""
    if pa.types.is_fixed_size_list(cell_type):
        width = cell_type.list_size
        type_name = str(cell_type.value_type)
    else:
        width = 1
        type_name = str(cell_type)
    return {"dtype": _NUMPY_NAMES.get(type_name, type_name), "shape": [width], "names": names}


def _task_of(record: Mapping[str, Any]) -> str:
    """The episode's own prompt. A transform that has rewritten it would do so again in a run on the dataset."""
    return record.get("episode_prompt", record["prompt"])
