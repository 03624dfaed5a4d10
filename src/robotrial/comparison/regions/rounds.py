"""The rounds of a search. Each plays the scenes whose outcomes would say most about where the region lies."""

from collections.abc import Iterator

import numpy as np

from robotrial.comparison.regions.posterior import Posterior
from robotrial.comparison.regions.scenes import Scenes

_SMALLEST_ROUND = 4
_ROUND_GROWTH = 1 / 8
"""A later round has this share of the trials before it. Small rounds learn most, and large ones keep workers busy."""
_MOST_CANDIDATES = 2000
"""How many unplayed scenes a round chooses among."""
_IMAGINED_ROUNDS = 16
"""For how many draws of the round's earlier outcomes a scene's worth is averaged."""


def round_sizes(trials: int) -> Iterator[int]:
    """The sizes of rounds that add up to `trials`. They never depend on how many trials can run at once."""
    played = 0
    while played < trials:
        size = min(max(_SMALLEST_ROUND, int(played * _ROUND_GROWTH)), trials - played)
        played += size
        yield size


class Rounds:
    """Chooses the scenes of one round after another, each scene at most once.

    Attributes:
        posterior: What the outcomes so far say about the region.
    """

    def __init__(self, scenes: Scenes, seed: int = 0) -> None:
        self.posterior = Posterior(scenes, seed)
        self._rng = np.random.default_rng([seed, 1])
        self._is_unplayed = np.ones(len(scenes), dtype=bool)

    def choose(self, size: int) -> np.ndarray:
        """The places of the next round's scenes, in rising order.

        Each is the scene whose outcome has the most mutual information with the region, given outcomes that are
        drawn for those chosen before it. So the scenes of one round do not all answer the same question.
        """
        candidates = self._rng.permutation(np.flatnonzero(self._is_unplayed))[:_MOST_CANDIDATES]
        chances = self.posterior.predict(candidates)
        entropies = _entropy(chances)
        truths = self._rng.choice(len(chances), _IMAGINED_ROUNDS, replace=False)
        weights = np.ones((_IMAGINED_ROUNDS, len(chances)), dtype=np.float32)

        chosen: list[int] = []
        for _ in range(size):
            weights /= weights.sum(axis=1, keepdims=True)
            information = _entropy(weights @ chances).mean(axis=0) - weights.mean(axis=0) @ entropies
            information[chosen] = -np.inf
            best = int(np.argmax(information))
            chosen.append(best)

            fails = self._rng.random(_IMAGINED_ROUNDS) < chances[truths, best]
            weights *= np.where(fails[:, None], chances[:, best], 1 - chances[:, best])
            weights = np.maximum(weights, 1e-20)  # Tinier floats are slow.
        return np.sort(candidates[chosen])

    def record(self, places: np.ndarray, failed: np.ndarray) -> None:
        """Take in a round. `failed` is 1 or 0 for each scene, or NaN if its trial has no score that can be trusted."""
        self._is_unplayed[places] = False
        is_scored = ~np.isnan(failed)
        self.posterior.add(places[is_scored], failed[is_scored] == 1)


def _entropy(chances: np.ndarray) -> np.ndarray:
    return -chances * np.log(chances) - (1 - chances) * np.log(1 - chances)
