"""Saved episodes as a source, and the replay set that holds them in a folder."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode
from robotrial.worlds.robosuite.episodes.layout import read_layout
from robotrial.worlds.robosuite.episodes.manifest import MANIFEST, manifest_file
from robotrial.worlds.robosuite.episodes.reading import read_episode
from robotrial.worlds.robosuite.options import Stepping


class SavedEpisodes(EpisodeSource):
    """Episodes that each have a saved model and start state.

    Attributes:
        task: The task's name, or `None` if neither the set nor the caller says it.
        arguments: The arguments for `robosuite.make`.
        step_limit: The step limit of the run that collected the set, if the set says it.
        stepping: How the run that collected the set was stepped.
    """

    hashed_whole = True
    indices: list[int]
    task: str | None
    arguments: dict[str, Any]
    step_limit: int | None = None
    stepping: Stepping = "stock"
    _root: Path
    _fingerprint: str | None = None

    @abstractmethod
    def load(self, index: int) -> SavedEpisode:
        """Read the episode of this index. Raises `InputError` if a part of it is missing or damaged."""

    def fingerprint(self) -> str:
        """A hash of the episodes' content. It does not depend on the set's layout, place or kind of ep_meta file."""
        if self._fingerprint is None:
            self._fingerprint = digest([self.load(index).digest() for index in self.indices])
        return self._fingerprint

    def provenance(self) -> dict[str, Any]:
        """The set's place, task and size."""
        return {"replay_state_root": str(self._root), "task": self.task, "episodes_in_set": len(self.indices)}


class ReplaySet(SavedEpisodes):
    """A folder of saved RoboCasa or robosuite episodes."""

    def __init__(self, root: Path, task: str | None = None, arguments: dict[str, Any] | None = None) -> None:
        """Find the set's episodes. Their files are read only when they are loaded.

        Args:
            root: The set's folder.
            task: The task's name, for a set that does not say it.
            arguments: Arguments that override those with which the set was collected.
        """
        layout = read_layout(root)
        if task and layout.task not in (None, task):
            raise InputError(f"{root} holds episodes of {layout.task}, not of {task}. Change --task.")

        self.name = root.resolve().name
        self.indices = list(layout.episodes)
        self.task = task or layout.task
        self.arguments = layout.arguments | (arguments or {})
        self.step_limit = layout.step_limit
        self.stepping = layout.stepping
        self._root = root.absolute()
        self._files = layout.episodes

    def load(self, index: int) -> SavedEpisode:
        """Read the episode of this index. Raises `InputError` if one of its files is missing or damaged."""
        episode = read_episode(index, self._files[index], self.task, self.arguments)
        # Only robotrial saves snapshots, and from version 2 of the robosuite world on it saves the limit too.
        if episode.snapshot and self.step_limit is None:
            return replace(episode, is_of_first_version=True)
        return episode

    def write(self, indices: Sequence[int], folder: Path) -> None:
        """Write these episodes to `folder` as a new replay set, in which they keep their indices."""
        for index in indices:
            for name, content in self.load(index).files().items():
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        (folder / MANIFEST).write_bytes(manifest_file(self.task, self.arguments, self.step_limit, self.stepping))
