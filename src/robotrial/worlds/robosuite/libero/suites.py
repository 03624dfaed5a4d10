"""A suite's episodes: each of its tasks from each official start state."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import read_text
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.episodes.pickles import PickledArray, load_data
from robotrial.worlds.robosuite.episodes.sampled import SampledEpisode
from robotrial.worlds.robosuite.libero import installation

STEP_LIMITS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520, "libero_90": 400}
IDLE_STEPS = 10
"""Both are those of openpi's evaluation."""
_LIMIT_MB = 16


@dataclass(frozen=True, kw_only=True)
class LiberoEpisode(SampledEpisode):
    """`task` is as in libero_spatial:3. `seed` is the number of the start state, and places the fixtures."""

    state: np.ndarray

    def groups(self) -> dict[str, Any]:
        return {"task": f"{parse_name(str(self.task))[1]}: {self.prompt}"}

    def details(self) -> dict[str, Any]:
        return {"libero_task": self.task, "start_state": self.seed}


class Suite(EpisodeSource):
    """The tasks take turns, so that any first episodes cover them evenly. A task run alone keeps its indices."""

    hashed_whole = True

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self._suite, only = parse_name(name)
        self.name, self._arguments = self._suite if only is None else f"{self._suite}:{only}", arguments
        self._names = names = installation.task_names(self._suite)
        if only is not None and only >= len(names):
            raise InputError(f"{self._suite} has no task {only}. Its tasks are numbered from 0 to {len(names) - 1}.")
        chosen = range(len(names)) if only is None else [only]
        self._states = {task: read_states(installation.states_file(self._suite, names[task])) for task in chosen}
        self.indices = sorted(start * len(names) + task for task in chosen for start in range(len(self._states[task])))

    def load(self, index: int) -> LiberoEpisode:
        start, task = divmod(index, len(self._names))
        return LiberoEpisode(
            index=index,
            prompt=language(self._names[task]),
            task=f"{self._suite}:{task}",
            arguments=self._arguments,
            seed=start,
            state=self._states[task][start],
        )

    def fingerprint(self) -> str:
        """Of the start states' numbers and the task definitions' words, however their files hold them."""
        parts = []
        for task, states in self._states.items():
            definition = read_text(installation.goal_file(self._suite, self._names[task]), _LIMIT_MB)
            parts.append([self._names[task], definition.split(), hashlib.sha256(states.tobytes()).hexdigest()])
        return digest(parts)


def parse_name(name: str) -> tuple[str, int | None]:
    """The suite, and the number of its task if one is named."""
    suite, colon, number = name.lower().partition(":")
    if (suite := suite.replace("-", "_")) not in STEP_LIMITS:
        raise unknown("LIBERO suite", suite, STEP_LIMITS)
    if colon and not (number.isdecimal() and len(number) < 10):
        raise InputError(f"--task is {name[:50]!r}. Name one task by its number, as in {suite}:3.")
    return suite, int(number) if colon else None


def language(name: str) -> str:
    """LIBERO's benchmark takes it from the task's name. The wording in the task's file is sometimes another."""
    return re.sub(r"^[A-Z_]+SCENE\d+_", "", name).replace("_", " ")


def read_states(path: Path) -> np.ndarray:
    """A row for each start state: the time, qpos and qvel."""
    try:
        states = np.array(_read_archive(path), dtype=np.float64)
        if states.ndim != 2 or not states.size or not np.isfinite(states).all():
            raise ValueError("they must be rows of finite numbers")
    except Exception as error:  # Damage surfaces as almost any error in zip, NumPy and pickle.
        raise InputError(f"Cannot read the start states in {path}: {error}. Install LIBERO again.") from error
    return states


def _read_archive(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        if sum(item.file_size for item in archive.infolist()) > _LIMIT_MB * 2**20:
            raise ValueError(f"it is over the limit of {_LIMIT_MB} MB")
        if path.suffix == ".npz":
            with archive.open("states.npy") as file:
                return np.load(file, allow_pickle=False)
        pickles = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        loaded = load_data(archive.read(pickles[0])) if pickles else None
    if not isinstance(loaded, PickledArray):
        raise ValueError("it holds no NumPy array, as torch.save would write one")
    return loaded.tolist()
