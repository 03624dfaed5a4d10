"""Writing trials of the blocks world as a dataset in this process, and reading any dataset's files back."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from robotrial.core.trial import Job
from robotrial.datasets import layout
from robotrial.datasets.attaching import attach, trials_of
from robotrial.datasets.writer import write_dataset
from robotrial.helpers.video import encode_cameras
from robotrial.results.store import Entry, open_store
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.recordings.columns import BlocksColumns
from robotrial.worlds.blocks.recordings.replay import ReplayActor
from support.blocks import play
from support.datasets import plain_frame


def record(folder, episodes, trials, with_gripper_gains=False, **options):
    """Write a dataset of these trials, and return its folder. The options are those of `write_dataset`."""
    folder = Path(folder)
    scratch = folder / "store"
    scratch.mkdir(parents=True)
    with open_store(scratch, write=True, create=True) as store:
        store.add([Entry.of(Job(trial.id, episode, 0), trial) for episode, trial in zip(episodes, trials, strict=True)])
        write_dataset(folder, store.rollouts, BlocksColumns(with_gripper_gains), workcell.CONTROL_HZ, {}, **options)
    return folder


def read_columns(root):
    """Return each column of a dataset as an array."""
    table = pq.read_table(layout.data_files(Path(root)))
    return {name: np.array(cells) for name, cells in table.to_pydict().items()}


def read_episode_list(root):
    """Return each column under `meta/episodes` as a list."""
    return pq.read_table(layout.episode_list_files(Path(root))).to_pydict()


def filmed(source, root, first_colour=0, scale=1):
    """Copy a dataset, and give it a front camera whose frames are `plain_frame`s. Return the copy's folder."""
    root = Path(shutil.copytree(source, root))
    lengths = read_episode_list(root)["length"]
    for number, (index, seed) in enumerate(trials_of(root)):
        frames = [plain_frame("front_camera", first_colour + number, row) for row in range(lengths[number])]
        images = [{"front_camera": frame.repeat(scale, axis=0).repeat(scale, axis=1)} for frame in frames]
        clip = root / "renders" / layout.clip_path("any", index, seed, "front_camera")
        clip.parent.mkdir(parents=True)
        clip.write_bytes(encode_cameras(images, workcell.CONTROL_HZ)["front_camera"])
    attach(root, root / "renders", {"front_camera": "any"}, BlocksColumns())
    return root


def episodes_of(*roots):
    """Return all that defines each episode of these datasets."""
    sources = [DatasetSource(Path(root)) for root in roots]
    episodes = [source.load(index) for source in sources for index in source.indices]
    return [replace(episode, index=0, provenance={}) for episode in episodes]


def assert_replays_exactly(root):
    """Check that each episode's actions lead through its recorded states to its goal."""
    source = DatasetSource(Path(root), replay=True)
    trials = play([source.load(index) for index in source.indices], ReplayActor())
    assert [trial.record["replay_joint_pos_error_max"] for trial in trials] == [0] * len(trials)
    assert all(trial.record["success"] for trial in trials)
