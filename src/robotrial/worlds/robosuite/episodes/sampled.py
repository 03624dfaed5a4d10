"""Episodes whose scenes a task's own reset samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.core.episode import EpisodeSource
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.arguments import TARGETS
from robotrial.worlds.robosuite.episodes.episode import RobosuiteEpisode


@dataclass(frozen=True, kw_only=True)
class SampledEpisode(RobosuiteEpisode):
    """An episode whose scene follows from a seed."""

    seed: int
    """The seed of the environment, and of NumPy's global generator while the scene is sampled."""
    target: str | None = None
    """The object that the task is about. Unset: the task chooses."""

    def groups(self) -> dict[str, Any]:
        """The target object, if one was chosen."""
        if not self.target:
            return {}
        return {"object": self.target}


class SampledScenes(EpisodeSource):
    """The sampled episodes of one task.

    If the arguments name target objects, each gets `per_object` episodes in a row, and then the source ends. Without
    that number, the objects take turns without end.
    """

    def __init__(self, task: str, arguments: dict[str, Any], seed: int, per_object: int | None) -> None:
        targets = arguments.get(TARGETS)
        self.name = task
        self._seed = seed
        self._targets = targets or [None]
        self._episodes_per_turn = per_object or 1
        self._arguments = {name: value for name, value in arguments.items() if name != TARGETS}
        if per_object and targets:
            self.indices = range(per_object * len(targets))

    def load(self, index: int) -> SampledEpisode:
        """The episode of this index, with a seed that is mixed from the run's seed and the index."""
        seed_sequence = np.random.SeedSequence([self._seed, index])
        seed = int(seed_sequence.generate_state(1)[0])

        turn = index // self._episodes_per_turn
        target = self._targets[turn % len(self._targets)]
        return SampledEpisode(index=index, task=self.name, arguments=self._arguments, seed=seed, target=target)

    def fingerprint(self) -> str:
        """A hash of all that the episodes follow from."""
        return digest([self.name, self._arguments, self._seed, self._targets, self._episodes_per_turn])
