"""Merging datasets into one, such as recovery demonstrations with the data that a policy was trained on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrial.core.simulator import simulators
from robotrial.datasets.conventions import ReconcilesDatasets
from robotrial.datasets.merge_source import MergeSource
from robotrial.datasets.merging import write_merged
from robotrial.datasets.reconciling import Reconciler
from robotrial.helpers.errors import InputError
from robotrial.workflows.dataset_folders import deriving, find_dataset

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Share:
    """What a merge has taken from one dataset: its first `num_episodes` episodes."""

    dataset: Path
    num_episodes: int
    num_frames: int


@dataclass(frozen=True)
class Merged:
    """What `merge` has written."""

    folder: Path
    sources: list[Share]
    """In the order in which they were given."""
    notes: list[str]
    """What was converted or left out."""

    @property
    def num_episodes(self) -> int:
        """The number of episodes from all sources."""
        return sum(share.num_episodes for share in self.sources)

    @property
    def num_frames(self) -> int:
        """The number of rows from all sources."""
        return sum(share.num_frames for share in self.sources)


def merge(*datasets: str | Path, output_dir: str | Path, max_frames: int | None = None) -> Merged:
    """Write the episodes of some datasets, one after the other, as one LeRobot dataset, as `robotrial merge` does.

    The new dataset appears whole or not at all, and the sources stay as they are.

    Args:
        datasets: The folders of LeRobot v3.0 datasets, or of runs that have one.
        output_dir: The new folder, which must be empty or absent.
        max_frames: Stop before the first episode with which the dataset would have more frames. Unset: take all.

    Raises:
        InputError: For bad input, for datasets that cannot be reconciled, and if the output cannot be written.

    Example:
        after = robotrial.merge("demos", "recoveries", output_dir="after")
        robotrial.merge("demos", "more_demos", output_dir="control", max_frames=after.num_frames)
    """
    if not datasets or not all(isinstance(dataset, str | Path) for dataset in datasets):
        raise InputError("Name the folder of each dataset to merge, one after the other.")
    roots = [find_dataset(dataset) for dataset in datasets]
    output = Path(output_dir).expanduser().absolute()

    with deriving(output, roots, "merge") as staged:
        sources = [MergeSource(root) for root in roots]
        notes = []
        if max_frames is not None:
            notes = _keep_first_frames(sources, max_frames)
        taken = [source for source in sources if len(source.episodes)]
        notes += write_merged(_find_reconciler(taken), staged)

    for note in notes:
        logger.warning("%s", note)
    shares = [Share(source.root, len(source.lengths), int(source.lengths.sum())) for source in sources]
    return Merged(output, shares, notes)


def _keep_first_frames(sources: Sequence[MergeSource], max_frames: int) -> list[str]:
    """Cut the sources down to the first episodes that have at most this many frames. Returns notes for the user."""
    ends = np.concatenate([source.lengths for source in sources]).cumsum()
    if max_frames < ends[0]:
        raise InputError(f"--max-frames is {max_frames}, but the first episode alone has {ends[0]} frames. Raise it.")

    count = int(np.count_nonzero(ends <= max_frames))
    for source in sources:
        source.episodes = source.episodes[:count]
        count -= len(source.episodes)

    if ends[-1] < max_frames:
        return [f"The datasets have only {ends[-1]} frames together, fewer than the {max_frames} of --max-frames."]
    return []


def _find_reconciler(sources: Sequence[MergeSource]) -> Reconciler:
    """That of the simulator whose datasets these are, or else the one for any world."""
    for simulator in simulators():
        if isinstance(simulator, ReconcilesDatasets):
            reconciler = simulator.make_reconciler(sources)
            if reconciler is not None:
                return reconciler
    return Reconciler(sources)
