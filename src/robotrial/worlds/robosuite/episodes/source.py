"""A set of saved episodes as a source."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode, read_episode
from robotrial.worlds.robosuite.episodes.layout import read_layout


class ReplaySet(EpisodeSource):
    """`task` names the task if the set does not. `arguments` go over those that it was collected with."""

    hashed_whole = True
    indices: list[int]

    def __init__(self, root: Path, task: str | None = None, arguments: dict[str, Any] | None = None) -> None:
        self._root, self._layout = root.absolute(), read_layout(root)
        if task and self._layout.task not in (None, task):
            raise InputError(f"{root} holds episodes of {self._layout.task}, not of {task}. Change --task.")
        self.task, self.arguments = task or self._layout.task, self._layout.arguments | (arguments or {})
        self.name, self.indices = root.resolve().name, list(self._layout.episodes)
        self._fingerprint: str | None = None
        self.step_limit = self._layout.step_limit

    def load(self, index: int) -> SavedEpisode:
        episode = read_episode(index, self._layout.episodes[index], self.task, self.arguments)
        # Only robotrial saves snapshots, and from version 2 of the robosuite world on it saves the limit too.
        if episode.snapshot and self.step_limit is None:
            return replace(episode, is_of_first_version=True)
        return episode

    def fingerprint(self) -> str:
        """Of the content, so that it does not depend on the set's layout, place or kind of ep_meta file."""
        self._fingerprint = self._fingerprint or digest([self.load(index).digest() for index in self.indices])
        return self._fingerprint

    def provenance(self) -> dict[str, Any]:
        return {"replay_state_root": str(self._root), "task": self.task, "episodes_in_set": len(self.indices)}
