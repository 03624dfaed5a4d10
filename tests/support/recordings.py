"""Writing trials of the blocks world as a dataset in this process, and reading any dataset's files back."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from robotrial.core.trial import Job
from robotrial.datasets import layout
from robotrial.datasets.writer import write_dataset
from robotrial.results.store import Entry, open_store
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.recordings.columns import BlocksColumns


def record(folder, episodes, trials, **options):
    """Write a dataset of these trials, and return its folder. The options are those of `write_dataset`."""
    folder = Path(folder)
    scratch = folder / "store"
    scratch.mkdir(parents=True)
    with open_store(scratch, write=True, create=True) as store:
        store.add([Entry.of(Job(trial.id, episode, 0), trial) for episode, trial in zip(episodes, trials, strict=True)])
        write_dataset(folder, store.rollouts, BlocksColumns(), workcell.CONTROL_HZ, {}, **options)
    return folder


def read_columns(root):
    """Return each column of a dataset as an array."""
    table = pq.read_table(layout.data_files(Path(root)))
    return {name: np.array(cells) for name, cells in table.to_pydict().items()}


def read_episode_list(root):
    """Return each column under `meta/episodes` as a list."""
    return pq.read_table(layout.episode_list_files(Path(root))).to_pydict()
