"""Toy worlds that describe their starts, and policies that fail in a planted region."""

from pathlib import Path

import numpy as np

import robotrial
from support.planted_toy import PlantedToy, WindySource
from support.toy import Seeker, Unstable
from support.toy_suites import SuiteSource

DESCRIBED = "support.searched_toys:Described"
SHY = "support.searched_toys:Shy"
X_LIMIT = 0.93
"""A tenth of the toy's targets lie beyond it."""
WIND_LIMIT = 0.05
X = robotrial.Factor("x", "the target is", "m", "ahead")
Y = robotrial.Factor("y", "the target is", "m", "to the left", "to the right")


class Describing:
    def describe_start(self, episode):
        x, y = episode.target
        return {X: x, Y: y}


class Described(Describing, PlantedToy):
    pass


class Dataset(Described):
    """It has 250 episodes, and no more."""

    def source(self):
        source = WindySource(self.config.seed)
        source.indices = range(250)
        return source


class Suite(PlantedToy):
    """Its starts differ only in their task, of which it has ten."""

    def source(self):
        return SuiteSource(self.config.seed, n_tasks=10, scale=1)

    def make_world(self, options):
        return super(PlantedToy, self).make_world(options)


class Shaky(Describing, Unstable):
    """While the file `shaky` exists, its world breaks down in every target beyond `X_LIMIT`."""

    def on_reset(self, episode):
        if episode.target[0] > X_LIMIT and Path("shaky").exists():
            self._broken.add(episode.index)

    def make_world(self, options):
        self._broken = self.episodes = set()
        return super().make_world(options)


class Shy(Seeker):
    """It stands still before a target beyond `X_LIMIT`."""

    def infer(self, obs):
        reply = super().infer(obs)
        reply["actions"][:, self._gives_up(obs)] = 0
        return reply

    def _gives_up(self, obs):
        return obs["offset"][:, 0] > X_LIMIT


class ShyInWind(Shy):
    """It gives up in a storm, and in a lighter wind if the target is far ahead."""

    def _gives_up(self, obs):
        return ((obs["offset"][:, 0] > 0.8) & (obs["wind"] > WIND_LIMIT)) | (obs["wind"] > 5 * WIND_LIMIT)


class ShyOfTask3(Shy):
    def _gives_up(self, obs):
        return obs["index"] % 10 == 3


class Moody(Shy):
    """It gives up in a third of the episodes, whatever their start."""

    def _gives_up(self, obs):
        return np.array([np.random.default_rng([7, index]).random() < 1 / 3 for index in obs["index"]])
