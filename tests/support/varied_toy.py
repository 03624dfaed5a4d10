"""The toy world with axes of its own and an oracle, and policies that these axes break."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.core.actor import Actor, Chunk
from robotrial.core.variation import InvalidScene, InvalidSceneError, SceneAxis
from support.toy import STEP, Seeker, Toy, ToyWorld

VARIED_TOY = "support.varied_toy:VariedToy"
ORACLE_REACH = 1.5
"""The oracle goes no further along x."""


class Further(SceneAxis):
    """The target is this much further along x."""

    name = "further"
    unit = "m"
    levels = (0.2, 1)
    max_level = 5

    def vary_episode(self, episode, change):
        x, y = episode.target
        change.drawn["x_m"] = x + change.level
        return replace(episode, target=(x + change.level, y))


class Spoil(SceneAxis):
    """It changes nothing, and calls each episode whose index is a multiple of the level invalid."""

    name = "spoil"
    affects = "images"
    is_whole = True

    def vary_episode(self, episode, change):
        if episode.index % change.level == 0:
            raise InvalidSceneError("The target is off the table.")
        return episode


class Below(SceneAxis):
    """It puts the target of episode 1 under the floor, which only the world's reset notices."""

    name = "below"
    affects = "images"

    def vary_episode(self, episode, change):
        return replace(episode, target=(0.5, -1.0)) if episode.index == 1 else episode


class CheckingWorld(ToyWorld):
    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        return {slot: InvalidScene("Under the floor.") for slot in slots.tolist() if self.target[slot, 1] < 0}


class ShortOracle(Actor):
    """It notes the episode of each trial that it begins in the file `oracle_trials`."""

    def act(self, world, turn):
        with Path("oracle_trials").open("a") as file:
            file.writelines(f"{index}\n" for index in world.index[turn.slots[turn.steps == 0]])
        goal = np.minimum(world.target[turn.slots], ORACLE_REACH)
        return Chunk((goal - world.position[turn.slots])[None] / STEP)


class VariedToy(Toy):
    def scene_axes(self):
        return Further(), Spoil(), Below()

    def make_world(self, options):
        return CheckingWorld(options.num_envs, self.on_reset)

    def make_oracle(self):
        return ShortOracle()


class NearSighted(Seeker):
    """It does not move along x while the target is over 1 away."""

    def infer(self, obs):
        reply = super().infer(obs)
        reply["actions"][:, obs["offset"][:, 0] > 1] = 0
        return reply
