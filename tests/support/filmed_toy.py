"""The toy with demonstrations, from the dataset in `data`, and with joints."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.core.capabilities import Joints
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from support.toy import STEP, Toy, ToySource, Unstable

FILMED = "support.filmed_toy:Filmed"


class FilmedSource(ToySource):
    """Toy episodes, each of which names an episode of the dataset as its demonstration."""

    def load(self, index):
        demonstration = DatasetSource(Path("data")).load(index)
        return replace(super().load(index), provenance=demonstration.provenance)


class Filmed(Toy):
    """The toy task with demonstrations and joints. It fails to give the joints of episode 1."""

    def source(self):
        return FilmedSource(self.config.seed)

    def joints(self, episode, states, actions, control_mode):
        if episode.index == 1:
            raise RuntimeError("out of ink")
        return Joints(["$x", r"$\y$"], states[:-1] + STEP * np.asarray(actions), states[1:])


class FilmedUnstable(Filmed, Unstable):
    """`Filmed`, with a world that breaks down in one episode."""
