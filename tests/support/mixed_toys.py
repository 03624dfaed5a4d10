"""Tasks that differ from the toy in their rate, their actions, their files or their episodes, to run beside it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrial import ActionSpace, BasePolicy, Options, option
from robotrial.core.trial import rollout_folder
from support.toy import STEP, Toy, ToyEpisode, ToySource, ToyWorld

WIDE = "support.mixed_toys:Wide"
SUITE = "support.mixed_toys:Suite"
SLIPPERY = "support.mixed_toys:Slippery"
ANY_WIDTH = "support.mixed_toys:AnyWidth"
BENCHMARK = Path("in_module.toml")


class WideWorld(ToyWorld):
    """It takes a third column, has a stage of its own, and keeps files."""

    action_space = ActionSpace(-np.ones(3), np.ones(3))

    def step(self, slots, actions):
        return super().step(slots, actions[:, :2])

    def observe(self, slots, sensors):
        return {"offset": np.pad(super().observe(slots, sensors)["offset"], ((0, 0), (0, 1)))}

    def evaluate(self):
        evaluation = super().evaluate()
        stages = evaluation.stages
        stages["halfway"] = self.position[:, 0] > self.target[:, 0] / 2
        stages["near"] = stages.pop("near")
        return evaluation

    def files(self, slot):
        index = int(self.index[slot])
        return {f"{rollout_folder(index, 0, [0])}/own_index": str(index).encode(), "shared.txt": b"wide"}

    def close(self):
        Path("closed").touch()


class Wide(Toy):
    """The toy at 20 Hz, with three columns of action."""

    control_hz = 20

    def make_world(self, options):
        return WideWorld(options.num_envs, self.on_reset)

    def protocol(self):
        return {"name": "wide"}


@dataclass(frozen=True, kw_only=True)
class SuiteEpisode(ToyEpisode):
    """An episode of one of three tasks, which take turns."""

    def groups(self):
        return {"task": f"{self.index % 3}: go"}


class SuiteSource(ToySource):
    """Four starts for each of three tasks."""

    name = "suite"
    indices = range(12)

    def load(self, index):
        return SuiteEpisode(index=index, target=super().load(index).target)


class Suite(Toy):
    """A task whose episodes name tasks of their own, as LIBERO's suites do."""

    def source(self):
        return SuiteSource(self.config.seed)

    def protocol(self):
        return {"name": "suite"}


@dataclass(frozen=True, kw_only=True)
class SlipperyOptions(Options):
    """The option of `Slippery`."""

    friction: float = option(0.5)


class Slippery(Toy):
    """The toy with an option of its own."""

    options_class = SlipperyOptions


class AnyWidth(BasePolicy):
    """Heads for the target with noise from its seeds, whatever the width. It notes each time that it is built."""

    reproducible = True

    def __init__(self):
        with Path("built").open("a") as log:
            print(os.getpid(), file=log)

    def infer(self, obs):
        width = obs["offset"].shape[1]
        noise = np.stack([np.random.default_rng(seed).normal(0, 0.1, (2, width)) for seed in obs["__seed__"]], axis=1)
        return {"actions": obs["offset"] / (2 * STEP) + noise}
