"""The episodes of a Gymnasium environment. Each is a seed for its `reset`."""

from dataclasses import dataclass
from typing import Any

from robotrial.config.common import MAX_EPISODES
from robotrial.core.episode import Episode, EpisodeSource

_SEED_MODULUS = 2**31 - 1
"""Every reset seed is below this, and so fits a signed 32-bit integer."""


@dataclass(frozen=True, kw_only=True)
class GymEpisode(Episode):
    """The start that an environment's own `reset` makes from one seed."""

    task: str
    """The environment's id."""
    reset_seed: int

    def details(self) -> dict[str, Any]:
        """The reset seed, for the trial's record."""
        return {"reset_seed": self.reset_seed}


class ResetSeeds(EpisodeSource):
    """The episodes of one environment, whose reset seeds count up from a start that the run's seed sets."""

    def __init__(self, env_id: str, seed: int) -> None:
        self.name = env_id
        self._seed = seed

    def load(self, index: int) -> GymEpisode:
        """The episode of this index. Under the run seed 0, its reset seed is the index."""
        reset_seed = (self._seed * MAX_EPISODES + index) % _SEED_MODULUS
        return GymEpisode(index=index, task=self.name, reset_seed=reset_seed)

    def fingerprint(self) -> str:
        """The environment's id and the run's seed."""
        return f"{self.name} {self._seed}"
