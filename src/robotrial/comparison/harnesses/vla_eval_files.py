"""Reading the files of vla-eval, and finding the one result of each benchmark in an output folder.

Up to 0.2, vla-eval writes a JSON file for each benchmark or shard, and `vla-eval merge` one for all shards. Since 0.3
it records into SQLite, and exports a JSON file for each benchmark from there.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from robotrial.comparison.harnesses.documents import as_layout, read_document
from robotrial.comparison.records import MAX_TRIALS, parse_json
from robotrial.comparison.words import listed
from robotrial.helpers.errors import InputError
from robotrial.helpers.lfs import refuse_pointer

RECORDING_SUFFIX = ".sqlite"

_NAMED_FILES = 4


class Episode(msgspec.Struct):
    """One episode. Up to 0.0.3 its id is `<task>_ep<number>`, and its success is not under `metrics`."""

    episode_id: int | str
    success: Any = None
    metrics: dict[str, Any] | None = None
    failure_reason: str | None = None
    episode_idx: int | None = None
    """The number from which the benchmark made the scene. Only recordings have it, and the keys below."""
    task_idx: int | None = None
    """The task's place in the benchmark, which tells tasks of one name apart."""
    task_id: Any = None

    @property
    def outcome(self) -> Any:
        """The episode's success, as the file has it."""
        return (self.metrics or {}).get("success", self.success)


class Task(msgspec.Struct):
    """The episodes of one task name, and the rate that the file states for them."""

    task: str
    episodes: list[Episode]
    mean_success: float | None = None
    success_rate: float | None = None


class Config(msgspec.Struct):
    """The benchmark's entry in vla-eval's configuration."""

    benchmark: str | None = None
    episodes_per_task: Annotated[int, msgspec.Meta(le=MAX_TRIALS)] | None = None
    max_steps: int | None = None
    params: dict[str, Any] | None = None


class Shard(msgspec.Struct):
    """Which part of a benchmark a file holds."""

    id: int
    total: int


class Result(msgspec.Struct):
    """The result of one benchmark, or of one shard of it."""

    benchmark: str
    tasks: list[Task]
    config: Config = msgspec.field(default_factory=Config)
    mode: str | None = None
    seed: Any = None
    server_info: dict[str, Any] | None = None
    mean_success: float | None = None
    overall_success_rate: float | None = None
    partial: bool = False
    shard: Shard | None = None
    eval_id: str | None = None

    @property
    def params(self) -> dict[str, Any]:
        """The benchmark's arguments: those that the model's server asked for, and over them the user's."""
        asked = (self.server_info or {}).get("observation_params")
        params = dict(asked) if isinstance(asked, dict) else {}
        if self.seed is not None:
            params["seed"] = self.seed
        return params | (self.config.params or {})


_Found = list[tuple[Path, Result]]
"""Results, each after the file that holds it."""


def has_written(document: Mapping[str, Any]) -> bool:
    """Whether a JSON object has one of vla-eval's layouts."""
    return "benchmark" in document and isinstance(document.get("tasks"), list)


def result_of(document: Mapping[str, Any], path: Path) -> Result:
    """The result in a JSON file. One shard of several is partial."""
    result = as_layout(document, Result, path, "vla-eval")
    if result.shard is not None and result.shard.total > 1:
        return replace(result, partial=True)
    return result


def read_recording(path: Path) -> list[Result]:
    """The result of each benchmark in a `recording-<id>.sqlite`, with the episodes that its export would list."""
    refuse_pointer(path)
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            benchmarks = database.execute("SELECT eval_id, metadata FROM eval_metadata").fetchall()
            documents = [_recorded_document(database, path, *benchmark) for benchmark in benchmarks]
    except sqlite3.Error as error:
        raise InputError(
            f"{path} cannot be read as a recording of vla-eval ({error}). Name a run's folder, or a file of results."
        ) from error
    return [_with_gaps_marked(as_layout(document, Result, path, "vla-eval")) for document in documents]


def read_folder(folder: Path) -> list[Result]:
    """The result of each benchmark in an output folder. Empty if vla-eval has written nothing there.

    Raises:
        InputError: If a benchmark has several results that differ, as after two runs into one folder.
    """
    found: _Found = []
    for path in sorted(folder.glob(f"recording-*{RECORDING_SUFFIX}")):
        found += [(path, result) for result in read_recording(path)]
    recorded_ids = {result.eval_id for _, result in found}

    shards_by_run: dict[tuple[str, int], _Found] = defaultdict(list)
    for path in sorted(folder.glob("*.json")):
        document = read_document(path)
        if not has_written(document):
            continue
        result = as_layout(document, Result, path, "vla-eval")
        if result.eval_id in recorded_ids:
            continue  # It is an export, which the recording may have outgrown.
        if result.shard is None:
            found.append((path, result))
        else:
            shards_by_run[result.benchmark, result.shard.total].append((path, result))
    found += [_merged(shards, total) for (_, total), shards in shards_by_run.items()]

    by_benchmark: dict[str, _Found] = defaultdict(list)
    for path, result in found:
        by_benchmark[result.benchmark].append((path, result))
    return [_only_result(by_benchmark[name], folder) for name in sorted(by_benchmark)]


def _recorded_document(database: sqlite3.Connection, path: Path, eval_id: str, metadata: str) -> dict[str, Any]:
    """One benchmark of a recording, in the layout of its export. An episode that was run again has its last result."""
    latest = {}
    query = "SELECT rowid, * FROM episode_results WHERE eval_id = ? ORDER BY rowid"
    for row in database.execute(query, [eval_id]):
        episode = {
            **_json_object(row["context"], path),
            "episode_id": row["episode_id"],
            "metrics": _json_object(row["metrics"], path),
            "failure_reason": row["failure_reason"],
        }
        # Early recordings do not number their tasks, so two rows of one name may be two tasks.
        task = str(episode.get("task_idx", f"row {row['rowid']}"))
        latest[str(row["task_name"]), row["episode_id"], task] = episode

    episodes_by_task = defaultdict(list)
    for (task_name, _, _), episode in latest.items():
        episodes_by_task[task_name].append(episode)
    tasks = [{"task": name, "episodes": episodes} for name, episodes in episodes_by_task.items()]
    is_partial = _has_work_left(database, eval_id)
    return {**_json_object(metadata, path), "eval_id": eval_id, "tasks": tasks, "partial": is_partial}


def _json_object(text: Any, path: Path) -> dict[str, Any]:
    return as_layout(parse_json(str(text or "{}"), str(path)), dict[str, Any], path, "vla-eval")


def _has_work_left(database: sqlite3.Connection, eval_id: str) -> bool:
    """Whether the recording's queue, or else its list of shards, is unfinished. Early recordings have neither."""
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if "work_queue" in tables:
        query = "SELECT COUNT(*), TOTAL(done) FROM work_queue WHERE eval_id = ?"
        n_items, n_done = database.execute(query, [eval_id]).fetchone()
        if n_items:
            return bool(n_done < n_items)
    if "eval_shards" in tables:
        query = "SELECT TOTAL(complete) < MAX(num_shards) FROM eval_shards WHERE eval_id = ?"
        return bool(database.execute(query, [eval_id]).fetchone()[0])
    return False


def _with_gaps_marked(result: Result) -> Result:
    """A recording is also partial if a task has fewer episodes than it should."""
    expected = result.config.episodes_per_task or 0
    has_gaps = any(len(task.episodes) < expected for task in result.tasks)
    return replace(result, partial=result.partial or has_gaps)


def _merged(shards: _Found, total: int) -> tuple[Path, Result]:
    """The shards of one benchmark as one result. Each keeps its tasks apart, with the rates that it states."""
    first_path, first = shards[0]
    paths_by_id: dict[int, Path] = {}
    for path, result in shards:
        assert result.shard is not None
        twin = paths_by_id.setdefault(result.shard.id, path)
        if twin != path:
            raise InputError(f"{twin} and {path.name} are the same shard. Move one out of the folder.")
        if (result.params, result.config.max_steps) != (first.params, first.config.max_steps):
            raise InputError(f"{first_path} and {path.name} are shards of different runs. Give each run a folder.")

    tasks = [task for _, result in shards for task in result.tasks]
    is_partial = len(shards) < total or any(result.partial for _, result in shards)
    return first_path, replace(first, tasks=tasks, partial=is_partial, mean_success=None, overall_success_rate=None)


def _only_result(found: _Found, folder: Path) -> Result:
    """The one result of a benchmark. Several files may hold it, as a merged file and its shards do."""
    _, first = found[0]
    if all(_outcomes(result) == _outcomes(first) and result.params == first.params for _, result in found):
        return first
    names = [path.name for path, _ in found[:_NAMED_FILES]]
    raise InputError(
        f"{folder} holds {len(found)} different results of {first.benchmark}, as in {listed(names)}. "
        "Name the file to use, or give each run a folder."
    )


def _outcomes(result: Result) -> Counter[tuple[str, str, str]]:
    return Counter(
        (task.task, str(episode.episode_id), str(episode.outcome)) for task in result.tasks for episode in task.episodes
    )
