"""Finding the episodes in a replay set's folder: through its manifest, or by the names of their files."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.worlds.robosuite.episodes.file_names import find_episodes
from robotrial.worlds.robosuite.episodes.manifest import MANIFEST, MANIFEST_NAMES, listed_episodes, read_manifest
from robotrial.worlds.robosuite.options import Stepping


@dataclass(frozen=True)
class Layout:
    """Where a replay set's files are, and what it says about its task."""

    episodes: dict[int, dict[str, Path]]
    """For each episode's index, in ascending order: its files, by kind."""
    task: str | None
    """The task's name, if the set says it."""
    arguments: dict[str, Any]
    """The arguments for `robosuite.make` with which the set was collected."""
    step_limit: int | None = None
    """The step limit of the run that collected the set, if the set says it."""
    stepping: Stepping = "stock"
    """How the run that collected the set was stepped."""


def read_layout(root: Path) -> Layout:
    """Find the episodes of a replay set, without reading their files.

    Args:
        root: The folder of the set, of the run that collected it, or of a dataset that has it under extras/.

    Raises:
        InputError: If the folder holds no episodes, or if its manifest is damaged.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder of a replay set, or for robotrial run an HDF5 file.")
    if (root / "episodes" / MANIFEST).is_file():
        root = root / "episodes"
    entries = {path.name.lower(): path for path in root.iterdir()}
    episodes_folder = entries.get("extras", root)

    manifest: dict[str, Any] = {}
    episodes: dict[int, dict[str, Path]] = {}
    manifest_path = next((entries[name] for name in MANIFEST_NAMES if name in entries), None)
    if manifest_path is not None:
        with _explaining_errors(manifest_path):
            manifest = read_manifest(manifest_path)
            episodes = listed_episodes(manifest, root, episodes_folder)

    task = manifest.get("task") or manifest.get("env_name")
    arguments = manifest.get("robosuite_args") or {}
    step_limit = manifest.get("collected_step_limit")
    stepping = manifest.get("collected_stepping", "stock")

    last_read_path = manifest_path
    dataset_meta_path = episodes_folder / "dataset_meta.json"
    if task is None and dataset_meta_path.is_file():
        task = _read_dataset_task(dataset_meta_path)
        last_read_path = dataset_meta_path
    with _explaining_errors(last_read_path):
        _check_types(task, arguments, step_limit, stepping)

    if not episodes:
        episodes = find_episodes(episodes_folder)
    if not episodes:
        raise InputError(
            f"{root} holds no saved episodes. Each needs a model XML, a state and an ep_meta, "
            "as in episode_000000/model.xml.gz, states.npz and ep_meta.json."
        )
    return Layout(dict(sorted(episodes.items())), task, arguments, step_limit, stepping)


def _read_dataset_task(path: Path) -> Any:
    """The task that the dataset_meta.json of a RoboCasa dataset names, or `None`."""
    with _explaining_errors(path):
        dataset_meta = json.loads(read_text(path, limit_mb=16))
        return dataset_meta.get("env_args", {}).get("env_name")


def _check_types(task: Any, arguments: Any, step_limit: Any, stepping: Any) -> None:
    if not isinstance(task, str | None) or not isinstance(arguments, dict):
        raise ValueError("task must be a name, and robosuite_args an object")
    if not isinstance(step_limit, int | None) or not isinstance(arguments.get("horizon"), int | None):
        raise ValueError("collected_step_limit and the horizon in robosuite_args must be whole numbers")
    if stepping not in get_args(Stepping):
        raise ValueError("collected_stepping must be fast or stock")


@contextmanager
def _explaining_errors(path: Path | None) -> Iterator[None]:
    """Turn the errors that a malformed file causes into an `InputError` that names it."""
    try:
        yield
    except (ValueError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. Mend it, or remove it to go by the files' names.") from error
