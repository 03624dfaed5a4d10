"""Making replay sets: from a policy's rollouts, and from other replay sets."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.core.replay_sets import CollectsReplaySets, SlicesReplaySets
from robotrial.core.selection import first_of_each_object
from robotrial.core.simulator import simulators
from robotrial.helpers.errors import InputError, RobotrialError, unknown
from robotrial.helpers.files import is_occupied
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.workflows.run import run
from robotrial.worlds.registry import open_task


def collect(
    config: RunConfig | None = None, /, *, objects: Sequence[str] = (), progress: bool = False, **options: Any
) -> RunResult:
    """Run a policy on sampled scenes, and keep them as a replay set in `result.folder / "episodes"`.

    Args:
        config: The options of the run. Unset: the defaults.
        objects: The objects that the scenes are about, as donut/donut_5 or donut. Each gets `per_object` episodes.
        progress: Whether to show a progress bar.
        options: As for `robotrial.run`.

    Raises:
        InputError: If the options name no task that can save its scenes.
    """
    run_arguments = {}
    if "policy" in options:  # It may be an object, which only `run` takes.
        run_arguments["policy"] = options.pop("policy")

    if config is None:
        config = RunConfig()
    config = config.updated(options | {"save_episodes": True})

    task = _open_collecting_task(config)
    if objects:
        config = config.updated(task.options_for_objects(objects))
    return run(config, progress=progress, **run_arguments)


def slice_set(
    source: str | Path, output: str | Path, objects: Sequence[str], per_object: int | None = None
) -> list[int]:
    """Copy the episodes of some objects from a replay set to a new one.

    Args:
        source: The replay set's folder.
        output: The new set's folder, which must be empty or absent.
        objects: Each is an object (donut/donut_5 or donut_5) or a category (donut). Empty: all.
        per_object: Keep only the first so many episodes of each object.

    Returns:
        The indices of the copied episodes. They keep them, because the seeds that a policy is sent depend on them.
    """
    simulator = _slicing_simulator()
    replay_set = simulator.open_replay_set(Path(source).expanduser())
    output = Path(output).expanduser()
    if is_occupied(output):
        raise InputError(f"{output} is not an empty folder. Choose another.")
    if per_object is not None and per_object < 1:
        raise InputError(f"--per-object is {per_object}. It must be at least 1.")

    indices = list(replay_set.indices or ())
    if objects:
        indices = _episodes_of_objects(replay_set, indices, objects)
    if per_object is not None:
        indices = first_of_each_object(replay_set, indices, per_object)

    try:
        with _written_atomically(output) as folder:
            simulator.write_replay_set(replay_set, indices, folder)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Choose another folder.") from error
    return indices


def _open_collecting_task(config: RunConfig) -> CollectsReplaySets:
    samples_scenes = config.task is not None and "replay_state_root" not in config.sources
    if samples_scenes:
        task = open_task(config)
        if isinstance(task, CollectsReplaySets):
            return task
    raise InputError("collect samples the scenes of one RoboCasa or robosuite task. Name it, as in --task Lift.")


def _slicing_simulator() -> SlicesReplaySets:
    for simulator in simulators():
        if isinstance(simulator, SlicesReplaySets):
            return simulator
    raise RobotrialError("No world of this installation reads replay sets. Install robotrial again, with pip.")


def _episodes_of_objects(replay_set: EpisodeSource, indices: list[int], names: Sequence[str]) -> list[int]:
    """Those of the `indices` whose episodes are about one of the named objects or categories."""
    objects = {index: replay_set.load(index).groups().get("object", "") for index in indices}

    chosen: set[int] = set()
    for name in names:
        matches = {index for index, object_key in objects.items() if _names_object(name, object_key)}
        if not matches:
            known_objects = sorted(set(objects.values()) - {""})
            raise unknown("object", name, known_objects)
        chosen |= matches
    return sorted(chosen)


def _names_object(name: str, object_key: str) -> bool:
    """Whether `name` is a key such as donut/donut_5, or a part of it. Case does not matter."""
    object_key = object_key.lower()
    return name.lower() in (object_key, *object_key.split("/"))


@contextmanager
def _written_atomically(output: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `output` once it is complete. Half a set would pass for a smaller one."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial") as scratch:
        folder = Path(scratch) / "set"
        yield folder
        folder.replace(output)
