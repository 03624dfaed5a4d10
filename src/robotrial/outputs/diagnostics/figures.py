"""Drawing a run's diagnostic figures, from its first calls to the policy and its recorded states."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.capabilities import HasCameras, HasJoints, RestoresEpisodes
from robotrial.core.task import Task
from robotrial.core.trial import Job, file_stem
from robotrial.datasets import clips, layout
from robotrial.datasets.depth import DepthVideos
from robotrial.datasets.metadata import read_json_object
from robotrial.helpers import images
from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.files import replacing, write_files
from robotrial.helpers.formats import to_json
from robotrial.outputs.diagnostics import plots, staleness
from robotrial.outputs.diagnostics.depth import DepthPair, plot_depth
from robotrial.outputs.diagnostics.pictures import camera_of, is_numeric, pictures_in
from robotrial.outputs.diagnostics.state import plot_state, state_values
from robotrial.policies import first_call
from robotrial.policies.options import BUILT_IN_POLICIES
from robotrial.policies.transforms.maniflow import ManiFlowTransform
from robotrial.results.figure_files import FOLDER as FOLDER
from robotrial.results.store import RunStore

logger = logging.getLogger(__name__)

TRIALS = 4
"""How many trials get each kind of figure."""

_MANIFLOW_KEYS = {"agent_pos", "task_name", "front_rgb", "gripper_rgb", "camera_intrinsics"}
"""The inputs by which a request of ManiFlow's transform with depth is known."""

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
    """Draw the policy's first inputs and the robot's joints for the first few trials, and one trial's commands.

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
            _draw_first_call(store, task, job_of(trial_id), calls[trial_id])
    with _warning_on_error("commands' staleness"):
        _draw_staleness(store, task)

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


def _draw_first_call(store: RunStore, task: Task, job: Job, call: _FirstCall) -> None:
    with np.load(call.archive) as archive:
        sent = _load_arrays(archive, call.entry["sent"])
        received = _load_arrays(archive, call.entry["received"])
    inputs = {key: _trial_input(array, call) for key, array in sent.items()}

    with _warning_on_error("state"):
        _draw_state(store, job, inputs)
    with _warning_on_error("depth"):
        _draw_depth(store, task, job, inputs)

    title = f"{_trial_name(job)}: the first call to the policy"
    chunks = _trial_chunks(received, call, task.config.action_key)
    _save(store, job, "inputs", plots.plot_inputs(title, inputs, chunks, _first_frames(job)))


def _draw_state(store: RunStore, job: Job, inputs: Mapping[str, np.ndarray]) -> None:
    """Draw the state against the policy's own statistics, or else against those of the episode's dataset."""
    metadata = store.header().policy_metadata or {}
    statistics = metadata.get("state_norm")
    origin = "the policy's training data"
    dataset = job.episode.provenance.get("source_dataset_path")
    if not statistics and dataset and Path(dataset, layout.STATS).is_file():
        statistics = read_json_object(Path(dataset, layout.STATS))
        origin = "the episode's dataset"

    values = state_values(inputs, statistics or {})
    if not values:
        return
    _save(store, job, "state", plot_state(f"{_trial_name(job)}: the first state against {origin}", values))
    outside = [value.label for value in values if value.is_outside]
    if outside:
        logger.warning("%s starts outside q01 to q99 of %s in: %s.", _trial_name(job), origin, ", ".join(outside))


def _draw_depth(store: RunStore, task: Task, job: Job, inputs: Mapping[str, np.ndarray]) -> None:
    """Draw each depth input against the depth that the episode's dataset has recorded at its start."""
    provenance = job.episode.provenance
    depth_keys = [key for key, array in inputs.items() if key.endswith("depth") and pictures_in(array)]
    if not depth_keys or "source_dataset_path" not in provenance:
        return
    videos = DepthVideos.of(Path(provenance["source_dataset_path"]))
    depth_clips = videos.clips(provenance["source_dataset_episode_idx"])

    for key in depth_keys:
        camera = camera_of(key, depth_clips)
        if camera is None:
            logger.warning("The dataset has no depth video to hold the input %s against.", key)
            continue
        sent = pictures_in(inputs[key])[-1]
        recorded = videos.depth(camera, depth_clips[camera], provenance["init_frame_index"])[None, ..., None]
        if inputs.keys() >= _MANIFLOW_KEYS:  # Its transform also crops.
            recorded = ManiFlowTransform(task.config, store.header().policy_metadata or {}).depth_picture(recorded)
        recorded = images.resize_nearest(recorded.squeeze()[None], width=sent.shape[1], height=sent.shape[0])[0]

        pair = DepthPair.of(sent, recorded)
        _save(store, job, f"depth_{camera}", plot_depth(f"{_trial_name(job)}: {key} against the dataset's", pair))
        logger.info("%s: %s differs from the dataset's by %s.", _trial_name(job), key, pair.describe_difference())


def _draw_staleness(store: RunStore, task: Task) -> None:
    """Draw the age of the commands in the first trial in which a high level of the worker's led a model."""
    if not (isinstance(task, HasCameras) and isinstance(task, RestoresEpisodes)):
        return
    commanded = [rollout for rollout in islice(store.rollouts(), TRIALS) if rollout.record.get("hl_arrivals")]
    if not commanded:
        return
    rollout = commanded[0]
    episode = task.restore(rollout.episode)
    if episode is None:
        return

    states = rollout.states[:-1][: staleness.MAX_STEPS]
    views = task.film(episode, states, {staleness.CAMERA: staleness.PICTURE_SIZE})
    measured = staleness.Staleness.of(rollout.record, store.header().args, (view[staleness.CAMERA] for view in views))
    files = {
        f"{staleness.FILE_STEM}.png": staleness.plot_staleness(measured),
        f"{staleness.FILE_STEM}.json": to_json(asdict(measured)).encode(),
    }
    write_files(store.folder, files)


def _trial_chunks(received: Mapping[str, np.ndarray], call: _FirstCall, action_key: str) -> dict[str, np.ndarray]:
    """A trial's actions, by their keys in the reply. Without `action_key`, every array that may be actions."""
    if action_key in received:
        received = {action_key: received[action_key]}
    chunks = {}
    for key, array in received.items():
        chunk = _trial_chunk(array, call)
        if chunk is not None:
            chunks[key] = chunk
    return chunks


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
