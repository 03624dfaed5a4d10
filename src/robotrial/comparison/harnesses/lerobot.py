"""Reading `eval_info.json`, which `lerobot-eval` writes.

Up to lerobot 0.3 it lists one task's episodes with their seeds, under `per_episode`. Since 0.4 it has lists of outcomes
under `per_task`, without the seeds. lerobot-eval stops at an error, so the file holds none.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from robotrial.comparison.harnesses.documents import as_layout, first_notes, rate_mismatch
from robotrial.comparison.matching import LEROBOT, RESET_SEED, TASK_SEED
from robotrial.comparison.rows import make_row, whole
from robotrial.comparison.runs import Row, Run
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import SUITE, TASK

FILE_NAME = "eval_info.json"

_SEED_LABEL = "seed"
_VIDEO_FOLDER = "videos"
_NO_SEED = (
    "lerobot-eval does not record its seed. Its files are paired by task and episode, as if their --seed and "
    "--eval.batch_size were the same. The label seed=1000 states the seed."
)


class _Stated(msgspec.Struct):
    pc_success: float | None = None
    n_episodes: int | None = None


class _Episode(msgspec.Struct):
    success: Any
    sum_reward: float | None = None
    seed: int | None = None


class _Outcomes(msgspec.Struct):
    successes: list[Any]
    sum_rewards: list[float | None] = []
    video_paths: list[str] = []


class _Task(msgspec.Struct):
    task_group: str
    task_id: int
    metrics: _Outcomes


class _Info(msgspec.Struct):
    per_episode: list[_Episode] = []
    aggregated: _Stated | None = None
    video_paths: list[str] = []
    per_task: list[_Task] = []
    per_group: dict[str, _Stated] = {}
    overall: _Stated | None = None


def has_written(document: Mapping[str, Any]) -> bool:
    """Whether a JSON object has one of lerobot-eval's layouts."""
    return "per_task" in document or "per_episode" in document


def make_run(document: Mapping[str, Any], path: Path, labels: Mapping[str, str]) -> Run:
    """The run in one `eval_info.json`. The label `seed` stands for the `--seed` that the newer layout leaves out.

    Raises:
        InputError: If the file has no episodes, or does not have the layout.
    """
    info = as_layout(document, _Info, path, "lerobot-eval")
    notes = []
    rows_by_group: dict[str, list[Row]] = {}
    try:
        if info.per_task:
            first_seed = whole(labels, _SEED_LABEL)
            rows_by_group = _rows_by_group(info.per_task, path.parent, first_seed)
            rows = [row for group_rows in rows_by_group.values() for row in group_rows]
            if first_seed is None:
                notes.append(_NO_SEED)
        else:
            rows = _episode_rows(info, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not rows:
        raise InputError(f"{path} holds no trials. Check that it is the right file.")

    mismatches = list(_mismatches("success", info.overall or info.aggregated, rows))
    for group, stated in info.per_group.items():
        mismatches += _mismatches(f"success in {group}", stated, rows_by_group.get(group, []))
    name = path.parent.resolve().name if path.name == FILE_NAME else path.stem
    return replace(Run.of(name, path.parent, rows), notes=(*notes, *first_notes(mismatches)))


def _episode_rows(info: _Info, folder: Path) -> list[Row]:
    """The rows of the older layout. An episode without a seed is a scene that no other run has."""
    rows = []
    for index, episode in enumerate(info.per_episode):
        record = {
            "success": episode.success,
            "env_return": episode.sum_reward,
            "video_path": _video(info.video_paths, index),
        }
        keys = {} if episode.seed is None else {RESET_SEED: str(episode.seed)}
        rows.append(replace(make_row(record, folder, index), numbered=False, scene_keys=keys))
    return rows


def _rows_by_group(tasks: list[_Task], folder: Path, first_seed: int | None) -> dict[str, list[Row]]:
    """The rows of the newer layout. They are sorted by task, as tasks that run in parallel are listed as they end."""
    ids_by_group: dict[str, list[int]] = defaultdict(list)
    for task in tasks:
        if task.task_id in ids_by_group[task.task_group]:
            raise InputError(f"task {task.task_id} of {task.task_group} is listed twice. Remove one.")
        ids_by_group[task.task_group].append(task.task_id)

    rows_by_group: dict[str, list[Row]] = defaultdict(list)
    n_rows = 0
    for task in sorted(tasks, key=lambda task: (task.task_group, task.task_id)):
        # A plain environment is written as task 0 of a group with its name.
        in_suite = ids_by_group[task.task_group] != [0] or task.task_group.startswith("libero")
        rows = list(_task_rows(task, in_suite, folder, n_rows, first_seed))
        rows_by_group[task.task_group] += rows
        n_rows += len(rows)
    return dict(rows_by_group)


def _task_rows(task: _Task, in_suite: bool, folder: Path, first_index: int, first_seed: int | None) -> Iterator[Row]:
    name = f"{task.task_group} {task.task_id}"
    groups = {SUITE: task.task_group, TASK: name} if in_suite else {TASK: task.task_group}
    outcomes = task.metrics
    returns = outcomes.sum_rewards or [None] * len(outcomes.successes)
    if len(returns) != len(outcomes.successes):
        raise InputError(f"{name} has {len(outcomes.successes)} successes and {len(returns)} rewards. Copy it again.")

    for place, (success, env_return) in enumerate(zip(outcomes.successes, returns, strict=True)):
        keys = {LEROBOT: f"{name} {place}"}
        if first_seed is not None and in_suite:  # In LIBERO, the place chooses the start state.
            keys[TASK_SEED] = f"{name} {place} {first_seed}"
        elif first_seed is not None:
            keys[TASK_SEED] = f"{task.task_group} {first_seed + place}"
            keys[RESET_SEED] = str(first_seed + place)

        video = _video(outcomes.video_paths, place)
        record = {"success": success, "env_return": env_return, "groups": groups, "video_path": video}
        yield replace(make_row(record, folder, first_index + place), numbered=False, scene_keys=keys)


def _video(paths: list[str], place: int) -> str | None:
    """An episode's video, from the output folder. The file has it from wherever lerobot-eval was started."""
    if place >= len(paths):
        return None
    parts = PureWindowsPath(paths[place]).parts  # It takes both kinds of slash.
    starts = [position for position, part in enumerate(parts) if part == _VIDEO_FOLDER]
    if not starts:
        return None
    return "/".join(parts[starts[-1] :])


def _mismatches(what: str, stated: _Stated | None, rows: list[Row]) -> Iterator[str]:
    if stated is None:
        return
    if stated.pc_success is not None:
        yield from rate_mismatch(what, stated.pc_success / 100, rows)
    if stated.n_episodes not in (None, len(rows)):
        yield f"The file gives {what} over {stated.n_episodes} episodes, but lists {len(rows)}, which are used."
