"""The episodes of a Gymnasium environment. Each is a seed for its `reset`."""

from dataclasses import dataclass
from typing import Any

from robotrial.config.common import MAX_EPISODES
from robotrial.core.episode import Episode, EpisodeSource
from robotrial.worlds.gym.options import SEED_MODULUS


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
    """The episodes of one environment, whose reset seeds count up.

    Args:
        env_id: The environment's id.
        seed: The run's seed. Each has a range of reset seeds of its own.
        first_seed: Where in that range they start.
        num_starts: How many episodes there are. Unset: any number.
    """

    def __init__(self, env_id: str, seed: int, first_seed: int = 0, num_starts: int | None = None) -> None:
        self.name = env_id
        self.indices = None if num_starts is None else range(num_starts)
        self._seed = seed
        self._first_seed = first_seed

    def load(self, index: int) -> GymEpisode:
        """The episode of this index. By default, its reset seed is the index."""
        reset_seed = (self._seed * MAX_EPISODES + self._first_seed + index) % SEED_MODULUS
        return GymEpisode(index=index, task=self.name, reset_seed=reset_seed)

    def fingerprint(self) -> str:
        """The environment's id, the run's seed, and the first reset seed unless it is 0."""
        if self._first_seed:
            return f"{self.name} {self._seed} from {self._first_seed}"
        return f"{self.name} {self._seed}"
