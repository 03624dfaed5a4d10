"""The toy world, with episodes that hold arrays in containers."""

from dataclasses import dataclass

import numpy as np

from support.toy import Toy, ToyEpisode, ToySource


@dataclass(frozen=True, kw_only=True)
class NestedEpisode(ToyEpisode):
    scene: dict


class NestedSource(ToySource):
    def load(self, index):
        plain = super().load(index)
        scene = {"target": np.array(plain.target), "walls": [{"corners": np.eye(2, dtype=np.float32)}], 7: np.int8(1)}
        provenance = {"drawn_from": {"bounds": np.array([0.3, 1])}}
        return NestedEpisode(**vars(plain) | {"provenance": provenance}, scene=scene)


class Nested(Toy):
    def source(self):
        return NestedSource(self.config.seed)
