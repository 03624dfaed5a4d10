"""The episodes of a LeRobot dataset in ToyBlocks' layout, or of a folder of such datasets."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.datasets import layout
from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks.episodes.column_names import object_names
from robotrial.worlds.blocks.episodes.dataset_reader import DatasetReader
from robotrial.worlds.blocks.episodes.demonstration import action_names
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode


class DatasetSource(EpisodeSource):
    """Episodes that start where recorded ones do.

    The episodes of a single dataset keep their indices. In a folder of datasets, they are numbered through the
    datasets in the order of their names.

    Args:
        path: A dataset, or a folder of datasets.
        robot_id: The robot to use in place of the recorded one.
        scene_id: The scene preset to use in place of the recorded one.
        init_after: Names of high-level actions. Each episode starts after the last such action that it has.
        verify: Whether each episode carries what scene verification needs of its recording.
        replay: Whether each episode carries its recorded actions and motion.

    Raises:
        InputError: If there is no dataset at `path`, or if its metadata cannot be read.
    """

    def __init__(
        self,
        path: Path,
        robot_id: str | None = None,
        scene_id: str | None = None,
        init_after: str | None = None,
        *,
        verify: bool = False,
        replay: bool = False,
    ) -> None:
        path = path.absolute()
        self.name = path.name
        self._init_after = action_names(init_after or "")

        readers = [
            DatasetReader(
                root, robot_id=robot_id, scene_id=scene_id, init_after=self._init_after, verify=verify, replay=replay
            )
            for root in _find_datasets(path)
        ]
        self._datasets = [reader.dataset for reader in readers]
        self._episodes = _number_episodes(readers)
        self.indices = list(self._episodes)

    def load(self, index: int) -> BlocksEpisode:
        """Build an episode from its first row. Raises `InputError`, with the episode's name, if that fails."""
        self.check_recognised(index)
        reader, recorded_index = self._episodes[index]
        try:
            return reader.read(recorded_index, index)
        except InputError as error:
            raise InputError(f"Episode {recorded_index} of {reader.dataset.root}: {error}") from error

    def check_recognised(self, index: int) -> None:
        """Raise `InputError` if this episode's dataset was not recorded in a blocks world."""
        reader, recorded_index = self._episodes[index]
        reader.check_recognised(recorded_index)

    def fingerprint(self) -> str:
        """A hash of the sizes of the data files and the lengths of the episodes. It reads no rows."""
        file_sizes = []
        episode_lengths = []
        for dataset in self._datasets:
            locations = dataset.episodes.values()
            files = sorted({location.file for location in locations})
            file_sizes.append([_size_of(dataset.root / file) for file in files])
            episode_lengths += [location.length for location in locations]
        return digest([file_sizes, episode_lengths])

    def content_sha256(self, indices: Sequence[int]) -> str:
        """A hash of all that these episodes are made from: the bytes of their files, their list, and the options."""
        chosen: dict[DatasetReader, list[int]] = defaultdict(list)
        for index in indices:
            reader, recorded_index = self._episodes[index]
            chosen[reader].append(recorded_index)

        parts: list[Any] = [self._init_after]
        for reader, recorded_indices in chosen.items():
            dataset = reader.dataset
            lengths = [dataset.episodes[index].length for index in recorded_indices]
            parts.append([reader.settings(), recorded_indices, lengths, dataset.data_sha256(recorded_indices)])

        text = json.dumps(parts, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def objects(self) -> dict[str, tuple[str, ...]]:
        """Every object that a `meta/info.json` has a column for. Their types are not known from there."""
        names = []
        for dataset in self._datasets:
            features = dataset.info.get("features") or {}
            names += object_names(features)
        return dict.fromkeys(names, ())

    def provenance(self) -> dict[str, Any]:
        """The path, the format and the recorded origin of each dataset."""
        return {"datasets": [_describe(dataset) for dataset in self._datasets]}


def _find_datasets(path: Path) -> list[Path]:
    """The dataset at `path`, or else those in the folders right under it."""
    if LeRobotDataset.exists(path):
        return [path]

    roots = sorted(folder for folder in path.glob("*") if LeRobotDataset.exists(folder))
    if not roots:
        raise InputError(f"No LeRobot dataset is at {path}. Name the folder that holds meta/info.json.")
    return roots


def _number_episodes(readers: list[DatasetReader]) -> dict[int, tuple[DatasetReader, int]]:
    """For each index of the source, the reader of that episode and the index that it has in its dataset."""
    keeps_indices = len(readers) == 1
    episodes: dict[int, tuple[DatasetReader, int]] = {}
    for reader in readers:
        for recorded_index in reader.dataset.episodes:
            index = recorded_index if keeps_indices else len(episodes)
            episodes[index] = (reader, recorded_index)
    return episodes


def _size_of(path: Path) -> int | None:
    if not path.exists():
        return None
    return path.stat().st_size


def _describe(dataset: LeRobotDataset) -> dict[str, Any]:
    recorded_provenance = None
    if (dataset.root / layout.PROVENANCE).is_file():
        recorded_provenance = dataset.read_json(layout.PROVENANCE)

    return {
        "path": str(dataset.root),
        "codebase_version": dataset.info.get("codebase_version"),
        "fps": dataset.fps,
        "total_episodes": len(dataset.episodes),
        "provenance": recorded_provenance,
    }
