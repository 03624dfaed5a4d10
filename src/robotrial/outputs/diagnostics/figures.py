"""Drawing a run's diagnostic figures, from its first batches and its recorded states."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.task import Task
from robotrial.core.trial import Job, file_stem
from robotrial.datasets import clips
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import replacing
from robotrial.outputs.diagnostics import plots
from robotrial.policies import first_call
from robotrial.policies.choice import BUILT_IN
from robotrial.results.store import RunStore

logger = logging.getLogger(__name__)

FOLDER = "diagnostics"
TRIALS = 4
"""How many get each figure."""


def draw_diagnostics(store: RunStore, task: Task, job_of: Callable[[int], Job]) -> None:
    indices = {
        path: json.loads(path.read_bytes()) for path in sorted((store.folder / first_call.FOLDER).glob("*.json"))
    }
    rows = {
        trial["trial_id"]: (path.with_suffix(".npz"), call, row)
        for path, index in indices.items()
        for call in index["calls"]
        for row, trial in enumerate(call["trials"])
    }
    for number in sorted(rows)[:TRIALS]:
        with _attempt("inputs"):
            job = job_of(number)
            _save(store, job, "inputs", _inputs(job, task.config.action_key, *rows[number]))
    if indices or task.config.policy in BUILT_IN or task.config.replay:
        mode = next((index["control_mode"] for index in indices.values()), task.config.control_mode)
        for outcome in [outcome for outcome in store.outcomes() if outcome.success is not None][:TRIALS]:
            with _attempt("joints"):
                job = job_of(outcome.id)
                if joints := task.joints(job.episode, *store.rollout(outcome.id), mode):
                    title = f"{_name(job)}: {'success' if outcome.success else 'failure'}"
                    _save(store, job, "joints", plots.plot_joints(title, joints, task.control_hz))
    elif store.outcomes():
        logger.warning("No call to the policy was kept. Start a run with --save-diagnostic-plots to get the plots.")
    if (store.folder / FOLDER).is_dir():
        logger.info("Diagnostic plots: %s", store.folder / FOLDER)


@contextmanager
def _attempt(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.warning("A plot of the %s could not be drawn: %s", what, describe(error))


def _name(job: Job) -> str:
    return f"Episode {job.episode.index}, seed {job.policy_seed}"


def _save(store: RunStore, job: Job, kind: str, png: bytes) -> None:
    name = f"{file_stem(job.episode.index, job.policy_seed)}_{kind}.png"
    with replacing(store.folder / FOLDER / name, binary=True) as file:
        file.write(png)


def _inputs(job: Job, action_key: str, archive: Path, call: Mapping[str, Any], row: int) -> bytes:
    size = len(call["trials"]) if call["batched"] else None
    with np.load(archive) as arrays:
        sent, received = (
            {key: arrays[entry["array"]] for key, entry in call[side].items() if "array" in entry}
            for side in ("sent", "received")
        )
    sent = {key: np.asarray(array[row]) if array.shape[:1] == (size,) else array for key, array in sent.items()}
    keys = [action_key] if action_key in received else list(received)
    chunks = {key: chunk for key in keys if (chunk := _chunk(received[key], row, size)) is not None}
    return plots.plot_inputs(f"{_name(job)}: the first call to the policy", sent, chunks, _first_frames(job))


def _chunk(array: np.ndarray, row: int, size: int | None) -> np.ndarray | None:
    """A trial's (steps, columns), or `None` if the array cannot be actions."""
    if size is not None:
        if array.shape[-2:-1] != (size,):
            return None
        array = array[..., row, :]
    return np.atleast_2d(array) if array.ndim in (1, 2) and array.dtype.kind in "biuf" else None


def _first_frames(job: Job) -> dict[str, np.ndarray]:
    frames = {}
    for camera, clip in clips.from_record(job.episode.provenance).items():
        try:
            frames[camera] = clip.frame()
        except InputError as error:
            logger.warning("%s", error)
    return frames
