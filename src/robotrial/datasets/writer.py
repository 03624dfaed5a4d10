"""Writing rollouts as a LeRobot v3.0 dataset, one file at a time."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Columns, Repeated, lengths_of
from robotrial.core.trial import Rollout
from robotrial.datasets import layout
from robotrial.datasets.statistics import Statistics
from robotrial.helpers.arrow import pa, pq
from robotrial.version import __version__

_STATE_BYTES_PER_FILE = 2**23
_PARTS = ("meta", "data", "videos")
_TASK_INDEX = {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
_TASKS_METADATA = {"pandas": json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": [_TASK_INDEX]})}
"""lerobot takes the text of a task from the index of a pandas frame."""


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A folder whose dataset takes the place of that in `root` once it is complete. Other files there stay."""
    staged = root / ".partial"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        staged.mkdir(parents=True)
        yield staged
        # Without meta/ a folder is no dataset, so that goes first and comes last.
        for part in _PARTS:
            if (root / part).exists():
                (root / part).rename(staged / f"old_{part}")
        for part in reversed(_PARTS):
            if (staged / part).exists():
                (staged / part).rename(root / part)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def write_dataset(
    root: Path, rollouts: Callable[[], Iterable[Rollout]], columns: Columns, fps: float, provenance: Mapping[str, Any]
) -> int:
    """Returns the number of frames. `rollouts` is called twice, and must yield at least one."""
    for rollout in rollouts():
        columns.survey(rollout)
    writer = _Writer(root, columns, fps)
    for number, batch in enumerate(_batches(rollouts())):
        writer.add(layout.place(number), batch)
    writer.finish()
    versions = {"format_version": layout.FORMAT_VERSION, "robotrial_version": __version__}
    layout.write_json(root / layout.PROVENANCE, {**versions, **provenance})
    return writer.frames


def _batches(rollouts: Iterable[Rollout]) -> Iterator[list[Rollout]]:
    batch, size = [], 0
    for rollout in rollouts:
        batch.append(rollout)
        size += rollout.states.nbytes + 64 * len(rollout.states)
        if size >= _STATE_BYTES_PER_FILE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Writer:
    def __init__(self, root: Path, columns: Columns, fps: float) -> None:
        self._root, self._columns, self._fps = root, columns, fps if fps % 1 else int(fps)
        self.frames = self._episodes = 0
        self._tasks: dict[str, int] = {}
        self._statistics: dict[str, Statistics] = defaultdict(Statistics)
        self._schema = pa.schema([])

    def add(self, place: dict[str, int], rollouts: Sequence[Rollout]) -> None:
        lengths = lengths_of(rollouts)
        columns = self._columns.build(rollouts) | self._common_columns(rollouts, lengths)
        table = pa.table({name: _to_arrow(column) for name, column in columns.items()})
        # A dictionary shrinks a repeated column to nothing, and only costs time for the others.
        repeated = [name for name, column in columns.items() if isinstance(column, Repeated)]
        leaves = [*repeated, *(f"{name}.list.element" for name in repeated)]
        self._write(layout.DATA_PATH.format(**place), table, use_dictionary=leaves, write_statistics=["episode_index"])
        self._write(layout.EPISODES_PATH.format(**place), self._list_episodes(place, rollouts, lengths))
        valid = np.asarray(columns["action.is_valid"])
        for name, column in columns.items():
            if not pa.types.is_string(table[name].type):
                has_closing_rows = name.split(".")[0] == "action" and isinstance(column, np.ndarray)
                self._statistics[name].add(np.asarray(column)[valid] if has_closing_rows else column)
        self._schema = table.schema
        self.frames, self._episodes = self.frames + len(table), self._episodes + len(rollouts)

    def finish(self) -> None:
        tasks = {"task_index": list(self._tasks.values()), "task": list(self._tasks)}
        self._write("meta/tasks.parquet", pa.table(tasks, metadata=_TASKS_METADATA))
        layout.write_json(self._root / layout.STATS, {name: one.to_json() for name, one in self._statistics.items()})
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._columns.robot_type,
            "total_episodes": self._episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": layout.CHUNK_SIZE,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{self._episodes}"},
            "data_path": layout.DATA_PATH,
            "video_path": layout.VIDEO_PATH,
            "features": {field.name: _feature(field.type) for field in self._schema},
        }
        layout.write_json(self._root / layout.INFO, info | (self._columns.info or {}))

    def _common_columns(self, rollouts: Sequence[Rollout], lengths: np.ndarray) -> dict[str, Column]:
        rows = np.arange(lengths.sum())
        frames = rows - np.repeat(lengths.cumsum() - lengths, lengths)
        last = frames == np.repeat(lengths - 1, lengths)
        tasks = [self._tasks.setdefault(_task_of(rollout.record), len(self._tasks)) for rollout in rollouts]
        return {
            "action.is_valid": ~last,
            "is_first": frames == 0,
            "is_last": last,
            "is_episode_successful": last & np.repeat([rollout.record["success"] for rollout in rollouts], lengths),
            "timestamp": (frames / self._fps).astype(np.float32),
            "frame_index": frames,
            "episode_index": Repeated(self._episodes + np.arange(len(rollouts)), lengths),
            "index": self.frames + rows,
            "task_index": Repeated(np.array(tasks), lengths),
        }

    def _list_episodes(self, place: dict[str, int], rollouts: Sequence[Rollout], lengths: np.ndarray) -> pa.Table:
        records, ends = [rollout.record for rollout in rollouts], self.frames + lengths.cumsum()
        keys = ("episode_index", "policy_seed", "success", "trajectory_sha256")
        return pa.table(
            {
                "episode_index": self._episodes + np.arange(len(records)),
                "tasks": [[_task_of(record)] for record in records],
                "length": lengths,
                "dataset_from_index": ends - lengths,
                "dataset_to_index": ends,
                **{f"{of}/{key}": [place[key]] * len(records) for of in ("data", "meta/episodes") for key in place},
                **{f"trial/{key}": [record[key] for record in records] for key in keys},
            }
        )

    def _write(self, name: str, table: pa.Table, **options: Any) -> None:
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, self._root / name, **options)


def _to_arrow(column: Column) -> pa.Array:
    if isinstance(column, Repeated):
        if isinstance(column.values, list):
            return pa.array(column.values, pa.string()).take(np.repeat(np.arange(len(column.counts)), column.counts))
        column = np.repeat(column.values, column.counts, axis=0)
    values = pa.array(column.ravel())
    return values if len(values) == len(column) else pa.FixedSizeListArray.from_arrays(values, column.shape[1])


def _feature(kind: pa.DataType) -> dict[str, Any]:
    width, item = (kind.list_size, kind.value_type) if pa.types.is_fixed_size_list(kind) else (1, kind)
    return {
        "dtype": {"float": "float32", "double": "float64"}.get(str(item), str(item)),
        "shape": [width],
        "names": None,
    }


def _task_of(record: Mapping[str, Any]) -> str:
    """The episode's own prompt. A transform that has rewritten it would do so again in a run on the dataset."""
    return record.get("episode_prompt", record["prompt"])
