"""Making sets of saved episodes: from a policy's rollouts, and from other sets."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robotrial.core.selection import first_of_each_object
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import is_occupied
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.workflows.run import run
from robotrial.worlds.registry import open_task
from robotrial.worlds.robosuite.episodes.layout import MANIFEST, manifest_file
from robotrial.worlds.robosuite.episodes.sampled import TARGETS
from robotrial.worlds.robosuite.episodes.source import ReplaySet
from robotrial.worlds.robosuite.task import RobosuiteTask, parse_arguments


def collect(
    config: RunConfig | None = None, /, *, objects: Sequence[str] = (), progress: bool = False, **options: Any
) -> RunResult:
    """Run a policy on sampled scenes, and keep the start of each in `result.folder / "episodes"`.

    Args:
        objects: RoboCasa objects, as donut/donut_5 or donut. Each gets `per_object` episodes.
        options: As for `robotrial.run`.
    """
    policy = {"policy": options.pop("policy")} if "policy" in options else {}  # It may be an object.
    config = (config or RunConfig()).updated(options | {"save_episodes": True})
    if config.task is None or config.replay_state_root or not isinstance(open_task(config), RobosuiteTask):
        raise InputError("collect samples the scenes of one RoboCasa or robosuite task. Name it, as in --task Lift.")
    if objects:
        arguments = parse_arguments(config.robosuite_args) | {TARGETS: list(dict.fromkeys(objects))}
        config = config.updated({"robosuite_args": json.dumps(arguments)})
    return run(config, progress=progress, **policy)


def slice_set(
    source: str | Path, output: str | Path, objects: Sequence[str], per_object: int | None = None
) -> list[int]:
    """Copy the episodes of some objects to a new set, and return their numbers.

    They keep their numbers, because the seeds that a policy is sent depend on them.

    Args:
        objects: Each is an object (donut/donut_5 or donut_5) or a category (donut). Empty: all.
        per_object: Keep only the first so many of each object.
    """
    saved, output = ReplaySet(Path(source).expanduser()), Path(output).expanduser()
    if is_occupied(output):
        raise InputError(f"{output} is not an empty folder. Choose another.")
    if per_object is not None and per_object < 1:
        raise InputError(f"--per-object is {per_object}. It must be at least 1.")
    indices = _of_objects(saved, objects) if objects else saved.indices
    if per_object is not None:
        indices = first_of_each_object(saved, indices, per_object)
    try:
        _write(saved, indices, output)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Choose another folder.") from error
    return indices


def _of_objects(saved: ReplaySet, objects: Sequence[str]) -> list[int]:
    keys = {index: saved.load(index).groups().get("object", "") for index in saved.indices}
    chosen: set[int] = set()
    for name in objects:
        matches = {index for index, key in keys.items() if name.lower() in (key.lower(), *key.lower().split("/"))}
        if not matches:
            raise unknown("object", name, sorted(set(keys.values()) - {""}))
        chosen |= matches
    return sorted(chosen)


def _write(saved: ReplaySet, indices: list[int], output: Path) -> None:
    """Whole or not at all: half a set would pass for a smaller one."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial") as scratch:
        folder = Path(scratch) / "set"
        for index in indices:
            for name, content in saved.load(index).files().items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        (folder / MANIFEST).write_bytes(manifest_file(saved.task, saved.arguments, saved.step_limit))
        folder.replace(output)
