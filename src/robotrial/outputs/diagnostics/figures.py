"""Drawing a run's diagnostic figures, from its first calls to the policy and its recorded states."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.capabilities import HasJoints
from robotrial.core.task import Task
from robotrial.core.trial import Job, file_stem
from robotrial.datasets import clips
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import replacing
from robotrial.outputs.diagnostics import plots
from robotrial.outputs.diagnostics.pictures import is_numeric
from robotrial.policies import first_call
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.results.store import RunStore

logger = logging.getLogger(__name__)

FOLDER = "diagnostics"
"""The figures' folder, inside the run folder."""
TRIALS = 4
"""How many trials get each kind of figure."""

_Indices = Mapping[Path, dict[str, Any]]
"""The JSON index of each worker's first calls, by its path."""


class _FirstCall(NamedTuple):
    """Where one trial's part of a first call to the policy is kept."""

    archive: Path
    """The .npz file with the arrays."""
    entry: Mapping[str, Any]
    """The call's entry in the JSON index."""
    row: int
    """The trial's position in the batch."""

    @property
    def batch_size(self) -> int | None:
        """The number of trials in the call, or `None` if its arrays have no batch axis."""
        if not self.entry["batched"]:
            return None
        return len(self.entry["trials"])


def draw_diagnostics(store: RunStore, task: Task, job_of: Callable[[int], Job]) -> None:
    """Draw the policy's first inputs and the robot's joints, for the first few trials.

    A figure that cannot be drawn gives a warning.

    Args:
        store: The run's store. The figures go into its folder.
        task: The run's task.
        job_of: Gives the job of a trial, by its id.
    """
    index_paths = sorted((store.folder / first_call.FOLDER).glob("*.json"))
    indices = {path: json.loads(path.read_bytes()) for path in index_paths}

    calls = _first_calls(indices)
    for trial_id in sorted(calls)[:TRIALS]:
        with _warning_on_error("inputs"):
            job = job_of(trial_id)
            _save(store, job, "inputs", _plot_first_call(job, calls[trial_id], task.config.action_key))

    # A user's policy may choose its control mode, which only a kept call records.
    if indices:
        first_index = indices[index_paths[0]]
        _draw_joints(store, task, job_of, first_index["control_mode"])
    elif task.config.policy in BUILT_IN_POLICIES or task.config.replay:
        _draw_joints(store, task, job_of, task.config.control_mode)
    elif store.outcomes():
        logger.warning("No call to the policy was kept. Start a run with --save-diagnostic-plots to get the plots.")

    if (store.folder / FOLDER).is_dir():
        logger.info("Diagnostic plots: %s", store.folder / FOLDER)


def _first_calls(indices: _Indices) -> dict[int, _FirstCall]:
    """The kept call of each trial that has one, by trial id."""
    calls = {}
    for path, index in indices.items():
        for entry in index["calls"]:
            for row, trial in enumerate(entry["trials"]):
                calls[trial["trial_id"]] = _FirstCall(path.with_suffix(".npz"), entry, row)
    return calls


def _draw_joints(store: RunStore, task: Task, job_of: Callable[[int], Job], control_mode: ControlMode | None) -> None:
    if not isinstance(task, HasJoints):
        return
    scored = [outcome for outcome in store.outcomes() if outcome.success is not None]
    for outcome in scored[:TRIALS]:
        with _warning_on_error("joints"):
            job = job_of(outcome.id)
            states, actions = store.rollout(outcome.id)
            joints = task.joints(job.episode, states, actions, control_mode)
            if joints is None:
                continue
            ending = "success" if outcome.success else "failure"
            _save(store, job, "joints", plots.plot_joints(f"{_trial_name(job)}: {ending}", joints, task.control_hz))


@contextmanager
def _warning_on_error(kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.warning("A plot of the %s could not be drawn: %s", kind, describe(error))


def _trial_name(job: Job) -> str:
    return f"Episode {job.episode.index}, seed {job.policy_seed}"


def _save(store: RunStore, job: Job, kind: str, png: bytes) -> None:
    name = f"{file_stem(job.episode.index, job.policy_seed)}_{kind}.png"
    with replacing(store.folder / FOLDER / name, binary=True) as file:
        file.write(png)


def _plot_first_call(job: Job, call: _FirstCall, action_key: str) -> bytes:
    with np.load(call.archive) as archive:
        sent = _load_arrays(archive, call.entry["sent"])
        received = _load_arrays(archive, call.entry["received"])

    inputs = {key: _trial_input(array, call) for key, array in sent.items()}

    if action_key in received:
        received = {action_key: received[action_key]}
    chunks = {}
    for key, array in received.items():
        chunk = _trial_chunk(array, call)
        if chunk is not None:
            chunks[key] = chunk

    return plots.plot_inputs(f"{_trial_name(job)}: the first call to the policy", inputs, chunks, _first_frames(job))


def _load_arrays(archive: Mapping[str, np.ndarray], entries: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The arrays of a request or a reply, by their keys in it."""
    return {key: archive[entry["array"]] for key, entry in entries.items() if "array" in entry}


def _trial_input(array: np.ndarray, call: _FirstCall) -> np.ndarray:
    """A trial's part of a sent array. An array without the batch axis is shared by all trials."""
    has_batch_axis = array.shape[:1] == (call.batch_size,)
    if has_batch_axis:
        return np.asarray(array[call.row])
    return array


def _trial_chunk(array: np.ndarray, call: _FirstCall) -> np.ndarray | None:
    """A trial's part of a received array, as (steps, columns). `None` if the array cannot be actions."""
    if call.batch_size is not None:
        if array.ndim < 2 or array.shape[-2] != call.batch_size:
            return None
        array = array[..., call.row, :]
    if array.ndim not in (1, 2) or not is_numeric(array):
        return None
    return np.atleast_2d(array)


def _first_frames(job: Job) -> dict[str, np.ndarray]:
    """The first frame of the episode in its dataset, by camera."""
    frames = {}
    for camera, clip in clips.from_record(job.episode.provenance).items():
        try:
            frames[camera] = clip.frame()
        except InputError as error:
            logger.warning("%s", error)
    return frames
