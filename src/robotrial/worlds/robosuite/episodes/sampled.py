"""Scenes that a task's own reset samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.episode import EpisodeSource
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.episodes.episode import RobosuiteEpisode

TARGETS = "target_objects"
"""The one key of --robosuite-args that is ours: the objects that the scenes are about, in order."""


@dataclass(frozen=True, kw_only=True)
class SampledEpisode(RobosuiteEpisode):
    seed: int
    target: str | None = None

    def groups(self) -> dict[str, Any]:
        return {"object": self.target} if self.target else {}


class SampledScenes(EpisodeSource):
    """With target objects, each has a run of `per_object` episodes; without that number they take turns."""

    def __init__(self, task: str, arguments: dict[str, Any], seed: int, per_object: int | None) -> None:
        self.name, self._seed, self._run = task, seed, per_object or 1
        self._targets = arguments.get(TARGETS) or [None]
        self._arguments = {name: value for name, value in arguments.items() if name != TARGETS}
        if per_object and arguments.get(TARGETS):
            self.indices = range(per_object * len(self._targets))

    def load(self, index: int) -> SampledEpisode:
        seed = int(np.random.SeedSequence([self._seed, index]).generate_state(1)[0])
        target = self._targets[index // self._run % len(self._targets)]
        return SampledEpisode(index=index, task=self.name, arguments=self._arguments, seed=seed, target=target)

    def fingerprint(self) -> str:
        return digest([self.name, self._arguments, self._seed, self._targets, self._run])
