"""The episodes of a LIBERO suite: each of its tasks from each official start state."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.config.common import MAX_SEED
from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.files import read_text
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.episodes.pickles import PickledArray, load_data
from robotrial.worlds.robosuite.episodes.sampled import SampledEpisode
from robotrial.worlds.robosuite.libero import installation
from robotrial.worlds.robosuite.libero.goal import read_conjuncts
from robotrial.worlds.robosuite.options import LiberoLoop

STEP_LIMITS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520, "libero_90": 400}
"""The most steps of a trial in each suite, as in openpi's evaluation."""
IDLE_STEPS = 10
"""How many steps the objects get to settle before the policy acts, as in openpi's evaluation."""
_OTHER_NAMES = {"libero_long": "libero_10"}
"""The names that papers give to suites, and LIBERO's own for them."""
_FILE_LIMIT_MB = 16
_MAX_TASK_DIGITS = 9


class OfLiberoTask:
    """What an episode has by its LIBERO task, wherever its start comes from. `task` is as in libero_spatial:3."""

    task: str | None
    prompt: str

    @property
    def conjuncts(self) -> tuple[str, ...]:
        """The parts of the task's BDDL goal."""
        return task_conjuncts(str(self.task))

    def groups(self) -> dict[str, Any]:
        """The task's number and instruction, by which the results are broken down."""
        _, number = parse_name(str(self.task))
        return {"task": f"{number}: {self.prompt}"}


@dataclass(frozen=True, kw_only=True)
class LiberoEpisode(OfLiberoTask, SampledEpisode):
    """One LIBERO task from one of its official start states.

    `seed` is the number of the start state, and also places the fixtures.
    """

    state: np.ndarray
    """The start state: the time, qpos and qvel."""

    def details(self) -> dict[str, Any]:
        """The task and the number of the start state, for the trial's record."""
        return {"libero_task": self.task, "start_state": self.seed}


@dataclass(frozen=True, kw_only=True)
class LoopEpisode(LiberoEpisode):
    """A LIBERO episode as a harness plays it, in an environment that it has reset for each earlier start state."""

    reset_seeds: tuple[int | None, ...]
    """The seed that is set before each reset, or `None`. The last reset is this episode's, and places its fixtures."""


@dataclass(frozen=True)
class Loop:
    """How a harness seeds and resets the one environment that it keeps for a task."""

    name: LiberoLoop
    seed: int

    def reset_seeds(self, start: int) -> tuple[int | None, ...]:
        """The seed that is set before each reset, or `None`, up to the reset for the start state of this number."""
        if self.name == "openpi":
            return (self.seed, *[None] * start)
        episode_seeds = [(self.seed + number) % (MAX_SEED + 1) for number in range(start + 1)]
        return (None, *episode_seeds)  # lerobot resets a new environment once before it seeds it.


class Suite(EpisodeSource):
    """The episodes of a suite such as libero_spatial, or of one of its tasks such as libero_spatial:3.

    The tasks take turns, so that any first episodes cover them evenly. A task that is run alone keeps its indices.
    """

    hashed_whole = True

    def __init__(self, name: str, arguments: dict[str, Any], loop: Loop | None = None) -> None:
        suite, only_task = parse_name(name)
        self._suite = suite
        self._arguments = arguments
        self._loop = loop
        self._task_names = installation.task_names(suite)
        task_count = len(self._task_names)

        if only_task is None:
            self.name = suite
            tasks = list(range(task_count))
        elif only_task < task_count:
            self.name = f"{suite}:{only_task}"
            tasks = [only_task]
        else:
            raise InputError(f"{suite} has no task {only_task}. Its tasks are numbered from 0 to {task_count - 1}.")

        self._start_states: dict[int, np.ndarray] = {}
        indices = []
        for task in tasks:
            states = read_states(installation.states_file(suite, self._task_names[task]))
            self._start_states[task] = states
            indices += [start * task_count + task for start in range(len(states))]
        self.indices = sorted(indices)

    def load(self, index: int) -> LiberoEpisode:
        """The episode of this index."""
        start, task = divmod(index, len(self._task_names))
        episode = LiberoEpisode(
            index=index,
            prompt=language(self._task_names[task]),
            task=f"{self._suite}:{task}",
            arguments=self._arguments,
            seed=start,
            state=self._start_states[task][start],
        )
        if self._loop is None:
            return episode
        return LoopEpisode(**vars(episode), reset_seeds=self._loop.reset_seeds(start))

    def scene_of(self, index: int) -> int:
        """The number of an episode's task."""
        return index % len(self._task_names)

    def fingerprint(self) -> str:
        """A hash of the start states' numbers and the task definitions' words, however their files hold them."""
        parts: list[Any] = []
        for task, states in self._start_states.items():
            name = self._task_names[task]
            states_hash = hashlib.sha256(states.tobytes()).hexdigest()
            parts.append([name, definition_words(self._suite, name), states_hash])
        if self._loop is not None:
            parts.append([self._loop.name, self._loop.seed])
        return digest(parts)


def parse_name(name: str) -> tuple[str, int | None]:
    """Split a --task such as libero_spatial:3 into the suite and the task's number, which is `None` if absent."""
    suite, colon, number = name.lower().partition(":")
    suite = suite.replace("-", "_")
    suite = _OTHER_NAMES.get(suite, suite)
    if suite not in STEP_LIMITS:
        raise unknown("LIBERO suite", suite, [*STEP_LIMITS, *_OTHER_NAMES])

    if not colon:
        return suite, None
    if not number.isdecimal() or len(number) > _MAX_TASK_DIGITS:
        raise InputError(f"--task is {name[:50]!r}. Name one task by its number, as in {suite}:3.")
    return suite, int(number)


def task_conjuncts(task: str) -> tuple[str, ...]:
    """The parts of the BDDL goal of a task such as libero_spatial:3."""
    suite, number = parse_name(task)
    name = installation.task_names(suite)[number or 0]
    return read_conjuncts(installation.goal_file(suite, name))


def language(name: str) -> str:
    """A task's instruction. LIBERO's benchmark takes it from the task's `name`: the file's wording may be another."""
    without_scene = re.sub(r"^[A-Z_]+SCENE\d+_", "", name)
    return without_scene.replace("_", " ")


def definition_words(suite: str, name: str) -> list[str]:
    """The words of a task's BDDL file, whatever its spaces and line ends."""
    return read_text(installation.goal_file(suite, name), _FILE_LIMIT_MB).split()


def read_states(path: Path) -> np.ndarray:
    """(start states, size): the time, qpos and qvel of each. Raises `InputError` for a damaged file."""
    try:
        states = np.array(_read_archive(path), dtype=np.float64)
        if states.ndim != 2 or not states.size or not np.isfinite(states).all():
            raise ValueError("they must be rows of finite numbers")
    except Exception as error:  # Damage surfaces as almost any error in zip, NumPy and pickle.
        raise InputError(f"Cannot read the start states in {path}: {error}. Install LIBERO again.") from error
    return states


def _read_archive(path: Path) -> Any:
    """The array in a file of `np.savez` or `torch.save`. Both write zip archives, so torch is not needed."""
    with zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > _FILE_LIMIT_MB * 2**20:
            raise ValueError(f"it is over the limit of {_FILE_LIMIT_MB} MB")

        if path.suffix == ".npz":
            with archive.open("states.npy") as file:
                return np.load(file, allow_pickle=False)

        pickle_names = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        if pickle_names:
            loaded = load_data(archive.read(pickle_names[0]))
            if isinstance(loaded, PickledArray):
                return loaded.tolist()
    raise ValueError("it holds no NumPy array, as torch.save would write one")
