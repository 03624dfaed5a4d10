"""The toy world with axes that a policy can sense, and policies that give up at a planted level of each."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from robotrial.core.variation import InvalidSceneError, SceneAxis
from support.toy import Seeker, Toy, ToyEpisode, ToySource, ToyWorld
from support.toy_suites import SuiteSource

PLANTED_TOY = "support.planted_toy:PlantedToy"
BRITTLE = "support.planted_toy:Brittle"
STURDY = "support.planted_toy:Sturdy"
WIND_LIMIT = 0.047
CROWD_LIMIT = 5


@dataclass(frozen=True, kw_only=True)
class WindyEpisode(ToyEpisode):
    wind: float = 0.0
    crowd: int = 0


class WindySource(ToySource):
    def load(self, index):
        episode = super().load(index)
        return WindyEpisode(index=index, prompt="go", target=episode.target)


class Wind(SceneAxis):
    name = "wind"
    unit = "m/s"
    levels = (0.01, 0.03, 0.1, 0.3)
    max_level = 1

    def vary_episode(self, episode, change):
        return replace(episode, wind=change.level)


class Crowd(SceneAxis):
    name = "crowd"
    unit = "people"
    levels = (1, 3, 8)
    max_level = 20
    is_whole = True

    def vary_episode(self, episode, change):
        return replace(episode, crowd=change.level)


class Calm(SceneAxis):
    """It changes nothing that matters. From level 2 up, it calls every other scene invalid."""

    name = "calm"
    levels = (1, 2)

    def vary_episode(self, episode, change):
        if change.level >= 2 and episode.index % 2:
            raise InvalidSceneError("Too calm.")
        return episode


class Gust(Wind):
    """An axis of the user's own, without levels."""

    name = "gust"
    levels = ()


class WindyWorld(ToyWorld):
    def __init__(self, num_envs, on_reset):
        super().__init__(num_envs, on_reset)
        self._weather = np.zeros((num_envs, 2))

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self._weather[slots] = [(episode.wind, episode.crowd) for episode in episodes]

    def observe(self, slots, sensors):
        wind, crowd = self._weather[slots].T
        return super().observe(slots, sensors) | {"wind": wind, "crowd": crowd, "prompt": ["go"] * len(slots)}


class PlantedToy(Toy):
    def source(self):
        return WindySource(self.config.seed)

    def scene_axes(self):
        return Wind(), Crowd(), Calm()

    def make_world(self, options):
        return WindyWorld(options.num_envs, self.on_reset)


class LongSuite(Toy):
    """Eight tasks of twelve episodes."""

    def source(self):
        return SuiteSource(self.config.seed, n_tasks=8, scale=1)


class Brittle(Seeker):
    """It stands still from a planted wind or crowd up, without a prompt, and in every fifth episode.

    While the file `stormy` exists, it raises in a wind that stops it.
    """

    wind_limit = WIND_LIMIT

    def infer(self, obs):
        reply = super().infer(obs)
        is_windy = obs["wind"] >= self.wind_limit
        if is_windy.any() and Path("stormy").exists():
            raise RuntimeError("blown away")
        has_no_prompt = np.array([not prompt for prompt in obs["prompt"]])
        gives_up = is_windy | (obs["crowd"] >= CROWD_LIMIT) | has_no_prompt | self._is_too_hard(obs["index"])
        reply["actions"][:, gives_up] = 0
        return reply

    def _is_too_hard(self, indices):
        return indices % 5 == 0


class Sturdy(Brittle):
    """It bears four times the wind, but solves fewer plain scenes."""

    wind_limit = 4 * WIND_LIMIT

    def _is_too_hard(self, indices):
        return indices % 3 == 0
